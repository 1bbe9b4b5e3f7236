package bisect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/capbench/capbench/records"
)

// A Trial is what setting one commit against the good one showed.
type Trial struct {
	// Finished says that the campaign ran to its end. Skip says why not, or why its speed cannot be believed.
	Finished bool
	Skip     string
	// Tokens and Replays say how the commit differs from the good one, if it does.
	Tokens, Replays string
	// Unchecked has those of the two that the campaign could not judge.
	Unchecked []Why
	// LogRatios has the logarithm of its speed over the good one's, for each triple.
	LogRatios []float64
	// Equivalence is the share of its speed that it may lose without that counting.
	Equivalence float64
}

// String says in one line what the trial showed.
func (t Trial) String() string {
	switch {
	case t.Tokens != "":
		return "its tokens differ: " + t.Tokens
	case t.Replays != "":
		return "it lost replays: " + t.Replays
	case !t.Finished:
		cause, _, _ := strings.Cut(t.Skip, "\n")
		return "skipped: " + cause
	case len(t.LogRatios) == 0:
		return "no change was seen, and its speed is not judged: " + t.Skip
	}
	return fmt.Sprintf("%.3f× the speed of GOOD in %d triples", math.Exp(stat.Mean(t.LogRatios, nil)), len(t.LogRatios))
}

// tells reports whether the trial is of use in a search for a change, or for "" in the choice of one. Wrong tokens
// count even if a crash followed them.
func (t Trial) tells(why Why) bool {
	switch why {
	case Speed:
		return len(t.LogRatios) > 0
	case Replays:
		return t.Finished
	}
	return t.Finished || t.Tokens != ""
}

func (t Trial) shows(why Why) bool {
	return why == Tokens && t.Tokens != "" || why == Replays && t.Replays != ""
}

// with adds another campaign of the same commit.
func (t Trial) with(more Trial) Trial {
	more.Tokens, more.Replays = cmp.Or(t.Tokens, more.Tokens), cmp.Or(t.Replays, more.Replays)
	more.LogRatios = slices.Concat(t.LogRatios, more.LogRatios)
	return more
}

// replaysKept is the share of the good commit's replays that another must keep, where no rule says how many it needs.
const replaysKept = 0.9

// Read returns what a campaign shows, whose first arm is the good commit and whose second is the one on trial. A gate
// that the good commit fails by itself says nothing about the other.
func Read(e *records.Entry) (t Trial) {
	t.Equivalence = e.Campaign.Limits.Equivalence
	good, tried := e.Verdict.Arms[0], e.Verdict.Arms[1]
	failure := func(gate records.Gate, arm string) string {
		for _, check := range e.Verdict.Checks {
			if check.Gate == gate && check.Arm == arm && check.Failed() {
				return check.Detail
			}
		}
		return ""
	}
	if failure(records.GateTokens, good.Name) == "" && e.Verdict.Comparisons[0].Tokens != records.Unproven {
		t.Tokens = failure(records.GateTokens, tried.Name)
	}
	if e.Status() == records.Incomplete { // a crash does not unsay wrong tokens, but its counts and times are partial
		return t
	}
	t.Finished = true
	if failure(records.GateReplays, good.Name) == "" {
		t.Replays = failure(records.GateReplays, tried.Name)
	}
	if t.Replays == "" && good.Replays != nil && tried.Replays != nil && float64(*tried.Replays) < replaysKept*float64(*good.Replays) {
		t.Replays = fmt.Sprintf("%d replays in a leg, down from %d", *tried.Replays, *good.Replays)
	}
	answers := e.Answers()
	if answers.Tokens != records.AnswerProven {
		t.Unchecked = append(t.Unchecked, Tokens)
	}
	if answers.Replay != records.AnswerProven && (good.Replays == nil || tried.Replays == nil) {
		t.Unchecked = append(t.Unchecked, Replays)
	}
	t.Skip = doubtOfSpeed(e)
	if t.Skip != "" {
		return t
	}
	for _, ours := range tried.Legs {
		for _, theirs := range good.Legs {
			if ours.Triple == theirs.Triple {
				t.LogRatios = append(t.LogRatios, math.Log(ours.Speed()/theirs.Speed()))
			}
		}
	}
	return t
}

// doubtOfSpeed says why a campaign gave no ratio that can be believed, or is "".
func doubtOfSpeed(e *records.Entry) string {
	if e.Verdict.Comparisons[0].Ratio != nil {
		return ""
	}
	for _, check := range e.Checks(records.GateSpeed) {
		if check.Outcome != records.Pass {
			return check.Detail
		}
	}
	return "no leg of it could be timed"
}
