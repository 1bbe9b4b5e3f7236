package main

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// forwardCampaign has two arms of the scripted forward. keys go at the top of the file, and variables to captured.
func forwardCampaign(t *testing.T, keys, variables string) string {
	t.Helper()
	return writeCampaign(t, "c.yaml", fmt.Sprintf("task: forward\ncommand: [%q, %s]\n%s\narms: [{name: eager}, {name: captured, env: {GRAPHS: 1, %s}}]",
		self(t), forwardEngine, keys, variables))
}

// wantVerified checks that every verdict in a record follows from its legs alone.
func wantVerified(t *testing.T, record string) {
	t.Helper()
	capbench(t, "record", "verify", "--record", record).exits(t, 0)
}

func TestAForwardIsTimedInCalls(t *testing.T) {
	t.Parallel()
	record := t.TempDir()
	ran := decode[reports.Summary](t, capbench(t, "run", forwardCampaign(t, "", "FAULT: rounding"), "--strict", "--record", record, "--json").exits(t, 0))
	if want := (records.Answers{Speed: records.Faster, Replay: records.AnswerProven, Tokens: records.AnswerProven}); ran.Answers != want {
		t.Errorf("the answers are %+v", ran.Answers)
	}
	captured, c := ran.Arms[1], ran.Comparisons[0]
	if ran.Unit != "calls/s" || math.Abs(*captured.Rate-2e6) > 1 || math.Abs(*c.Ratio-2) > 1e-9 || c.Tokens != records.Close {
		t.Errorf("captured ran at %v %s, and the comparison is %+v", *captured.Rate, ran.Unit, c)
	}
	wantVerified(t, record)

	tokenSpeed := regexp.MustCompile(`tok/s|tok_s": *\d`)
	for _, format := range []string{"md", "html", "svg", "json", "csv", "benchstat", "action"} {
		report := capbench(t, "report", "--record", record, "--format", format).exits(t, 0).stdout
		if found := tokenSpeed.FindString(report); found != "" || !strings.Contains(report, "calls/s") {
			t.Errorf("the report in %s has %q, or lacks calls/s", format, found)
		}
	}
}

func TestAFaultInAForwardIsNamed(t *testing.T) {
	t.Parallel()
	// The first input's seed is 1000, so its fifth value is 5 + sin(5000)/2.
	fifth := strconv.FormatFloat(5+0.5*math.Sin(5000), 'g', -1, 64)
	for fault, words := range map[string][]string{
		"frozen":      {"in call 1 ", "a stale input: it is the right output for the inputs of call 0"},
		"lagging":     {"a stale input: it is the right output for the inputs of call 0"},
		"late":        {"(calls), repeat 1", "a stale input"},
		"aliased":     {"in call 0 ", "an aliased output: it is the right output for call 7"},
		"one-element": {"y[1, 1] is 100 where eager has " + fifth, "1 of the tensor's 6 values"},
		"percent":     {"captured fails the outputs gate", "divergent", "6 of the tensor's 6 values"},
		"shape":       {"the tensor y has the shape [3 2], not [2 3]"},
		"nan":         {"degenerate: y[0, 2] is not a number"},
		"unsteady":    {"nondeterministic", "where the same inputs had given"},
		"eager":       {"Replay: failed", "0 replays for 64 steps"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			record := t.TempDir()
			o := capbench(t, "run", forwardCampaign(t, "triples: 1", "FAULT: "+fault), "--record", record).exits(t, problem.ExitFailed)
			testkit.WantText(t, strings.Join(strings.Fields(o.stdout), " "), words...)
			wantVerified(t, record)
		})
	}
}

func TestASoundArmIsNotBlamedForDifferingFromAFaultyOne(t *testing.T) {
	t.Parallel()
	file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{task: forward, command: [%q, %s], battery: false, waivers: [{arm: stale, gate: outputs}],
  arms: [eager, {name: stale, env: {FAULT: lagging}}, later]}`, self(t), forwardEngine))
	said := capbench(t, "compare", file).exits(t, 0).stdout
	testkit.WantText(t, said, "WAIVED outputs, stale against eager")
	if strings.Contains(said, "later against stale") {
		t.Errorf("the sound arm is blamed:\n%s", said)
	}
}

func TestWhatAForwardIsHeldTo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, keys, variables string
		want                  records.Answer
	}{
		{"a coarse type allows more", "env: {DTYPE: bfloat16}", "FAULT: percent", records.AnswerProven},
		{"rtol widens", "rtol: 0.02", "FAULT: percent", records.AnswerProven},
		{"atol and rtol narrow", "atol: 0\nrtol: 1e-7", "FAULT: rounding", records.AnswerFailed},
		{"identical allows nothing", "match: identical", "FAULT: rounding", records.AnswerFailed},
		{"any reports", "match: any", "FAULT: percent", records.AnswerUnchecked},
		{"a fault that both share", "env: {FAULT: frozen}", "", records.AnswerUnchecked},
		{"inputs that matter less than the arms differ", "env: {GAIN: 1e-7}", "FAULT: rounding", records.AnswerUnchecked},
		{"a stale input within the tolerance", "env: {GAIN: 1e-5}", "FAULT: lagging", records.AnswerFailed},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			o := capbench(t, "compare", forwardCampaign(t, c.keys, c.variables), "--battery=false", "--record", t.TempDir(), "--json")
			if got := decode[reports.Summary](t, o); got.Answers.Tokens != c.want {
				t.Errorf("the answer is %s, want %s: %+v", got.Answers.Tokens, c.want, got.Checks)
			}
		})
	}
}

func TestAForwardsReferenceShowsAFaultThatAllArmsShare(t *testing.T) {
	t.Parallel()
	record, saved := t.TempDir(), filepath.Join(t.TempDir(), "reference.json")
	capbench(t, "compare", forwardCampaign(t, "processes: 1\nseed: 7", ""), "--save", saved, "--record", record).exits(t, 0)
	held := func(keys string) output {
		return capbench(t, "run", forwardCampaign(t, "triples: 1\n"+keys, ""), "--reference", saved, "--record", record)
	}
	testkit.WantText(t, held("env: {FAULT: rounding}").exits(t, 0).stdout, "each agrees with the reference")
	testkit.WantText(t, held("env: {FAULT: one-element}").exits(t, problem.ExitFailed).stdout, "y[1, 1] is 100 where the reference has")
	wantVerified(t, record)

	testkit.WantText(t, capbench(t, "run", "--reference", saved, "--record", record).exits(t, problem.ExitBadInput).stderr, "its task is forward, not generate")
	testkit.Write(t, saved, strings.Replace(string(testkit.Read(t, saved)), `"digest":"`, `"digest":"0`, 1))
	testkit.WantText(t, held("").exits(t, problem.ExitBadInput).stderr, "does not match its digest")
}

func TestAForwardAgainstAnEarlierCampaignAndInASweep(t *testing.T) {
	t.Parallel()
	record := t.TempDir()
	against := func(keys string) records.Answer {
		o := capbench(t, "run", forwardCampaign(t, "triples: 2\n"+keys, ""), "--against", "last", "--record", record, "--json")
		return decode[reports.Summary](t, o).Answers.Tokens
	}
	capbench(t, "run", forwardCampaign(t, "triples: 2", ""), "--record", record).exits(t, 0)
	if same, other := against(""), against("env: {FAULT: rounding}"); same != records.AnswerProven || other != records.AnswerUnchecked {
		t.Errorf("the same outputs are %s, and others %s", same, other)
	}
	swept := capbench(t, "run", forwardCampaign(t, "triples: 1", ""), "--sweep", "calls=4,8", "--record", record).exits(t, 0)
	testkit.WantText(t, swept.stdout, "captured calls/s", "8 calls on 4 inputs")
}

func TestAKeyOfAnotherTaskIsRefused(t *testing.T) {
	t.Parallel()
	for keys, words := range map[string]string{
		"task: forward": "needs a program that speaks the engine protocol",
		"task: embed":   "use one of generate, decide, forward",
		"atol: 1":       "atol is set, and task: generate has no use for it",
		"{preset: torch, model: m.py:f, max_tokens: 8}":                "max_tokens is set, and task: forward",
		"{preset: torch, model: m.py:f, calls: 1}":                     "calls (--calls) is 1",
		"{preset: ollama, model: m, task: decide}":                     "preset ollama is for task: generate",
		"{task: decide, prompts: [Hello]}":                             "takes System One requests, not text",
		"{task: decide, prompts: [{request: '{}'}]}":                   `has no "state"`,
		"{task: decide, server: openai, command: [x], arms: [a]}":      "systemone goes with decide",
		"{task: generate, server: systemone, command: [x], arms: [a]}": "systemone goes with decide",
	} {
		testkit.WantText(t, capbench(t, "run", writeCampaign(t, "c.yaml", keys), "--dry-run").exits(t, problem.ExitBadInput).stderr, words)
	}
}
