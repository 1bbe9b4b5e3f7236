package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// ranCampaign is the JSON of run and compare, spelled out so that a renamed field fails a test.
type ranCampaign struct {
	ID      string     `json:"id"`
	Verdict string     `json:"verdict"`
	Order   [][]string `json:"order"`
	Arms    []struct {
		Name    string  `json:"name"`
		TokS    float64 `json:"tok_s"`
		Replays *int    `json:"replays"`
	} `json:"arms"`
	Comparisons []struct {
		Arm        string              `json:"arm"`
		Baseline   string              `json:"baseline"`
		Ratio      float64             `json:"ratio"`
		Low        *float64            `json:"low"`
		High       *float64            `json:"high"`
		Speed      string              `json:"speed"`
		Tokens     string              `json:"tokens"`
		Difference *records.Difference `json:"difference"`
		Buckets    []records.Bucket    `json:"buckets"`
		Tensors    *records.Tensors    `json:"tensors"`
	} `json:"comparisons"`
	Checks []records.Check `json:"checks"`
}

var quickRun = []string{"run", "--device", "cpu", "--model", "seeded:tiny", "--max-tokens", "8", "--repeat", "2"}

func onlyCampaign(t *testing.T, dir string) *records.Entry {
	t.Helper()
	listed, _, err := records.List(dir)
	if err != nil || len(listed) != 1 {
		t.Fatalf("the record has %d campaigns: %v", len(listed), err)
	}
	entries, damaged, err := records.Load(dir, listed[0].ID)
	if err != nil || damaged != nil {
		t.Fatalf("reading the record: %v %v", damaged, err)
	}
	return entries[0]
}

func TestABuiltInCampaignIsCleanAndRecorded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "record")
	o := capbench(t, append(quickRun, "--prompt", "one", "--prompt-ids", "4, 5", "--record", dir, "--json")...).exits(t, 0)
	ran := decode[ranCampaign](t, o)
	testkit.WantText(t, o.stderr, "on cpu", "leg 21/21")
	if ran.Verdict != "clean" || len(ran.Order) != 6 || len(ran.Comparisons) != 3 {
		t.Fatalf("got %+v", ran)
	}
	for i, want := range []int{0, 0, 2 * 2 * 7} {
		if arm := ran.Arms[i]; arm.Name != ran.Order[0][i] || arm.TokS <= 0 || *arm.Replays != want {
			t.Errorf("arm %d is %+v, want %d replays", i, arm, want)
		}
	}
	for _, c := range ran.Comparisons {
		if c.Tokens != "identical" || *c.Low > c.Ratio || c.Ratio > *c.High {
			t.Errorf("got %+v", c)
		}
	}

	entry := onlyCampaign(t, dir)
	var timed []string
	for _, leg := range entry.Legs {
		if leg.Triple > 0 {
			timed = append(timed, leg.Arm)
		}
		testkit.WantText(t, string(testkit.Read(t, filepath.Join(dir, leg.Log))), leg.Arm+" loop")
	}
	if c := entry.Campaign; entry.ID != ran.ID || !slices.Equal(timed, slices.Concat(ran.Order...)) || !c.Model.Seeded || c.Model.Digest == "" || c.Arms[0].Digest == "" {
		t.Errorf("legs ran as %v in %+v", timed, c)
	}
	listed := decode[[]map[string]any](t, capbench(t, "record", "list", "--record", dir, "--json").exits(t, 0))
	if by, present := listed[0]["superseded_by"]; listed[0]["id"] != ran.ID || listed[0]["verdict"] != "clean" || !present || by != nil {
		t.Errorf("listed as %v", listed[0])
	}
	testkit.WantText(t, capbench(t, "record", "show", ran.ID, "--record", dir).exits(t, 0).stdout, "clean", "seeded weights", "captured ÷ default", "identical")
}

func TestARealCheckpointShowsItsText(t *testing.T) {
	testkit.SmolLM2(t)
	o := capbench(t, "compare", "--device", "cpu", "--model", testkit.SmolLM2ID, "--max-tokens", "4", "--battery=false", "--record", t.TempDir())
	testkit.WantText(t, o.exits(t, 0).stdout, "identical", "Paris")
}

func TestOutsideArmsAlternateWithTheirOwnVariables(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "journal")
	t.Setenv("JOURNAL", journal)
	t.Setenv("REPORT", "Engine_Capture")
	t.Setenv("Engine_Capture", "inherited")
	file := writeCampaign(t, "c.yaml", `
triples: 2
arms:
  - {name: ../eager, command: ENGINE, unset: [Engine_Capture], env: {SPEED: 1e6}}
  - {name: graph 図, command: ENGINE, env: {Engine_Capture: 0, SPEED: 1.5e6, REPLAYS: all}, replays: required}
`)
	ran := decode[ranCampaign](t, capbench(t, "run", file, "--record", t.TempDir(), "--json").exits(t, 0))
	if got, want := string(testkit.Read(t, journal)), "../eager false \ngraph 図 true 0\ngraph 図 true 0\n../eager false \n"; got != want {
		t.Errorf("the legs were\n%s\nwant\n%s", got, want)
	}
	if c := ran.Comparisons[0]; math.Abs(c.Ratio-1.5) > 1e-9 || c.Speed != "faster" || ran.Arms[0].Replays != nil || *ran.Arms[1].Replays != 315 {
		t.Errorf("got %+v", ran)
	}
}

func TestAFastArmThatFailsAGateFailsTheCampaign(t *testing.T) {
	for arm, word := range map[string]string{
		"env: {SPEED: 9e6, TOKENS: 0 1 7, REPLAYS: all}, replays: required": "unexplained",
		"env: {SPEED: 9e6, REPLAYS: none}, replays: required":               "0 replays",
		"env: {SPEED: 9e6}, replays: required":                              "no count",
	} {
		dir, file := t.TempDir(), writeCampaign(t, "c.yaml", "triples: 1\narms: [{name: a, command: ENGINE}, {name: b, command: ENGINE, "+arm+"}]")
		testkit.WantText(t, capbench(t, "run", file, "--record", dir).exits(t, problem.ExitFailed).stdout, ": failed", "FAILED", word)
		if status := onlyCampaign(t, dir).Status(); status != records.Failed {
			t.Errorf("recorded as %s", status)
		}
	}
}

func TestAWaiverStandsBesideTheVerdict(t *testing.T) {
	file := writeCampaign(t, "c.yaml", `
triples: 1
arms: [{name: a, command: ENGINE, env: {REPLAYS: none}, replays: required}]
waivers: [{arm: a, gate: replays, why: the counter is broken}]
`)
	testkit.WantText(t, capbench(t, "run", file, "--record", t.TempDir()).exits(t, 0).stdout, "1 waived", "the counter is broken")
}

func TestASpoiledLegEndsTheCampaignAndKeepsTheOthers(t *testing.T) {
	for misdeed, word := range map[string]string{"crash": "segmentation fault", "hang": "timeout", "silence": "no generation", "torn": "line 1"} {
		t.Run(misdeed, func(t *testing.T) {
			dir, timeout := t.TempDir(), map[bool]string{true: "3s", false: "1m"}[misdeed == "hang"]
			file := writeCampaign(t, "c.yaml", fmt.Sprintf("timeout: %s\narms: [{name: a, command: ENGINE, env: {MISDEED: %s, FROM_LEG: 3}}]", timeout, misdeed))
			o := capbench(t, "run", file, "--record", dir).exits(t, problem.ExitIncomplete)
			entry := onlyCampaign(t, dir)
			if entry.Status() != records.Incomplete || len(entry.Legs) != 3 || entry.Legs[1].Error != "" {
				t.Fatalf("recorded as %s with %d legs", entry.Status(), len(entry.Legs))
			}
			testkit.WantText(t, o.stderr, "leg 3", word, entry.Legs[2].Log)
		})
	}
}

func TestAnInterruptKeepsTheFinishedLegs(t *testing.T) {
	dir := t.TempDir()
	process := capbenchProcess(t, "run", writeCampaign(t, "c.yaml", "arms: [{name: a, command: ENGINE, env: {MISDEED: hang, FROM_LEG: 3}}]"), "--record", dir)
	progress, err := process.StderrPipe()
	testkit.Must(t, err)
	testkit.Must(t, process.Start())
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.Contains(lines.Text(), "leg 3/") {
			testkit.Must(t, process.Process.Signal(os.Interrupt))
		}
	}
	_ = process.Wait()
	if entry := onlyCampaign(t, dir); process.ProcessState.ExitCode() != problem.ExitIncomplete || entry.Verdict == nil || len(entry.Verdict.Arms[0].Legs) != 2 {
		t.Errorf("%v, with verdict %+v", process.ProcessState, entry.Verdict)
	}
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	file := writeCampaign(t, "c.toml", "max_tokens = 3\nrepeat = 3\ntriples = 3\n[[arms]]\nname = 'a'\ncommand = ENGINE\n")
	dir := t.TempDir()
	t.Setenv("CAPBENCH_REPEAT", "2")
	t.Setenv("CAPBENCH_TRIPLES", "2")
	t.Setenv("CAPBENCH_RECORD", dir)
	capbench(t, "run", file, "--triples", "1").exits(t, 0)
	c := onlyCampaign(t, dir).Campaign
	if got := []int{c.Workloads[0].MaxTokens, c.Workloads[0].Repeat, len(c.Order)}; !slices.Equal(got, []int{3, 2, 1}) {
		t.Errorf("max_tokens, repeat and triples are %v", got)
	}
}

func TestCasesRunACampaignEachAndShareOneTable(t *testing.T) {
	file := writeCampaign(t, "c.json", `{"device": "cpu", "triples": 1, "repeat": 2, "max_tokens": 4, "arms": ["default", "captured"],
		"cases": [{"model": "seeded:tiny"}, {"model": "seeded:tiny-moe", "max_tokens": 6}]}`)
	ran := decode[[]ranCampaign](t, capbench(t, "run", file, "--record", t.TempDir(), "--json").exits(t, 0))
	if len(ran) != 2 || *ran[0].Arms[1].Replays != 6 || *ran[1].Arms[1].Replays != 10 {
		t.Errorf("got %+v", ran)
	}
	_, table, _ := strings.Cut(capbench(t, "run", file, "--record", t.TempDir()).exits(t, 0).stdout, "captured tok/s")
	testkit.WantText(t, table, "seeded:tiny ", "seeded:tiny-moe ")
}

func TestSoundCampaignsRaiseNoAlarm(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the soak")
	}
	dir, campaigns := t.TempDir(), 10
	if os.Getenv("CAPBENCH_TEST_SLOW") != "" {
		campaigns = 100
	}
	for i := range campaigns {
		model := []string{"seeded:tiny", "seeded:tiny-moe"}[i%2]
		t.Setenv("GOMAXPROCS", fmt.Sprint(1+i%3))
		capbench(t, append(quickRun, "--model", model, "--triples", "1", "--prompt", fmt.Sprint("campaign ", i), "--record", dir)...).exits(t, 0)
	}
}
