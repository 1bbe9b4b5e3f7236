// Package rocm finds AMD's libraries, compiles kernels with them, and reads what the kernels take of a GPU. None
// of that needs a card.
package rocm

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/capbench/capbench/internal/problem"
)

// An Installation is one copy of ROCm. Its libraries come from one folder, so that they belong together.
type Installation struct {
	Runtime       string // the path of libamdhip64
	hiprtc, comgr string
}

// Find returns the ROCm in ROCM_PATH or, only if that is not set, the first in the usual places.
func Find() (*Installation, error) {
	if root := os.Getenv("ROCM_PATH"); root != "" {
		return findIn(libraryFolders(root), "ROCM_PATH ("+root+")")
	}
	versioned, _ := filepath.Glob("/opt/rocm-*")
	slices.Reverse(versioned)
	roots := slices.Concat([]string{os.Getenv("CONDA_PREFIX"), "/opt/rocm"}, versioned, []string{"/usr/local", "/usr"})
	folders := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), libraryFolders(roots...)...)
	return findIn(folders, "LD_LIBRARY_PATH, CONDA_PREFIX, /opt/rocm* or /usr")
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
	return nil, problem.Refused("there is no libamdhip64.so.6 or .7 in %s: install ROCm 6 or 7, and set ROCM_PATH to the folder that holds its lib", where)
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
