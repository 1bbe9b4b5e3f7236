package scratch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	open := func() *Folder {
		f, err := New("test")
		testkit.Must(t, err)
		t.Cleanup(func() { _ = f.Remove() })
		return f
	}
	inUse, abandoned := open(), open()
	testkit.Write(t, filepath.Join(abandoned.Path, "prompt.txt"), "private")
	testkit.Must(t, abandoned.lock.Close()) // as the kernel does for a killed process
	kept := testkit.Write(t, filepath.Join(os.TempDir(), "capbench-compare-1", "record.jsonl"), "")

	open()
	for path, want := range map[string]bool{inUse.Path: true, kept: true, abandoned.Path: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: want it to be there: %t", path, want)
		}
	}
}
