package campaign

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/bench/gate"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
)

// Thresholds are what a CI job asks of a campaign, as they were typed.
type Thresholds struct {
	MinSpeedup    string `json:"min_speedup"`
	MaxRegression string `json:"max_regression"`
	Against       string `json:"against"`
	Strict        bool   `json:"strict"`
}

// gateFor returns the gate for a campaign that is about to run into the record in dir. It refuses a gate that the
// campaign could never pass, so that nobody waits a night to learn that.
func (asked Thresholds) gateFor(c *records.Campaign, dir string, progress bench.Progress) (gate.Gate, error) {
	var all []*records.Entry
	if asked.Against != "" {
		listed, damaged, err := records.List(dir)
		if progress != nil {
			recorded.Warn(progress.Note, damaged)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return gate.Gate{}, recorded.Explain(dir, err)
		}
		all = listed
	}
	g, err := asked.Gate(&records.Entry{Campaign: *c}, all, dir)
	if err != nil {
		return g, err
	}
	if err := g.Admits(c); err != nil {
		return g, problem.BadInput("--min-speedup and --max-regression cannot be judged: %w", err)
	}
	return g, nil
}

// Gate returns the gate for e. all is the record in dir, which need not hold e yet.
func (asked Thresholds) Gate(e *records.Entry, all []*records.Entry, dir string) (g gate.Gate, err error) {
	g.Strict = asked.Strict
	if text := strings.TrimSpace(asked.MinSpeedup); text != "" {
		// A percentage is refused: read as a ratio, 5% would let nearly anything pass.
		ratio, err := strconv.ParseFloat(strings.TrimRight(text, "xX×"), 64)
		if sound := ratio > 0 && ratio < 1e6; err != nil || !sound {
			return g, problem.BadInput("--min-speedup is %.60q: give a ratio, such as 1.05 for 5%% faster", text)
		}
		g.MinSpeedup = &ratio
	}
	if text := strings.TrimSpace(asked.MaxRegression); text != "" {
		digits, isPercent := strings.CutSuffix(text, "%")
		share, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		if isPercent {
			share /= 100
		}
		if sound := share >= 0 && share < 1; err != nil || !sound {
			return g, problem.BadInput("--max-regression is %.60q: give a share under 100%%, such as 2%% or 0.02", text)
		}
		g.MaxRegression = &share
	}
	if asked.Against == "" {
		return g, nil
	}
	g.Earlier, err = findEarlier(e, all, asked.Against, dir)
	if err != nil || e.Verdict != nil && e.Legs == nil { // its legs are of use only beside e's own
		return g, err
	}
	whole, _, err := records.Load(dir, g.Earlier.ID)
	if len(whole) > 0 {
		g.Earlier = whole[0]
	}
	return g, recorded.Explain(dir, err)
}

func findEarlier(e *records.Entry, all []*records.Entry, name, dir string) (*records.Entry, error) {
	if strings.EqualFold(strings.TrimSpace(name), recorded.Latest) {
		if own := slices.IndexFunc(all, func(other *records.Entry) bool { return other.ID == e.ID }); own >= 0 {
			all = all[:own]
		}
		earlier, err := gate.Latest(&e.Campaign, all)
		if err != nil {
			return nil, problem.WithRemedy(problem.BadInput("--against last: in %s, %w", dir, err), "run this campaign once without --against")
		}
		return earlier, nil
	}
	earlier, err := recorded.Find(all, name, dir)
	if err != nil {
		return nil, err
	}
	if earlier.ID == e.ID {
		return nil, problem.WithRemedy(problem.BadInput("--against %s is the campaign itself", earlier.ID), "name another, or give --against last")
	}
	if err := gate.Comparable(&e.Campaign, earlier); err != nil {
		const remedy = "name a clean, current campaign of the same model, device and workload"
		return nil, problem.WithRemedy(problem.BadInput("--against %s cannot be compared with: %w", earlier.ID, err), remedy)
	}
	return earlier, nil
}
