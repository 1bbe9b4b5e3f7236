package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// gatedCampaign is the part of the JSON of run that a gate adds.
type gatedCampaign struct {
	Verdict string `json:"verdict"`
	Gate    struct {
		Outcome string `json:"outcome"`
		Against string `json:"against"`
		Paired  bool   `json:"paired"`
	} `json:"gate"`
}

func TestGateHoldsTheLastArmToTheFirst(t *testing.T) {
	dir := t.TempDir()
	run := func(code int, speed string, flags ...string) output {
		t.Helper()
		return capbench(t, append([]string{"run", twoBuilds(t, "SPEED: "+speed+"e6"), "--record", dir}, flags...)...).exits(t, code)
	}
	testkit.WantText(t, run(0, "200", "--min-speedup", "2").stdout, "gate passed", "PASSED min-speedup")
	c := decode[gatedCampaign](t, run(problem.ExitFailed, "97", "--max-regression", "2%", "--json"))
	if c.Verdict != "clean" || c.Gate.Outcome != "failed" || !c.Gate.Paired {
		t.Errorf("ran %+v", c)
	}

	for flags, code := range map[string]int{
		"--max-regression 3%": 0, "--max-regression 0.04": 0, "--max-regression 0": 1, "--min-speedup 0.97x": 0, "--min-speedup 0.971": 1,
		"--max-regression 2": 2, "--max-regression -1%": 2, "--max-regression NaN": 2, "--min-speedup 5%": 2, "--min-speedup 0": 2, "--min-speedup inf": 2,
	} {
		o := capbench(t, append([]string{"report", "--record", dir}, strings.Fields(flags)...)...).exits(t, code)
		if code != 0 {
			testkit.WantText(t, o.stderr, strings.Fields(flags)[0][2:])
		}
	}

	inFile := twoBuilds(t, "SPEED: 97e6")
	testkit.Write(t, inFile, string(testkit.Read(t, inFile))+"max_regression: 2%\n")
	capbench(t, "run", inFile, "--record", dir).exits(t, problem.ExitFailed)

	testkit.WantText(t, run(problem.ExitBadInput, "200", "--min-speedup", "2", "--triples", "1").stderr, "at least 2 triples")
	if got := len(listCampaigns(t, dir)); got != 3 {
		t.Errorf("%d campaigns ran, want 3: one that could never pass must not", got)
	}
}

func TestGateAgainstAnEarlierCampaign(t *testing.T) {
	dir := t.TempDir()
	run := func(code int, speed string, flags ...string) output {
		t.Helper()
		return capbench(t, append([]string{"run", twoBuilds(t, "SPEED: "+speed+"e6"), "--record", dir, "--max-regression", "2%"}, flags...)...).exits(t, code)
	}
	testkit.WantText(t, run(problem.ExitBadInput, "200", "--against", "last").stderr, "no earlier campaign")

	baseline := recordBuilds(t, dir, "SPEED: 200e6")
	unfit := map[string]string{
		"it is failed":    recordBuilds(t, dir, "SPEED: 50e6, TOKENS: 9"),
		"its model is":    recordBuilds(t, dir, "SPEED: 50e6", "--model", "another"),
		"max_tokens 5":    recordBuilds(t, dir, "SPEED: 50e6", "--max-tokens", "5"),
		"it is withdrawn": recordBuilds(t, dir, "SPEED: 50e6"),
	}
	capbench(t, "record", "supersede", "last", "--why", "wrong", "--record", dir).exits(t, 0)
	for says, id := range unfit {
		testkit.WantText(t, run(problem.ExitBadInput, "200", "--against", id).stderr, id, says)
	}

	// It is still faster than the other arm, but slower than it was.
	if c := decode[gatedCampaign](t, run(problem.ExitFailed, "150", "--against", "last", "--json")); c.Gate.Against != baseline || c.Gate.Paired {
		t.Errorf("ran %+v, want it set against %s", c, baseline)
	}
	report := capbench(t, "report", "--record", dir, "--against", "last", "--format", "md").exits(t, 0).stdout
	testkit.WantText(t, report, "is not paired", "| new | "+baseline+" | 0.750 |", "| old | "+baseline+" | 1.000 |")
	testkit.WantText(t, capbench(t, "report", baseline, "--record", dir, "--against", "last").exits(t, problem.ExitBadInput).stderr, "no earlier campaign")
	testkit.WantText(t, capbench(t, "report", baseline, "--record", dir, "--against", baseline).exits(t, problem.ExitBadInput).stderr, "itself")
}

// TestExampleWorkflow runs the example's capbench commands as they stand, on two builds of the scripted engine.
func TestExampleWorkflow(t *testing.T) {
	workflow, campaign := string(testkit.Read(t, "../../examples/workflow.yml")), string(testkit.Read(t, "../../examples/workflow-campaign.yaml"))
	repo, commits := engineRepo(t, "SPEED=100e4", "SPEED=97e4")
	repo.Git(t, "update-ref", "refs/capbench/base", commits[0])
	testkit.Write(t, ".github/capbench.yaml", strings.NewReplacer("device: cuda\n", "", "make, engine", "sh, build.sh").Replace(campaign))
	var codes []int
	for _, command := range regexp.MustCompile(`(?m)^ +capbench ([^>\n]+)`).FindAllStringSubmatch(workflow, -1) {
		codes = append(codes, capbench(t, strings.Fields(command[1])...).code)
	}
	if want := []int{1, 1, 0, 0, 0}; !slices.Equal(codes, want) {
		t.Fatalf("a change that is 3%% slower gave the exit codes %v, want %v", codes, want)
	}
	testkit.WantText(t, string(testkit.Read(t, "speed.svg")), "change ran at 0.970× the speed of base")
	testkit.WantText(t, string(testkit.Read(t, "index.html")), "change ran at 0.970× the speed of base")
}
