package revision

import (
	"context"
	"slices"
	"strings"
)

// Path returns a chain of commits from a child of from up to to, each the parent of the next. At a merge it keeps to
// the first parent where it can. It is empty unless from is an ancestor of to.
func (r Repo) Path(ctx context.Context, from, to string) ([]string, error) {
	listed, err := git(ctx, r.Root, "rev-list", "--parents", "--ancestry-path", from+".."+to, "--")
	if err != nil {
		return nil, err
	}
	parents := map[string][]string{}
	for line := range strings.Lines(listed) {
		hashes := strings.Fields(line)
		parents[hashes[0]] = hashes[1:]
	}
	var path []string
	for commit := to; parents[commit] != nil; {
		path = append(path, commit)
		next := slices.IndexFunc(parents[commit], func(parent string) bool { return parent == from || parents[parent] != nil })
		commit = parents[commit][next]
	}
	slices.Reverse(path)
	return path, nil
}

// Parents returns a commit's parents.
func (r Repo) Parents(ctx context.Context, commit string) ([]string, error) {
	listed, err := git(ctx, r.Root, "rev-parse", commit+"^@")
	return strings.Fields(listed), err
}

// Fork returns the last commit that two have in common, or "" if they have none.
func (r Repo) Fork(ctx context.Context, a, b string) string {
	fork, _ := git(ctx, r.Root, "merge-base", a, b)
	return fork
}
