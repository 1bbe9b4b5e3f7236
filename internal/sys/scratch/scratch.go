// Package scratch makes temporary folders that do not outlast a killed process for long: each is locked while in use,
// and making one removes those that nobody holds.
package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	prefix = "capbench-"
	// lockName marks a folder as one of ours. The file gets this name only once it is locked.
	lockName = ".capbench-in-use"
)

// A Folder is a temporary folder that only this user can read.
type Folder struct {
	Path string // absolute, since another process may have another working folder
	lock *flock.Flock
}

// New makes a folder with purpose in its name.
func New(purpose string) (*Folder, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	removeAbandoned(parent)
	path, err := os.MkdirTemp(parent, prefix+purpose+"-")
	if err != nil {
		return nil, err
	}
	f := &Folder{Path: path, lock: flock.New(filepath.Join(path, lockName+".new"), flock.SetFlag(os.O_CREATE|os.O_RDWR))}
	// Where files take no lock, the folder stays unmarked and is never found abandoned.
	if taken, _ := f.lock.TryLock(); taken {
		_ = os.Rename(f.lock.Path(), filepath.Join(path, lockName))
	}
	return f, nil
}

// Remove removes the folder and all that is in it. It does nothing to a nil folder.
func (f *Folder) Remove() error {
	if f == nil {
		return nil
	}
	return errors.Join(f.lock.Close(), os.RemoveAll(f.Path)) // NFS cannot remove an open file
}

func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent) // making the new folder reports any trouble
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		f := &Folder{Path: path, lock: flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDWR))}
		if abandoned, _ := f.lock.TryLock(); abandoned {
			_ = f.Remove()
		}
	}
}
