package bisect

import (
	"context"
	"slices"
)

// narrow searches the path that leads from a commit, and then, while the answer is a merge, the branch that it brought in.
func (b *bisection) narrow(ctx context.Context, history History, from string, path []string) ([]string, error) {
	suspects, err := b.search(ctx, path)
	if err != nil || len(suspects) > 1 {
		return suspects, err
	}
	merge := suspects[0]
	if at := slices.Index(path, merge); at > 0 {
		from = path[at-1]
	}
	parents, err := history.Parents(ctx, merge)
	if err != nil {
		return nil, err
	}
	for _, parent := range parents {
		fork := history.Fork(ctx, from, parent)
		if fork == "" || fork == parent {
			continue
		}
		branch, err := history.Path(ctx, fork, parent)
		if err != nil {
			return nil, err
		}
		inside, err := b.narrowBranch(ctx, history, fork, branch, merge)
		if err != nil || inside != nil {
			return inside, err
		}
	}
	return suspects, nil
}

// narrowBranch returns nil unless the change came with one of the branch's own commits. The fork is searched too: if
// that already differs from the good commit, so does the branch, through no fault of its own.
func (b *bisection) narrowBranch(ctx context.Context, history History, fork string, branch []string, merge string) ([]string, error) {
	suspects, err := b.search(ctx, slices.Concat([]string{fork}, branch, []string{merge}))
	switch {
	case err != nil || suspects[0] == fork || suspects[0] == merge:
		return nil, err
	case len(suspects) > 1:
		return suspects, nil
	}
	return b.narrow(ctx, history, fork, branch[:slices.Index(branch, suspects[0])+1])
}
