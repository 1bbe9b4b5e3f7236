// Package revision reads a git repository's history, and builds its commits in work trees of their own.
//
// It only ever reads the user's repository. A work tree is a separate repository in the user's cache, which borrows
// the objects of the first, so no file, index, hook or list of work trees of the user's is touched.
package revision

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// A Repo is the user's checkout.
type Repo struct{ Root string }

// Open returns the checkout that holds dir, which may be "" for the working folder.
func Open(ctx context.Context, dir string) (Repo, error) {
	root, err := git(ctx, dir, "rev-parse", "--show-toplevel")
	switch {
	case ctx.Err() != nil:
		return Repo{}, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return Repo{}, problem.BadInput("git is not on PATH: install it")
	case err != nil:
		absolute, _ := filepath.Abs(dir)
		return Repo{}, problem.BadInput("%s is not in a git checkout (%w): run capbench in the engine's repository", absolute, err)
	}
	return Repo{root}, nil
}

// Find returns the checkout that an arm's folder is in, and the folder's place in it. The folder need not exist, since
// a build may make it. An arm without one is at the top of the checkout that holds the working folder.
func Find(ctx context.Context, dir string) (repo Repo, inside string, err error) {
	if dir == "" {
		repo, err = Open(ctx, "")
		return repo, "", err
	}
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			break
		}
		inside = filepath.Join(filepath.Base(dir), inside)
	}
	if repo, err = Open(ctx, dir); err != nil {
		return repo, "", err
	}
	prefix, err := git(ctx, dir, "rev-parse", "--show-prefix")
	return repo, filepath.Join(prefix, inside), err
}

// Resolve returns the full hash of the commit that a branch, a tag or any other revision names.
func (r Repo) Resolve(ctx context.Context, name string) (string, error) {
	name = strings.TrimSpace(name)
	commit, err := git(ctx, r.Root, "rev-parse", "--verify", "--end-of-options", name+"^{commit}")
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err == nil && !strings.HasPrefix(commit, "^") {
		return commit, nil
	}
	remedy := "name a branch, a tag or a commit that it has, or fetch this one"
	known, _ := git(ctx, r.Root, "for-each-ref", "--format=%(refname:short)")
	if names := strings.Fields(known); slices.Contains(names, "origin/"+name) {
		remedy = "did you mean origin/" + name + "?"
	} else if shallow, _ := git(ctx, r.Root, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		remedy = "it is a shallow clone, so run git fetch --unshallow"
	} else if names != nil {
		remedy += ". Did you mean " + problem.Nearest(name, append(names, "HEAD")) + "?"
	}
	return "", problem.BadInput("revision %.80q is not a commit of the repository in %s: %s", name, r.Root, remedy)
}

// Describe returns a commit's short hash and its subject.
func (r Repo) Describe(ctx context.Context, commit string) string {
	subject, _ := git(ctx, r.Root, "log", "-1", "--no-show-signature", "--format=%s", commit, "--") // the hash alone will do
	return strings.TrimSpace(Short(commit) + " " + subject)
}

// State describes the checkout that holds dir. It returns nil outside a checkout, or without git.
func State(ctx context.Context, dir string) *records.Git {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	commit, err := git(ctx, dir, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return nil
	}
	// A committed record changes with every campaign, and says nothing about the code.
	changes, err := git(ctx, dir, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no",
		"--", ":/", ":(top,exclude,glob)**/"+records.FileName, ":(top,exclude,glob)**/ladder/grids/*.json")
	return &records.Git{Commit: commit, Dirty: err != nil || changes != ""}
}

// Short abbreviates a hash.
func Short(commit string) string { return commit[:min(len(commit), 7)] }
