// Package rocm finds AMD's libraries, compiles kernels with them, and reads what the kernels take of a GPU. None
// of that needs a card.
package rocm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/home"
)

// An Installation is one copy of ROCm. Its libraries come from one folder, so that they belong together.
type Installation struct {
	Runtime       string // the path of libamdhip64
	hiprtc, comgr string
}

// Find returns the ROCm in ROCM_PATH or, only if that is not set, the first in the usual places.
func Find() (*Installation, error) { return find("/opt") }

func find(opt string) (*Installation, error) {
	if root := os.Getenv("ROCM_PATH"); root != "" {
		return findIn(libraryFolders(withCores(root)...), "ROCM_PATH ("+root+")")
	}
	roots := slices.Concat(
		inPython(os.Getenv("VIRTUAL_ENV")), []string{os.Getenv("CONDA_PREFIX")}, inPython(os.Getenv("CONDA_PREFIX")),
		withCores(filepath.Join(opt, "rocm")), newestFirst(filepath.Join(opt, "rocm-*")), []string{"/usr/local", "/usr"},
	)
	if python, err := exec.LookPath("python3"); err == nil {
		roots = append(roots, inPython(filepath.Dir(filepath.Dir(python)))...)
	}
	roots = slices.Concat(roots, inPython(home.Expand("~/.local")), inPython("/usr/local"))
	folders := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), libraryFolders(roots...)...)
	return findIn(folders, "LD_LIBRARY_PATH, CONDA_PREFIX, /opt/rocm*, /usr or Python's packages")
}

// withCores adds to a root the folders of the Core SDK, which is how ROCm 7.14 and later are laid out.
func withCores(root string) []string {
	return append([]string{root, filepath.Join(root, "core")}, newestFirst(filepath.Join(root, "core-*"))...)
}

// inPython returns where pip puts ROCm under a prefix.
func inPython(prefix string) []string {
	if prefix == "" {
		return nil
	}
	return newestFirst(filepath.Join(prefix, "lib/python3*/*-packages/_rocm_sdk_core"))
}

var digits = regexp.MustCompile(`\d+`)

// newestFirst orders by the numbers in the names, so that 10.0 comes before 7.14.
func newestFirst(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // an odd character in a folder's name only hides it
	padded := func(path string) string {
		return digits.ReplaceAllStringFunc(path, func(number string) string { return fmt.Sprintf("%08s", number) })
	}
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(padded(b), padded(a)) })
	return paths
}

func libraryFolders(roots ...string) (folders []string) {
	for _, root := range roots {
		for _, folder := range []string{"lib", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"} {
			if root != "" {
				folders = append(folders, filepath.Join(root, folder))
			}
		}
	}
	return folders
}

func findIn(folders []string, where string) (*Installation, error) {
	for _, folder := range folders {
		found := &Installation{
			Runtime: library(folder, "libamdhip64", "7", "6"),
			hiprtc:  library(folder, "libhiprtc", "7", "6"),
			comgr:   library(folder, "libamd_comgr", "3", "2"),
		}
		if folder == "" || found.Runtime == "" {
			continue
		}
		if found.hiprtc == "" || found.comgr == "" {
			return nil, problem.Refused("%s lacks libhiprtc or libamd_comgr beside it: install them, or set ROCM_PATH to a whole ROCm", found.Runtime)
		}
		return found, nil
	}
	return nil, problem.Refused("there is no libamdhip64.so.6 or .7 in %s: install ROCm 6, 7 or 10, and set ROCM_PATH to the folder that holds its lib", where)
}

// library returns the path of the first of the versions that folder has, or "".
func library(folder, name string, versions ...string) string {
	for _, version := range versions {
		path, err := filepath.Abs(filepath.Join(folder, name+".so."+version))
		if _, missing := os.Stat(path); err == nil && missing == nil {
			return path
		}
	}
	return ""
}
