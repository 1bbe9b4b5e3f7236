package gate_test

import (
	"math"
	"testing"

	"github.com/capbench/capbench/bench/gate"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// campaign is a clean one whose last arm is within low and high of its first. Both arms' legs ran at speeds.
func campaign(id string, low, high float64, speeds ...float64) *records.Entry {
	var legs []records.LegSpeed
	for _, speed := range speeds {
		legs = append(legs, records.LegSpeed{TokensPerSecond: speed})
	}
	return &records.Entry{
		ID: id,
		Campaign: records.Campaign{
			Model: records.Model{Name: "m", Digest: "1"}, Device: records.Device{Name: "cuda:0", Model: "card"}, Host: records.Host{Name: "h"},
			Arms: []records.Arm{{Name: "old"}, {Name: "new"}}, Order: make([][]string, 6),
			Workloads: []records.Workload{{Timed: true, Prompts: []records.Prompt{{Text: "p"}}, MaxTokens: 64, Repeat: 5, Warmup: 1}},
		},
		Verdict: &records.Verdict{
			Status: records.Clean, Arms: []records.ArmResult{{Name: "old", Legs: legs}, {Name: "new", Legs: legs}},
			Comparisons: []records.Comparison{{Arm: "new", Baseline: "old", Ratio: new(math.Sqrt(low * high)), Low: &low, High: &high}},
		},
	}
}

func TestThresholdsGoByTheInterval(t *testing.T) {
	speedup, regression := gate.Gate{MinSpeedup: new(1.5)}, gate.Gate{MaxRegression: new(0.02)}
	for _, c := range []struct {
		gate      gate.Gate
		low, high float64
		want      records.Outcome
		says      string
	}{
		{speedup, 1.5, 1.7, records.Pass, "1.500, reaches 1.5"},
		{speedup, 1.49999, 3, records.Fail, "1.49999, is under 1.5"},
		{regression, 0.5, 0.98, records.Pass, "0.980, reaches 0.98"},
		{regression, 0.97, 0.979, records.Fail, "0.979, is under 0.98"},
		{gate.Gate{MinSpeedup: new(1.0), MaxRegression: new(0.02)}, 0.99, 1.1, records.Fail, "0.990, is under 1"},
	} {
		r := c.gate.Rule(campaign("a", c.low, c.high))
		testkit.WantText(t, r.Checks[0].Detail, c.says)
		if r.Outcome != c.want || !r.Paired {
			t.Errorf("from %v to %v: %+v, want %s", c.low, c.high, r, c.want)
		}
	}
	if r := (gate.Gate{}).Rule(campaign("a", 1, 1)); r != nil {
		t.Errorf("a gate that asks nothing rules %+v", r)
	}
}

func TestOnlyACleanCurrentIntervalCanPass(t *testing.T) {
	for says, spoil := range map[string]func(*records.Entry){
		"failed":        func(e *records.Entry) { e.Verdict.Status = records.Failed },
		"incomplete":    func(e *records.Entry) { e.Verdict = nil },
		"withdrawn":     func(e *records.Entry) { e.Superseded = &records.Supersession{} },
		"no interval":   func(e *records.Entry) { e.Verdict.Comparisons[0].Low, e.Verdict.Comparisons[0].High = nil, nil },
		"no two speeds": func(e *records.Entry) { e.Verdict.Comparisons = nil },
	} {
		for _, g := range []gate.Gate{{MinSpeedup: new(1.0)}, {MaxRegression: new(0.02)}} {
			e := campaign("a", 2, 3)
			spoil(e)
			if r := g.Rule(e); !r.Failed() {
				t.Errorf("%s: %+v", says, r)
			} else {
				testkit.WantText(t, r.Checks[0].Detail, says)
			}
		}
	}
}

func TestAHopelessCampaignIsNotAdmitted(t *testing.T) {
	g := gate.Gate{MinSpeedup: new(1.0)}
	testkit.Must(t, g.Admits(&campaign("a", 1, 1).Campaign))
	for says, spoil := range map[string]func(*records.Campaign){
		"simulated": func(c *records.Campaign) { c.Device.Simulated = true },
		"2 triples": func(c *records.Campaign) { c.Order = c.Order[:1] },
		"one arm":   func(c *records.Campaign) { c.Arms = c.Arms[:1] },
	} {
		c := &campaign("a", 1, 1).Campaign
		spoil(c)
		if g.Admits(c) == nil {
			t.Fatalf("%s is admitted", says)
		}
		testkit.WantText(t, g.Admits(c).Error(), says)
	}
}

func TestAgainstAnEarlierCampaignIsWelchsInterval(t *testing.T) {
	now, then := campaign("now", 1, 1, 95, 97, 93, 96), campaign("then", 1, 1, 100, 104, 98, 101, 99, 103)
	now.Campaign.Host.Name = "another"
	r := gate.Gate{MaxRegression: new(0.02), Earlier: then}.Rule(now)
	if !r.Failed() || r.Paired || r.Against != "then" || len(r.Checks) != 2 || len(r.Notes) != 1 {
		t.Fatalf("ruled %+v", r)
	}
	// From SciPy: ttest_ind(log(now), log(then), equal_var=False).confidence_interval().
	for got, want := range map[*float64]float64{r.Ratios[1].Ratio: 0.9447208759474144, r.Ratios[1].Low: 0.9166290531533642, r.Ratios[1].High: 0.9736736255309629} {
		if math.Abs(*got-want) > 1e-9 {
			t.Errorf("got %v, want %v", *got, want)
		}
	}

	now.Verdict.Arms[1].Timing = "includes prefill"
	if r := (gate.Gate{MaxRegression: new(0.5), Earlier: then}).Rule(now); !r.Failed() || r.Ratios[1].Ratio != nil {
		t.Errorf("two kinds of timing were compared: %+v", r)
	}
}

func TestWhatIsComparable(t *testing.T) {
	now := &campaign("now", 1, 1).Campaign
	moved := campaign("moved", 1, 1)
	moved.Campaign.Model.Name, moved.Campaign.Device.Name, moved.Campaign.Host.Name = "/elsewhere/m", "cuda:3", "another"
	record := []*records.Entry{campaign("oldest", 1, 1), moved}
	for says, change := range map[string]func(*records.Entry){
		"its model is":    func(e *records.Entry) { e.Campaign.Model = records.Model{Name: "n"} },
		"other weights":   func(e *records.Entry) { e.Campaign.Model.Digest = "2" },
		"its device is":   func(e *records.Entry) { e.Campaign.Device.Model = "another card" },
		"simulated":       func(e *records.Entry) { e.Campaign.Device.Simulated = true },
		"max_tokens 8":    func(e *records.Entry) { e.Campaign.Workloads[0].MaxTokens = 8 },
		"warmup 2":        func(e *records.Entry) { e.Campaign.Workloads[0].Warmup = 2 },
		"concurrency 4":   func(e *records.Entry) { e.Campaign.Workloads[0].Concurrency = 4 },
		"other prompts":   func(e *records.Entry) { e.Campaign.Workloads[0].Prompts[0].Text = "q" },
		"has no speed":    func(e *records.Entry) { e.Campaign.Workloads[0].Timed = false },
		"no arm of the":   func(e *records.Entry) { e.Campaign.Arms = []records.Arm{{Name: "third"}} },
		"self-check":      func(e *records.Entry) { e.Campaign.SelfCheck = true },
		"failed":          func(e *records.Entry) { e.Verdict.Status = records.Failed },
		"superseded by z": func(e *records.Entry) { e.Superseded = &records.Supersession{By: "z"} },
	} {
		e := campaign(says, 1, 1)
		change(e)
		if gate.Comparable(now, e) == nil {
			t.Fatalf("%s: it is taken for comparable", says)
		}
		testkit.WantText(t, gate.Comparable(now, e).Error(), says)
		record = append(record, e)
	}
	if got, err := gate.Latest(now, record); got != moved {
		t.Errorf("the latest comparable campaign is %+v (%v), want the same weights and make of card on another host", got, err)
	}
	if got, err := gate.Latest(now, record[2:]); err == nil {
		t.Errorf("found %s", got.ID)
	}
}
