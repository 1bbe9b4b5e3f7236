package devices

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/capbench/capbench/internal/problem"
)

const (
	lockPrefix, lockSuffix = "capbench-", ".lock"
	lockPoll               = 100 * time.Millisecond
)

// Lock takes the lock of the device with the given [Info.ID], which is a file in dir that all users share. If
// another process holds it, Lock calls waiting once with a phrase that says who holds which file, and waits. The
// lock ends with Close or with the process.
func Lock(ctx context.Context, dir, id string, waiting func(holder string)) (io.Closer, error) {
	path := filepath.Join(dir, lockPrefix+url.PathEscape(id)+lockSuffix)
	lock, err := acquire(ctx, path, "set CAPBENCH_LOCK_DIR to a folder that you can write to", waiting)
	if err != nil {
		return nil, err
	}
	lock.signed = sign(lock.file)
	return lock, nil
}

// LockFile is [Lock] for a file that other programs lock too, with flock(1) or flock(2). It makes the file if it is
// missing, and never writes to it. A lock that this process was started under counts as taken.
func LockFile(ctx context.Context, path string, waiting func(holder string)) (io.Closer, error) {
	target, _ := filepath.EvalSymlinks(path)
	for _, name := range []string{filepath.Base(path), filepath.Base(target)} {
		if strings.HasPrefix(name, lockPrefix) && strings.HasSuffix(name, lockSuffix) {
			return nil, problem.BadInput("lock (--lock) is %s, which is named like the locks that capbench takes by itself: leave it out, or use another name", path)
		}
	}
	lock, err := acquire(ctx, path, "give lock (--lock) a file that you can read or make", waiting)
	if err != nil {
		return nil, err
	}
	return lock, nil
}

// A sharedLock is a lock, with its file open beside it so that its holder can be written and read.
type sharedLock struct {
	*flock.Flock
	file   *os.File
	signed bool
}

func (l *sharedLock) Close() (err error) {
	if l.signed {
		err = l.file.Truncate(0)
	}
	return errors.Join(err, l.Flock.Close(), l.file.Close())
}

// isCurrent reports whether the file that was opened and locked is still the one at the path.
func (l *sharedLock) isCurrent() bool {
	locked := func(string) (fs.FileInfo, error) { return l.Stat() }
	return isAt(l.file, l.Path(), locked) && isAt(l.file, l.Path(), os.Stat)
}

func acquire(ctx context.Context, path, remedy string, waiting func(string)) (*sharedLock, error) {
	for told := false; ; {
		// It is opened afresh each time, since whoever holds it may remove or replace it.
		file, access, err := openShared(path)
		if err != nil {
			return nil, problem.BadInput("cannot open the lock (%w): %s", err, remedy)
		}
		lock := &sharedLock{Flock: flock.New(path, flock.SetFlag(access|syscall.O_NONBLOCK)), file: file}
		taken, err := lock.TryLock()
		busy := !taken && err == nil
		if taken && lock.isCurrent() || busy && !told && inherited(file) {
			return lock, nil
		}
		if busy && !told {
			waiting(holderOf(file) + " holds " + path)
			told = true
		}
		_ = lock.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, problem.BadInput("cannot lock %s (%w): its file system must support flock; %s", path, err, remedy)
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for %s: %w", path, context.Cause(ctx))
		case <-time.After(lockPoll):
		}
	}
}

// openShared opens a file without changing it, or makes one that every user can lock.
func openShared(path string) (file *os.File, access int, err error) {
	// Linux forbids a plain O_CREAT on another user's file in /tmp, even if it is writable.
	file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		_ = file.Chmod(0o666) // whatever the umask; some file systems have no modes
	}
	if !errors.Is(err, fs.ErrExist) {
		return file, os.O_RDWR, err
	}
	// NFS locks only what is open for writing. Elsewhere reading is enough.
	if file, err = os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0); err == nil {
		return file, os.O_RDWR, nil
	}
	file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, os.O_RDONLY, err
}

func isAt(file *os.File, path string, stat func(string) (fs.FileInfo, error)) bool {
	opened, err := file.Stat()
	named, missing := stat(path)
	return err == nil && missing == nil && os.SameFile(opened, named)
}
