package revision

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/leglog"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/secrets"
)

// A BuildError says that a commit cannot be checked out or built.
type BuildError struct {
	Commit string
	Cause  error
}

func (e *BuildError) Error() string {
	return fmt.Sprintf("commit %s does not build: %v", Short(e.Commit), e.Cause)
}

// Unwrap makes it bad input.
func (e *BuildError) Unwrap() error { return problem.BadInput("%w", e.Cause) }

// A Tree is one commit, built by one command.
type Tree struct {
	Dir    string
	Commit string

	repo  Repo
	build []string
}

// CacheDir returns the folder under which work trees are kept.
func CacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", problem.BadInput("there is no folder for work trees (%w): set XDG_CACHE_HOME", err)
	}
	return filepath.Join(cache, "capbench"), nil
}

// Tree says where a commit is built, without building it. build may be empty, for an engine that needs no building.
func (r Repo) Tree(commit string, build []string) (Tree, error) {
	cache, err := CacheDir()
	recipe := sha256.Sum256(fmt.Appendf(nil, "%q %q", r.Root, build))
	dir := filepath.Join(cache, "revisions", fmt.Sprintf("%.12s-%x", commit, recipe[:4]))
	return Tree{Dir: dir, Commit: commit, repo: r, build: build}, err
}

// Build checks the commit out and builds it, unless that has been done. A build that failed or was interrupted
// starts again from nothing. note is told of any wait.
func (t Tree) Build(ctx context.Context, hidden *secrets.Set, note func(string)) error {
	lock, err := t.lock(ctx, note)
	if err != nil {
		return err
	}
	defer lock.Close()
	built, logPath := filepath.Join(t.Dir, ".git", "capbench-built"), t.Dir+".log"
	if _, err := os.Stat(built); err == nil {
		return nil
	}
	if err := errors.Join(os.RemoveAll(t.Dir), os.RemoveAll(logPath)); err != nil {
		return err
	}
	note(fmt.Sprintf("Building %s, in %s", t.repo.Describe(ctx, t.Commit), t.Dir))
	err = t.checkOut(ctx)
	if err == nil && len(t.build) > 0 {
		err = t.runBuild(ctx, logPath, hidden)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return &BuildError{t.Commit, err}
	}
	return os.WriteFile(built, nil, 0o666)
}

func (t Tree) lock(ctx context.Context, note func(string)) (lock *flock.Flock, err error) {
	lock, taken := flock.New(t.Dir+".lock"), false
	if err = os.MkdirAll(filepath.Dir(t.Dir), 0o777); err == nil {
		taken, err = lock.TryLock()
	}
	if err != nil {
		return nil, problem.BadInput("cannot keep work trees (%w): set XDG_CACHE_HOME to a folder that you can write to", err)
	}
	if !taken {
		note("Waiting for another capbench, which is building " + Short(t.Commit))
		_, err = lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	return lock, err
}

// checkOut makes a clone with the user's history and tags, since builds often ask git for a version number.
func (t Tree) checkOut(ctx context.Context) error {
	steps := [][]string{
		{"clone", "--quiet", "--shared", "--no-checkout", "--origin", "origin", t.repo.Root, "."},
		{"fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", "origin", t.Commit}, // a shallow repository lends no objects
	}
	// Submodules with relative addresses, large files and the rest of a partial clone all come from the user's origin.
	origin, _ := git(ctx, t.repo.Root, "config", "--get-regexp", `^remote\.origin\.(url|promisor|partialclonefilter)$`)
	for line := range strings.Lines(origin) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		steps = append(steps, []string{"config", key, value})
	}
	steps = append(steps, []string{"checkout", "--quiet", "--detach", t.Commit}, []string{"submodule", "update", "--quiet", "--init", "--recursive"})
	if err := os.Mkdir(t.Dir, 0o777); err != nil {
		return err
	}
	for _, step := range steps {
		if _, err := git(ctx, t.Dir, step...); err != nil {
			return err
		}
	}
	return nil
}

func (t Tree) runBuild(ctx context.Context, logPath string, hidden *secrets.Set) error {
	process := arms.Process{Args: t.build, Dir: t.Dir, Unset: repositoryVariables}
	if _, err := process.Executable(); err != nil {
		return fmt.Errorf("build: %w", err)
	}
	log, err := leglog.Create(logPath, hidden, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(process.Run(ctx, log), log.Close()); err != nil {
		ending := strings.Join(append([]string{""}, log.Tail()...), "\n  ")
		return fmt.Errorf("build ended with %w. Correct build, or name another revision.\nIts log is %s%s", err, logPath, ending)
	}
	return nil
}
