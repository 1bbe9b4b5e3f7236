package rocm

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

const smallSource = `extern "C" __global__ void __launch_bounds__(128) one(int* out) { *out = 1; }`

func installation(t testing.TB) *Installation {
	t.Helper()
	installed, err := Find()
	if err != nil {
		testkit.Missing(t, "needs ROCm: %v", err)
	}
	return installed
}

func compilerFor(t testing.TB, target string) *Compiler {
	t.Helper()
	compiler, err := installation(t).Compiler(target)
	testkit.Must(t, err)
	return compiler
}

func TestAnUnknownTargetIsRefusedByName(t *testing.T) {
	for _, target := range []string{"gfx9999", "gfx115", "sm_90", "gfx942:xnack?", "gfx803", ""} {
		_, err := installation(t).Compiler(target)
		testkit.WantError(t, err, problem.ExitRefused, `"`+target+`"`, "ROCM_PATH")
	}
}

func TestACompileErrorShowsTheLog(t *testing.T) {
	_, err := compilerFor(t, "gfx1151").compile("int x = misspelt;")
	testkit.WantError(t, err, problem.ExitIncomplete, "gfx1151", "misspelt")
}

// useCache gives the test a cache of its own, and returns a function that lists it.
func useCache(t *testing.T) func() []string {
	folder := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", folder)
	return func() []string {
		paths, _ := filepath.Glob(filepath.Join(folder, "capbench", "hip", "*"))
		return paths
	}
}

func TestTheCacheIsUsedUnlessDamaged(t *testing.T) {
	compiler, kept := compilerFor(t, "gfx1151"), useCache(t)
	_, err := compiler.Cached(smallSource)
	testkit.Must(t, err)
	if len(kept()) != 1 {
		t.Fatalf("the cache holds %v, want one file", kept())
	}
	marker := []byte("no compiler made this")
	for contents, wantStart := range map[string][]byte{
		string(sealed(marker)): marker, string(sealed(marker)[:40]): []byte("\x7fELF"), "": []byte("\x7fELF"),
	} {
		testkit.Write(t, kept()[0], contents)
		got, err := compiler.Cached(smallSource)
		testkit.Must(t, err)
		if !bytes.HasPrefix(got, wantStart) {
			t.Errorf("with %q in the cache, got %.20q, want %q", contents, got, wantStart)
		}
	}
}

func TestAnUnwritableCacheIsPassedOver(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", testkit.Write(t, filepath.Join(t.TempDir(), "a file"), ""))
	got, err := compilerFor(t, "gfx1151").Cached(smallSource)
	testkit.Must(t, err)
	if !bytes.HasPrefix(got, []byte("\x7fELF")) {
		t.Errorf("got %.20q, want a code object", got)
	}
}

func TestTheCacheTellsSourcesTargetsAndCompilersApart(t *testing.T) {
	useCache(t)
	t.Setenv("ROCM_PATH", emptyFiles(t, "lib", rocm6...))
	installed, seen := installation(t), map[string]bool{}
	wantNew := func(change, target, source string) {
		path, err := (&Compiler{installed, target}).cachePath(source)
		testkit.Must(t, err)
		if seen[path] {
			t.Errorf("%s left the path at %s", change, path)
		}
		seen[path] = true
	}
	wantNew("nothing", "gfx1151", "a")
	wantNew("another source", "gfx1151", "b")
	wantNew("another target", "gfx942", "a")
	for _, library := range []string{installed.hiprtc, installed.comgr} {
		testkit.Must(t, os.Truncate(library, 1))
		wantNew("another "+library, "gfx1151", "a")
	}
}
