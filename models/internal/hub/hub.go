// Package hub downloads files from the Hugging Face Hub into the cache that Hugging Face's own client uses.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
)

var (
	// ErrAbsent means that the Hub has no such file.
	ErrAbsent = problem.BadInput("not on the Hub")
	// ErrNotCached means that the cache lacks the file and the Hub could not be asked.
	ErrNotCached = problem.BadInput("not in the Hugging Face cache")

	idPattern  = regexp.MustCompile(`^\w[\w.-]{0,95}/\w[\w.-]{0,95}(@\w[\w.-]*(/\w[\w.-]*)*)?$`)
	hexPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	tagPattern = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// Progress is told how much of a file has arrived.
type Progress = func(file string, done, total int64)

// IsID reports whether name has the form owner/name, with an optional @revision.
func IsID(name string) bool { return idPattern.MatchString(name) }

// A Repo is one revision of one model. The first Fetch pins the commit, so that all files belong together.
type Repo struct {
	settings
	id, revision string
	commit       string
	progress     Progress
	unreachable  error // why the Hub is not asked, if it is not
}

// Open returns the repository with the given id, for which [IsID] must hold. progress may be nil.
func Open(id string, progress Progress) *Repo {
	id, revision, _ := strings.Cut(id, "@")
	repo := &Repo{settings: settingsFromEnv(), id: id, revision: cmp.Or(revision, "main"), progress: progress}
	if hexPattern.MatchString(revision) {
		repo.commit = revision
	}
	if repo.offlineBy != "" {
		repo.unreachable = errors.New(repo.offlineBy + " is set: unset it to download")
	}
	return repo
}

// Fetch returns the path of a file in the cache, downloading it if need be. Without a network it uses the cache.
func (r *Repo) Fetch(ctx context.Context, file string) (string, error) {
	if r.commit == "" && r.unreachable != nil {
		r.commit = r.cachedCommit()
	}
	if r.commit != "" {
		if path := r.path("snapshots", r.commit, file); exists(path) {
			return path, nil
		}
		if exists(r.path(".no_exist", r.commit, file)) {
			return "", r.fileError(file, ErrAbsent)
		}
	}
	if r.unreachable != nil {
		return "", fmt.Errorf("%w (%s), and %w", r.fileError(file, ErrNotCached), r.cache, r.unreachable)
	}

	remote, err := r.describe(ctx, file)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, errUnreachable), errors.Is(err, errDenied) && r.commit == "" && r.cachedCommit() != "":
		r.unreachable = err
		return r.Fetch(ctx, file)
	case errors.Is(err, ErrAbsent) && r.commit != "":
		_ = atomicfile.WriteBytes(r.path(".no_exist", r.commit, file), nil) // only saves a request next time
	}
	if err != nil {
		return "", r.fileError(file, err)
	}
	if err := r.store(ctx, file, remote); err != nil {
		return "", r.fileError(file, err)
	}
	return r.path("snapshots", r.commit, file), nil
}

// Snapshot returns the cache's folder for the revision, or "" if none of it has been downloaded.
func (r *Repo) Snapshot() string {
	commit := cmp.Or(r.commit, r.cachedCommit())
	if path := r.path("snapshots", commit); commit != "" && exists(path) {
		return path
	}
	return ""
}

// store puts the file's contents under blobs/, links to them from the snapshot, and only then moves the branch.
func (r *Repo) store(ctx context.Context, file string, remote remoteFile) error {
	r.commit = cmp.Or(r.commit, remote.commit)
	link, blob := r.path("snapshots", r.commit, file), r.path("blobs", remote.etag)
	if !exists(link) {
		if err := r.storeBlob(ctx, file, remote, blob); err != nil {
			return err
		}
		if err := symlink(blob, link); err != nil {
			return err
		}
	}
	if r.revision == r.commit || r.cachedCommit() == r.commit {
		return nil
	}
	return atomicfile.WriteBytes(r.path("refs", r.revision), []byte(r.commit))
}

func (r *Repo) storeBlob(ctx context.Context, file string, remote remoteFile, blob string) error {
	lock := flock.New(filepath.Join(r.cache, ".locks", r.folder(), remote.etag+".lock"), flock.SetPermissions(0o664))
	if err := os.MkdirAll(filepath.Dir(lock.Path()), 0o777); err != nil {
		return problem.BadInput("not saved (%w): set HF_HUB_CACHE to a folder that you can write to", err)
	}
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if exists(blob) {
		return nil
	}
	return r.download(ctx, file, remote, blob)
}

func (r *Repo) cachedCommit() string {
	saved, _ := os.ReadFile(r.path("refs", r.revision)) // absent until the first download
	if commit := strings.TrimSpace(string(saved)); hexPattern.MatchString(commit) {
		return commit
	}
	return ""
}

func (r *Repo) folder() string { return "models--" + strings.ReplaceAll(r.id, "/", "--") }

func (r *Repo) path(parts ...string) string {
	return filepath.Join(append([]string{r.cache, r.folder()}, parts...)...)
}

func (r *Repo) fileError(file string, err error) error {
	return fmt.Errorf("%s of model %s: %w", file, r.id, err)
}

func symlink(target, link string) error {
	relative, err := filepath.Rel(filepath.Dir(link), target)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
		return err
	}
	// The link may be there already: made by another process, or left dangling when its blob was deleted.
	if err := os.Symlink(relative, link); err != nil && !exists(link) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
