package rocm

import (
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// emptyFiles makes a folder of libraries that can be found but not loaded.
func emptyFiles(t *testing.T, folder string, names ...string) (root string) {
	t.Helper()
	root = t.TempDir()
	for _, name := range names {
		testkit.Write(t, filepath.Join(root, folder, name), "")
	}
	return root
}

var (
	rocm6 = []string{"libamdhip64.so.6", "libhiprtc.so.6", "libamd_comgr.so.2"}
	rocm7 = []string{"libamdhip64.so.7", "libhiprtc.so.7", "libamd_comgr.so.3"}
)

func TestFindTakesEachLayoutAndRelease(t *testing.T) {
	for _, folder := range []string{"lib", "lib64", "lib/x86_64-linux-gnu"} {
		for _, names := range [][]string{rocm6, rocm7} {
			root := emptyFiles(t, folder, names...)
			t.Setenv("ROCM_PATH", root)
			found, err := Find()
			testkit.Must(t, err)
			in := func(name string) string { return filepath.Join(root, folder, name) }
			if want := (Installation{in(names[0]), in(names[1]), in(names[2])}); *found != want {
				t.Errorf("found %v, want %v", *found, want)
			}
		}
	}
}

func TestFindLooksElsewhereOnlyWithoutROCmPath(t *testing.T) {
	onPath, conda := emptyFiles(t, "", rocm6...), emptyFiles(t, "lib", rocm7...)
	t.Setenv("ROCM_PATH", "")
	t.Setenv("CONDA_PREFIX", conda)
	for path, want := range map[string]string{t.TempDir() + "::" + onPath: onPath, "": conda} {
		t.Setenv("LD_LIBRARY_PATH", path)
		found, err := Find()
		testkit.Must(t, err)
		testkit.WantText(t, found.Runtime, want)
	}
	tooOld := emptyFiles(t, "lib", "libamdhip64.so.5")
	t.Setenv("ROCM_PATH", tooOld)
	_, err := Find()
	testkit.WantError(t, err, problem.ExitRefused, tooOld, "ROCm 6, 7 or 10")
}

func TestAPartialOrBrokenROCmIsRefused(t *testing.T) {
	t.Setenv("ROCM_PATH", emptyFiles(t, "lib", rocm6[0]))
	_, err := Find()
	testkit.WantError(t, err, problem.ExitRefused, "lacks libhiprtc")

	t.Setenv("ROCM_PATH", emptyFiles(t, "lib", rocm6...))
	_, err = CheckTargets(t.Context(), []string{"gfx1151"})
	testkit.WantError(t, err, problem.ExitRefused, "libamd_comgr", "repair ROCm")
}

func TestFindTakesTheCoreSDKAndPipsCopy(t *testing.T) {
	for _, name := range []string{"ROCM_PATH", "LD_LIBRARY_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"} {
		t.Setenv(name, "")
	}
	opt := emptyFiles(t, "rocm/core-10.0/lib", rocm7...)
	testkit.Write(t, filepath.Join(opt, "rocm/core-7.14/lib", rocm7[0]), "")
	want := func(folder string) {
		t.Helper()
		found, err := find(opt)
		testkit.Must(t, err)
		testkit.WantText(t, found.Runtime, folder)
	}
	want("core-10.0")
	t.Setenv("VIRTUAL_ENV", emptyFiles(t, "lib/python3.12/site-packages/_rocm_sdk_core/lib", rocm7...))
	want("_rocm_sdk_core")
	t.Setenv("ROCM_PATH", filepath.Join(opt, "rocm"))
	want("core-10.0")
}
