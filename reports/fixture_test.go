package reports_test

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// formats has every export, by the name of its golden files. The page's history is the campaigns themselves.
var formats = map[string]func(io.Writer, []*records.Entry) error{
	"txt": reports.Text, "md": reports.Markdown, "svg": reports.SVG, "json": reports.JSON, "csv": reports.CSV,
	"benchstat": reports.Benchstat, "action.json": reports.Action,
	"html": func(w io.Writer, entries []*records.Entry) error { return reports.HTML(w, entries, entries) },
}

// badVerb matches what fmt prints for a verb that does not fit its value.
var badVerb = regexp.MustCompile(`%!\w?\(.*?\)`)

func export(t testing.TB, format string, entries ...*records.Entry) string {
	t.Helper()
	var out bytes.Buffer
	testkit.Must(t, formats[format](&out, entries))
	if misprint := badVerb.FindString(out.String()); misprint != "" {
		t.Errorf("%s has a misprinted value: %s", format, misprint)
	}
	return out.String()
}

// campaign is a clean one, of made-up figures. They are written out, not judged, so that the goldens show what
// reports do and nothing else.
func campaign(day int, model string, speeds ...float64) *records.Entry {
	started := time.Date(2026, 3, day, 9, 30, 0, 0, time.UTC)
	names := []string{"default", "opt-out", "captured"}
	e := &records.Entry{ID: fmt.Sprintf("%s-%08x", started.Format("20060102-150405"), day), Verdict: &records.Verdict{Status: records.Clean}}
	e.Campaign = records.Campaign{
		Mode: records.Run, Started: started, Version: "v1.0.0", Command: []string{"capbench", "run", "engine.yaml", "--model", model},
		Host:  records.Host{Name: "bench1", Platform: "linux/amd64", Cores: 16},
		Git:   &records.Git{Commit: strings.Repeat(fmt.Sprintf("%02dab", day), 10)},
		Model: records.Model{Name: model, Seeded: true}, Device: records.Device{Name: "cuda:0", Model: "Example GPU", Driver: "1.2"},
		Workloads:      []records.Workload{{Name: "prompts", Timed: true, Prompts: []records.Prompt{{Text: "The capital of France is"}}, MaxTokens: 64, Repeat: 5, Warmup: 1}},
		TimeoutSeconds: 600, Limits: records.Limits{Equivalence: 0.02, NearTie: 0.5},
	}
	for i, name := range names {
		arm := records.Arm{Name: name, Command: []string{"./engine", "--bench"}, Env: map[string]string{"ENGINE_MODE": name}, Match: records.MatchIdentical}
		if name == "captured" {
			arm.Replays = records.ReplaysRequired
			e.Verdict.Checks = append(e.Verdict.Checks, records.Check{Gate: records.GateReplays, Arm: name, Outcome: records.Pass, Detail: "every step"})
		}
		e.Campaign.Arms = append(e.Campaign.Arms, arm)
		e.Verdict.Arms = append(e.Verdict.Arms, records.ArmResult{
			Name: name, TokensPerSecond: &speeds[i], Replays: new(i / 2 * 315), Text: " Paris.\nIt lies on the Seine.",
			Limit: &records.Limit{Share: speeds[i] / (speeds[2] * 1.6)},
		})
		for k := range i {
			ratio := speeds[i] / speeds[k]
			e.Verdict.Comparisons = append(e.Verdict.Comparisons, records.Comparison{
				Arm: name, Baseline: names[k], Ratio: &ratio, Low: new(ratio * 0.98), High: new(ratio * 1.02),
				Speed: map[bool]records.Speed{true: records.Faster, false: records.Slower}[ratio > 1], Tokens: records.Identical, Coverage: "all 60 generations",
				Steps: 3840,
			})
			e.Verdict.Checks = append(e.Verdict.Checks, records.Check{Gate: records.GateTokens, Arm: name, Baseline: names[k], Outcome: records.Pass})
		}
	}
	for triple, letters := range strings.Fields("ABC CAB BCA ACB BAC CBA") {
		var order []string
		for _, letter := range letters {
			arm, number := &e.Verdict.Arms[letter-'A'], len(e.Legs)+1
			luck := []float64{1000, 1012, 994, 1000, 1021, 985}[(triple+int(letter))%6]
			arm.Legs = append(arm.Legs, records.LegSpeed{Leg: number, Triple: triple + 1, TokensPerSecond: *arm.TokensPerSecond * luck / 1000})
			log := fmt.Sprintf("logs/%s/triple%d-%s-attempt1.log", e.ID, triple+1, arm.Name)
			e.Legs, order = append(e.Legs, records.Leg{Number: number, Arm: arm.Name, Workload: "prompts", Triple: triple + 1, Log: log}), append(order, arm.Name)
		}
		e.Campaign.Order = append(e.Campaign.Order, order)
	}
	return e
}

func clean() *records.Entry {
	e := campaign(4, "seeded:small", 500, 400, 1000)
	e.Campaign.Arms[0].Unset, e.Campaign.Arms[2].Dir = []string{"ENGINE_CAPTURE"}, "my build"
	e.Verdict.Arms[2].Details = []records.Detail{{Label: "launches", Value: "1.00 graph launches a token"}}
	e.Supersedes = []string{superseded().ID}
	return e
}

func superseded() *records.Entry {
	e := campaign(1, "seeded:small", 490, 410, 1300)
	e.Superseded = &records.Supersession{By: "20260304-093000-00000004", Why: "the text was gibberish", Time: e.Campaign.Started.Add(time.Hour)}
	return e
}

// failed has tokens that part, a waiver, a gate that went unchecked and a timing with prefill.
func failed() *records.Entry {
	e := campaign(2, "seeded:small", 505, 395, 1100)
	v := e.Verdict
	v.Status, v.Arms[2].Text, v.Arms[1].Timing, v.Arms[1].Replays = records.Failed, " Paris Paris Paris", "includes prefill", nil
	best := []records.Choice{{Token: 13, Text: ".", Logit: 17.5}, {Token: 7042, Text: " Paris", Logit: 9.25}}
	for i := range v.Comparisons[1:] {
		c := &v.Comparisons[1+i]
		c.Tokens, c.Coverage = records.Divergent, "to step 9 of 64"
		c.Difference = &records.Difference{Workload: "prompts", Step: 9, Before: " Paris", Verdict: records.Divergent, Sides: [2]records.Side{
			{Arm: c.Baseline, After: ".\nIt lies", Best: best}, {Arm: c.Arm, After: " Paris Paris"},
		}}
	}
	v.Comparisons[1].Tensors = &records.Tensors{Step: 9, Name: "layers.0.q", Layer: new(0), Operation: "rope", LargestError: 1.5, Scale: 4}
	v.Checks = []records.Check{
		{Gate: records.GateReplays, Arm: "opt-out", Outcome: records.Unchecked, Detail: "replay unverified"},
		{Gate: records.GateMemory, Arm: "captured", Outcome: records.Waived, Detail: "it grew by 4 MiB"},
		{Gate: records.GateTokens, Arm: "captured", Baseline: "default", Outcome: records.Fail, Detail: "divergent at step 9"},
	}
	v.Warnings = []string{"the card was throttled"}
	return e
}

// gated was held to a threshold against an earlier campaign, and missed it.
func gated() *records.Entry {
	e := campaign(5, "seeded:large", 50, 45, 75)
	earlier := "20260303-093000-00000003"
	e.Ruling = &records.Ruling{
		Outcome: records.Fail, Against: earlier, Notes: []string{"The host changed from bench0 to bench1."},
		Ratios: []records.Ratio{{Arm: "captured", Baseline: earlier, Ratio: new(0.9), Low: new(0.88), High: new(0.92)}},
		Checks: []records.Check{{Gate: records.GateMaxRegression, Arm: "captured", Baseline: earlier, Outcome: records.Fail, Detail: "the interval's upper bound, 0.920, is under 0.98"}},
	}
	return e
}

// killed never reached its verdict.
func killed() *records.Entry {
	e := campaign(3, "seeded:small", 1, 1, 1)
	e.Verdict, e.Legs = nil, e.Legs[:2]
	return e
}

func proof() *records.Entry {
	e := campaign(6, "seeded:small", 1, 1, 1)
	e.Campaign.Mode, e.Campaign.Order, e.Campaign.Device.Simulated, e.Legs = records.Compare, nil, true, e.Legs[:3]
	e.Campaign.Workloads[0].Timed, e.Campaign.Workloads[0].Purpose = false, "a block's edge; a short prompt after a long one"
	for i := range e.Verdict.Arms {
		e.Verdict.Arms[i] = records.ArmResult{Name: e.Verdict.Arms[i].Name}
		c := &e.Verdict.Comparisons[i]
		c.Ratio, c.Low, c.High, c.Speed = nil, nil, nil, records.NotJudged
		c.Buckets = []records.Bucket{{UpTo: 1024, Steps: 64, MeanKL: new(2e-7), MaxKL: new(3e-6), Agreement: new(1.0)}, {UpTo: 4096}}
	}
	e.Verdict.Checks = []records.Check{{Gate: records.GateReplays, Arm: "captured", Outcome: records.Pass, Detail: "63 of 63 steps"}}
	return e
}

func everyKind() []*records.Entry {
	return []*records.Entry{superseded(), failed(), killed(), clean(), gated(), proof()}
}

// awkward is text that means something to a page, a template, a chart, Markdown, a spreadsheet or a terminal.
const awkward = `=1+1 </script><img src=x onerror="console.error(1)"> {{.}} __f__x__f__ {a|b} ]]> &amp; | *b* [l](u) @who ` + "``` \x1b[31m\u202e\uffff\n# h"

// awkwardCampaign has that wherever a user or a model can put text.
func awkwardCampaign() *records.Entry {
	e := failed()
	c, v := &e.Campaign, e.Verdict
	c.Name, c.Model.Name, c.Device.Model, c.Host.Name, c.Git.Commit = awkward, awkward, awkward, awkward, awkward
	c.Command, c.Workloads[0].Prompts[0].Text, v.Warnings = []string{awkward}, awkward, []string{awkward}
	c.Arms[2] = records.Arm{Name: awkward, Command: []string{awkward}, Env: map[string]string{awkward: awkward}, Dir: awkward, Version: awkward}
	v.Arms[2].Name, v.Arms[2].Text, v.Arms[2].Timing, v.Arms[2].Details = awkward, awkward, awkward, []records.Detail{{Label: awkward, Value: awkward}}
	for i := range v.Comparisons[1:] {
		pair := &v.Comparisons[1+i]
		pair.Arm, pair.Difference.Before, pair.Difference.Sides[1] = awkward, awkward, records.Side{Arm: awkward, After: awkward}
	}
	v.Checks = slices.Insert(v.Checks, 0, records.Check{Gate: records.GateLegs, Arm: awkward, Outcome: records.Fail, Detail: awkward})
	e.Legs[0].Log, e.Legs[0].Error, e.Superseded = awkward, awkward, &records.Supersession{Why: awkward}
	return e
}
