// Package bisect finds the commit that changed an engine's tokens, lost its replays or lost its speed.
//
// Each commit is set against the good one in a paired campaign, so a machine that drifts over the hours of a search
// misleads nothing. Tokens and replays are halved as git would halve them. Speed is noisy, so the search keeps a
// likelihood for every commit, measures wherever that is split most evenly, and goes back to a commit for more triples
// until one answer holds nearly all of it.
package bisect

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/capbench/capbench/internal/problem"
)

// Why is what a commit did.
type Why string

// The changes, from the gravest.
const (
	Tokens  Why = "tokens"
	Replays Why = "replays"
	Speed   Why = "speed"
)

// History is what a search needs to know of a repository. [revision.Repo] has the meaning of each method.
type History interface {
	Path(ctx context.Context, from, to string) ([]string, error)
	Parents(ctx context.Context, commit string) ([]string, error)
	Fork(ctx context.Context, a, b string) string
}

// A Subject is one way to run the engine, such as one arm of a file, in which a change may show.
type Subject struct {
	Name string
	// Try runs one paired campaign. An error ends the search.
	Try func(ctx context.Context, commit string) (Trial, error)
}

// A Result is what a search found. Without a Why, the bad commit is no worse than the good one.
type Result struct {
	// Commit is the first that was measured to have the change.
	Commit  string `json:"commit"`
	Why     Why    `json:"why"`
	Subject string `json:"arm,omitempty"`
	Detail  string `json:"detail"`
	// Suspects is set if Commit is not certain: the change came with one of these, oldest first.
	Suspects []string `json:"suspects,omitempty"`
	Skipped  []string `json:"skipped"`
	// Unchecked is set only if nothing was found. It has what could not be judged.
	Unchecked []Why `json:"unchecked,omitempty"`
}

// A bisection is the search in one subject.
type bisection struct {
	Subject
	why    Why
	trials map[string]Trial
	skips  []string
}

// Run searches the commits after good, up to bad. It looks for the gravest change that bad shows in any subject.
func Run(ctx context.Context, history History, good, bad string, subjects []Subject) (Result, error) {
	path, err := history.Path(ctx, good, bad)
	if err != nil {
		return Result{}, err
	}
	if len(path) == 0 {
		return Result{}, misordered(good, bad, history.Fork(ctx, good, bad))
	}
	b, err := gravest(ctx, bad, subjects)
	if err != nil {
		return Result{}, err
	}
	if b.why == "" {
		return Result{Detail: b.describeSpeed(bad), Unchecked: b.trials[bad].Unchecked, Skipped: []string{}}, nil
	}
	suspects, err := b.narrow(ctx, history, good, path)
	if err != nil {
		return Result{}, err
	}
	commit := suspects[len(suspects)-1]
	trial := b.trials[commit]
	result := Result{Commit: commit, Why: b.why, Subject: b.Name, Skipped: append([]string{}, b.skips...)}
	result.Detail = map[Why]string{Tokens: trial.Tokens, Replays: trial.Replays, Speed: b.describeSpeed(commit)}[b.why]
	if len(suspects) > 1 {
		result.Suspects = suspects
	}
	return result, nil
}

func misordered(good, bad, fork string) error {
	switch {
	case good == bad:
		return problem.BadInput("GOOD and BAD are the same commit, %.7s: name an earlier one as GOOD", good)
	case fork == bad:
		return problem.BadInput("GOOD, %.7s, comes after BAD, %.7s: give the earlier commit first", good, bad)
	case fork == "":
		return problem.BadInput("GOOD, %.7s, and BAD, %.7s, have no history in common: if this is a shallow clone, run git fetch --unshallow", good, bad)
	}
	return problem.BadInput("GOOD, %.7s, is not an ancestor of BAD, %.7s: give %.12s, where their branches part, as GOOD", good, bad, fork)
}

// gravest returns the bisection of the subject in which bad is worst.
func gravest(ctx context.Context, bad string, subjects []Subject) (*bisection, error) {
	var all []*bisection
	for _, subject := range subjects {
		b := &bisection{Subject: subject, trials: map[string]Trial{}}
		if err := b.measureBad(ctx, bad); err != nil {
			return nil, err
		}
		if b.trials[bad].shows(Tokens) {
			b.why = Tokens
			return b, nil
		}
		all = append(all, b)
	}
	for _, b := range all {
		if b.trials[bad].shows(Replays) {
			b.why = Replays
			return b, nil
		}
	}
	slices.SortStableFunc(all, func(a, b *bisection) int {
		return cmp.Compare(stat.Mean(a.trials[bad].LogRatios, nil), stat.Mean(b.trials[bad].LogRatios, nil))
	})
	for _, b := range all {
		if err := b.confirmLoss(ctx, bad); err != nil || b.why != "" {
			return b, err
		}
	}
	return all[0], nil
}

func (b *bisection) measureBad(ctx context.Context, bad string) error {
	whyNot, err := b.measure(ctx, bad)
	if whyNot == "" {
		return err
	}
	return problem.BadInput("BAD, %.7s, cannot be measured, so name a commit near it that builds and runs: %s", bad, whyNot)
}

// measure adds a campaign to what is known of a commit, or else says why it gave nothing. A commit is skipped only if
// none of its campaigns gave anything.
func (b *bisection) measure(ctx context.Context, commit string) (whyNot string, err error) {
	trial, err := b.Try(ctx, commit)
	if err != nil {
		return "", err
	}
	if trial.tells(b.why) {
		b.trials[commit] = b.trials[commit].with(trial)
		return "", nil
	}
	if _, known := b.trials[commit]; !known {
		b.skips = append(b.skips, commit)
	}
	return cmp.Or(trial.Skip, "it gave no result"), nil
}

func (b *bisection) skipped(commit string) bool { return slices.Contains(b.skips, commit) }
