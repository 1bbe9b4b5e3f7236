package bisect_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/bisect"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/internal/testkit"
)

// line is a history without merges, whose commits are named 0, 1, 2 and so on.
type line struct{}

func number(commit string) int {
	n, _ := strconv.Atoi(commit)
	return n
}

func (line) Path(_ context.Context, from, to string) (path []string, _ error) {
	for n := number(from) + 1; n <= number(to); n++ {
		path = append(path, strconv.Itoa(n))
	}
	return path, nil
}

func (line) Parents(_ context.Context, commit string) ([]string, error) {
	return []string{strconv.Itoa(number(commit) - 1)}, nil
}

func (line) Fork(_ context.Context, a, b string) string {
	return strconv.Itoa(min(number(a), number(b)))
}

// A machine runs campaigns of six triples, in which each leg's speed is off by noise, as a standard deviation.
type machine struct {
	random    *rand.Rand
	noise     float64
	campaigns int
}

func (m *machine) subject(speed func(commit int) float64) []bisect.Subject {
	leg := func(commit int) float64 { return speed(commit) * (1 + m.noise*m.random.NormFloat64()) }
	return []bisect.Subject{{Try: func(_ context.Context, commit string) (trial bisect.Trial, _ error) {
		m.campaigns++
		trial.Finished, trial.Equivalence = true, 0.02
		for range 6 {
			trial.LogRatios = append(trial.LogRatios, math.Log(leg(number(commit))/leg(0)))
		}
		return trial, nil
	}}}
}

func seeded(seed int, noise float64) *machine {
	return &machine{random: rand.New(rand.NewPCG(uint64(seed), 0)), noise: noise}
}

func drop(at int, share float64) func(int) float64 {
	return func(commit int) float64 {
		if commit >= at {
			return 1 - share
		}
		return 1
	}
}

func TestFindsAFivePercentLossAmong32CommitsUnderThreePercentNoise(t *testing.T) {
	const trials = 1000
	found, campaigns := 0, 0
	for seed := range trials {
		m := seeded(seed, 0.03)
		planted := 1 + m.random.IntN(32)
		result, err := bisect.Run(t.Context(), line{}, "0", "32", m.subject(drop(planted, 0.05)))
		if err == nil && result.Why == bisect.Speed && number(result.Commit) == planted && result.Suspects == nil {
			found++
		}
		campaigns += m.campaigns
		if seed == 19 && found < 19 {
			t.Errorf("found in %d of the first 20 trials, want 19", found)
		}
	}
	t.Logf("found in %d of %d trials, with %.1f campaigns on average", found, trials, float64(campaigns)/trials)
	if found < trials*98/100 {
		t.Errorf("found in %d of %d trials", found, trials)
	}
}

func TestNoiseAloneIsSeldomBlamedOnACommit(t *testing.T) {
	const trials = 500
	blamed := 0
	for seed := range trials {
		result, _ := bisect.Run(t.Context(), line{}, "0", "32", seeded(seed, 0.03).subject(drop(1, 0)))
		if result.Commit != "" && result.Suspects == nil {
			blamed++
		}
	}
	t.Logf("a commit was blamed in %d of %d trials", blamed, trials)
	if blamed > trials/50 {
		t.Errorf("a commit was blamed in %d of %d trials with no loss", blamed, trials)
	}
}

func TestASmallGainOrLossElsewhereDoesNotMislead(t *testing.T) {
	for _, other := range []float64{-0.03, 0.02} {
		for at := 1; at <= 32; at++ {
			speed := func(commit int) float64 { return drop(20, 0.15)(commit) * drop(at, other)(commit) }
			result, err := bisect.Run(t.Context(), line{}, "0", "32", seeded(at, 0.005).subject(speed))
			if result.Commit != "20" {
				t.Errorf("with a change of %g at %d: %+v (%v)", other, at, result, err)
			}
		}
	}
}

func TestWhatDoesNotRunIsNeverBlamedAndNeverCleared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		last := rapid.IntRange(1, 40).Draw(t, "last")
		planted := rapid.IntRange(1, last).Draw(t, "planted")
		broken := rapid.SliceOf(rapid.IntRange(1, 40)).Draw(t, "broken")
		why := rapid.SampledFrom([]bisect.Why{bisect.Tokens, bisect.Replays, bisect.Speed}).Draw(t, "why")
		isBroken := func(n int) bool { return n != last && slices.Contains(broken, n) }
		try := func(_ context.Context, commit string) (bisect.Trial, error) {
			switch n := number(commit); {
			case isBroken(n):
				return bisect.Trial{Skip: "it does not build"}, nil
			case n < planted:
				return bisect.Trial{Finished: true, LogRatios: make([]float64, 6)}, nil
			}
			trial := map[bisect.Why]bisect.Trial{bisect.Tokens: {Tokens: "divergent", Replays: "none"}, bisect.Replays: {Replays: "none"}}[why]
			trial.Finished, trial.LogRatios = true, slices.Repeat([]float64{-0.1}, 6)
			return trial, nil
		}
		first, end := planted, planted
		for first > 1 && isBroken(first-1) {
			first--
		}
		for isBroken(end) {
			end++
		}
		var suspects []string
		if first < end {
			suspects, _ = line{}.Path(t.Context(), strconv.Itoa(first-1), strconv.Itoa(end))
		}
		result, err := bisect.Run(t.Context(), line{}, "0", strconv.Itoa(last), []bisect.Subject{{Try: try}})
		if err != nil || result.Why != why || number(result.Commit) != end || !slices.Equal(result.Suspects, suspects) {
			t.Fatalf("%+v (%v), want commit %d and suspects %q", result, err, end, suspects)
		}
	})
}

func TestTheGravestChangeInAnyArmIsFollowed(t *testing.T) {
	subjects := append(seeded(1, 0).subject(drop(3, 0.5)), bisect.Subject{Name: "captured", Try: func(_ context.Context, commit string) (bisect.Trial, error) {
		return bisect.Trial{Finished: true, LogRatios: make([]float64, 6), Tokens: map[bool]string{true: "divergent"}[number(commit) >= 7]}, nil
	}})
	if result, err := bisect.Run(t.Context(), line{}, "0", "9", subjects); result.Commit != "7" || result.Subject != "captured" {
		t.Errorf("%+v (%v)", result, err)
	}
}

func TestAMergeIsFollowedIntoItsBranch(t *testing.T) {
	repo := testkit.NewRepo(t)
	commits := map[string]string{}
	add := func(names ...string) {
		for _, name := range names {
			commits[name] = repo.Commit(t, name)
		}
	}
	add("fork", "good", "trunk")
	repo.Git(t, "checkout", "--quiet", "-b", "side", commits["fork"])
	add("side1", "side2", "side3")
	repo.Git(t, "checkout", "--quiet", "main")
	repo.Git(t, "merge", "--quiet", "--no-edit", "side")
	commits["merge"] = repo.Git(t, "rev-parse", "HEAD")
	add("bad")
	history := revision.Repo{Root: string(repo)}

	for _, c := range []struct {
		want   string
		differ []string
	}{
		{"side2", []string{"side2", "side3"}},
		{"merge", nil},                                         // each side is sound alone
		{"merge", []string{"fork", "side1", "side2", "side3"}}, // the branch began before the tokens were those of GOOD
	} {
		try := func(_ context.Context, commit string) (bisect.Trial, error) {
			differs := slices.ContainsFunc(append(c.differ, "merge", "bad"), func(name string) bool { return commits[name] == commit })
			return bisect.Trial{Finished: true, LogRatios: []float64{0}, Tokens: map[bool]string{true: "divergent"}[differs]}, nil
		}
		if result, err := bisect.Run(t.Context(), history, commits["good"], commits["bad"], []bisect.Subject{{Try: try}}); result.Commit != commits[c.want] {
			t.Errorf("where %q differ: %+v (%v), want %s", c.differ, result, err, c.want)
		}
	}
	for remedy, pair := range map[string][2]string{
		"the same commit": {"bad", "bad"}, "the earlier commit first": {"bad", "good"}, fmt.Sprintf("give %.12s", commits["fork"]): {"trunk", "side3"},
	} {
		_, err := bisect.Run(t.Context(), history, commits[pair[0]], commits[pair[1]], nil)
		testkit.WantError(t, err, problem.ExitBadInput, remedy)
	}
}
