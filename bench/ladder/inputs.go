package ladder

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/capbench/capbench/internal/sys/digest"
)

// Larger files, such as weights, are known by their size and time instead of by their contents.
const maxDigestBytes = 64 << 20

// An Input is a word of a campaign that may name a file on its host. If it names none, it is ignored.
type Input struct {
	Path string `json:"path"`
	Dir  string `json:"dir,omitempty"` // what Path is relative to, if not the working folder
	// Program looks a bare name up in PATH.
	Program bool `json:"program,omitempty"`
	// Folder counts the files that are directly in Path, if that is a folder.
	Folder bool `json:"folder,omitempty"`
}

// stampOf changes when any of the inputs does.
func stampOf(ctx context.Context, inputs []Input) string {
	marks := make([][]string, len(inputs))
	known := map[Input][]string{}
	for i, input := range inputs {
		if _, done := known[input]; !done {
			known[input] = input.marks(ctx)
		}
		marks[i] = known[input]
	}
	return hashOf(marks)
}

func (in Input) marks(ctx context.Context) (marks []string) {
	path := expandHome(in.Path)
	if in.Program && !strings.Contains(path, "/") {
		path, _ = exec.LookPath(path) // the campaign says so if there is none
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(in.Dir, path)
	}
	if in.Folder {
		entries, _ := os.ReadDir(path) // it may be a file, or no path at all
		for _, entry := range entries {
			marks = append(marks, entry.Name(), markOf(ctx, filepath.Join(path, entry.Name())))
		}
	}
	return append(marks, markOf(ctx, path))
}

func markOf(ctx context.Context, path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if info.Size() <= maxDigestBytes {
		if sum, err := digest.File(ctx, path); err == nil {
			return sum
		}
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}
