package revision

import (
	"context"
	"regexp"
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

var hash = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// InOrder returns those of the commits that the repository around dir has, each before its descendants and otherwise
// by date. It returns none where git cannot tell.
func InOrder(ctx context.Context, dir string, commits []string) (known []string) {
	wanted := map[string]bool{}
	var input strings.Builder
	for _, commit := range commits {
		if hash.MatchString(commit) { // they come from a record, which may come from anywhere
			wanted[commit] = true
			input.WriteString(commit + "\n")
		}
	}
	// Without --missing, a partial clone would ask its origin for each commit that it lacks.
	listed, _ := gitWithInput(ctx, dir, input.String(), "rev-list", "--missing=allow-any", "--ignore-missing", "--date-order", "--reverse", "--stdin")
	for commit := range strings.FieldsSeq(listed) {
		if wanted[commit] {
			known = append(known, commit)
		}
	}
	return known
}
