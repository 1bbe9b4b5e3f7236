package ladder

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/sys/home"
)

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
	path := home.Expand(in.Path)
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
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return ""
	}
	return footprint.Digest(ctx, path)
}
