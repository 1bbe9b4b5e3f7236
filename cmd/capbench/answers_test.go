package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

type answered struct {
	Answers records.Answers `json:"answers"`
}

// withCaptured is a campaign of the scripted engine whose arm named captured has the keys given, and no others.
func withCaptured(t *testing.T, keys string) string {
	return writeCampaign(t, "c.yaml", `
command: ENGINE
max_tokens: 8
repeat: 2
triples: 2
arms:
  - {name: captured, `+keys+`}
  - {name: default, env: {SPEED: 1e6}}
`)
}

func TestAnArmNamedCapturedMustReplayUnlessItsFileSaysOtherwise(t *testing.T) {
	for keys, c := range map[string]struct {
		code int
		want records.Answer
	}{
		"env: {SPEED: 2e6, REPLAYS: all}":                {0, records.AnswerProven},
		"env: {SPEED: 2e6, REPLAYS: none}":               {problem.ExitFailed, records.AnswerFailed},
		"env: {SPEED: 2e6}":                              {0, records.AnswerUnchecked},
		"env: {SPEED: 2e6, REPLAYS: none}, replays: any": {0, records.AnswerUnchecked},
	} {
		o := capbench(t, "run", withCaptured(t, keys), "--record", t.TempDir(), "--json").exits(t, c.code)
		if got := decode[answered](t, o).Answers; got.Replay != c.want || got.Tokens != records.AnswerProven {
			t.Errorf("%s: %+v", keys, got)
		}
	}
}

func TestStrictPassesOnlyACampaignWithNothingLeftOpen(t *testing.T) {
	dir, sound := t.TempDir(), withCaptured(t, "env: {SPEED: 2e6, REPLAYS: all}")
	testkit.WantText(t, capbench(t, "run", sound, "--record", dir, "--strict").exits(t, problem.ExitFailed).stdout, "is provisional")
	capbench(t, "report", "--record", dir).exits(t, 0)
	capbench(t, "report", "--record", dir, "--strict").exits(t, problem.ExitFailed)
	text := capbench(t, "run", sound, "--record", dir, "--strict", "--triples", "6").exits(t, 0).stdout
	testkit.WantText(t, text, "faster: captured ran at 2.000× the speed of default", "the engine's own word", "(96 tokens an arm)")
	testkit.WantText(t, capbench(t, "compare", sound, "--battery=false", "--strict").exits(t, problem.ExitFailed).stdout, "logits gate is unchecked")
}

func TestAGateDoesNotPassOnChangedTextOrOnAnOlderCampaign(t *testing.T) {
	dir := t.TempDir()
	run := func(code int, tokens string, flags ...string) output {
		t.Helper()
		file := writeCampaign(t, "c.yaml", "{command: ENGINE, max_tokens: 8, repeat: 2, triples: 2, arms: [{name: a, env: {TOKENS: "+tokens+"}}]}")
		return capbench(t, append([]string{"run", file, "--record", dir}, flags...)...).exits(t, code)
	}
	run(0, "9")
	testkit.WantText(t, run(0, "9", "--against", "last").stdout, "Tokens: proven: a said the same as in campaign")
	testkit.WantText(t, run(problem.ExitFailed, "8", "--against", "last", "--max-regression", "2%").stdout, "prompt 0 differs from step 0")
	capbench(t, "report", "--record", dir, "--against", "last").exits(t, problem.ExitFailed)

	path := filepath.Join(dir, records.FileName)
	record := string(testkit.Read(t, path))
	firstLines := regexp.MustCompile(`.*"kind":"campaign".*\n`).FindAllString(record, -1)
	testkit.Write(t, path, strings.Replace(record, firstLines[2], "", 1))
	testkit.WantText(t, capbench(t, "report", "--record", dir, "--against", "last").exits(t, problem.ExitFailed).stderr, "damaged or gone")
}
