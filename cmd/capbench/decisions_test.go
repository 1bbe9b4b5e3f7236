package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

const twoTickets = "\uFEFF" + `{"state": "I was charged twice.", "questions": {"team": {"type": "choice", "criteria": {"billing": null, "post": null}}}}` + "\r\n\r\n" +
	`{"questions": {"angry": {"type": "noul", "instructions": "Is it angry?"}}, "state": "Where is my parcel?"}` + "\r\n"

func decidersCampaign(t *testing.T, baseline, arm *mockDecider, keys string) string {
	t.Helper()
	return writeCampaign(t, "c.yaml", fmt.Sprintf("server: systemone\ntriples: 1\nrepeat: 2\n%s\narms: [{name: base, server: {url: %q}}, {name: new, server: {url: %q}}]",
		keys, baseline.start(t), arm.start(t)))
}

func TestMadeUpRequestsFillEveryBucketOfAServer(t *testing.T) {
	t.Parallel()
	record, rounding := t.TempDir(), &mockDecider{decimals: 4}
	ran := decode[reports.Summary](t, capbench(t, "run", decidersCampaign(t, &mockDecider{}, rounding, ""), "--record", record, "--json").exits(t, 0))
	if ran.Answers.Tokens != records.AnswerProven || ran.Unit != "input tok/s" || ran.Arms[1].TokensPerSecond != nil || ran.Arms[1].Rate == nil {
		t.Errorf("got %+v, in %s, from %+v", ran.Answers, ran.Unit, ran.Checks)
	}
	for i, upTo := range []int{1024, 4096, 10240, 16384} {
		if b := ran.Comparisons[0].Buckets[i]; b.UpTo != upTo || b.Steps < 6 || *b.MaxKL > 1e-12 || ran.Arms[1].Requests[i].UpTo != upTo {
			t.Errorf("bucket %d is %+v", upTo, b)
		}
	}
	if wait := ran.Arms[1].LongestWaitSeconds; wait == nil || *wait < 0.005 || rounding.arrivals.Load() != 3 || !rounding.abandoned.Load() {
		t.Errorf("the longest wait is %v, with %d requests of 16,384 tokens", wait, rounding.arrivals.Load())
	}
	wantVerified(t, record)
	for _, format := range []string{"md", "html"} {
		testkit.WantText(t, capbench(t, "report", "--record", record, "--format", format).exits(t, 0).stdout, "requests up to", "same top choice", "longest wait")
	}
}

func TestAFaultOfADecidingServerIsNamed(t *testing.T) {
	t.Parallel()
	for fault, c := range map[string]struct {
		code  int
		keys  string
		words []string
	}{
		"drifts-when-long": {problem.ExitFailed, "battery: false", []string{"divergent: requests up to 16384 tokens: mean KL"}},
		"flips":            {problem.ExitFailed, "battery: false", []string{"up to 4096 tokens", "differ on the top choice of 6 questions", `base "true" 0.`, `new "false" 0.`}},
		"crosstalk":        {problem.ExitFailed, "", []string{"in new, nondeterministic: a short request beside two long requests"}},
		"leftovers":        {problem.ExitFailed, "", []string{"a short request after a client has left"}},
		"no-usage":         {0, "battery: false", []string{"Speed: not judged", "give usage.input_tokens"}},
		"short-context":    {problem.ExitIncomplete, "", []string{"422", "the state is over 2000 tokens"}},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			o := capbench(t, "run", decidersCampaign(t, &mockDecider{}, &mockDecider{fault: fault}, c.keys), "--record", t.TempDir()).exits(t, c.code)
			testkit.WantText(t, strings.Join(strings.Fields(o.stdout), " "), c.words...)
		})
	}
}

func TestTopChoicesMayDifferOnlyAtANearTieThatIsAllowed(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]int{"": problem.ExitFailed, "match: near-tie": 0, "match: near-tie\nnear_tie: 0.0001": problem.ExitFailed} {
		file := decidersCampaign(t, &mockDecider{fault: "barely-first"}, &mockDecider{fault: "barely-last"}, "battery: false\nlongest_prompt: 1024\n"+keys)
		testkit.WantText(t, capbench(t, "run", file, "--record", t.TempDir()).exits(t, want).stdout, "differ on the top choice")
	}
}

func TestAWrongDecisionIsShrunk(t *testing.T) {
	t.Parallel()
	file := decidersCampaign(t, &mockDecider{}, &mockDecider{fault: "flips"}, "battery: false")
	ran := decode[reports.Summary](t, capbench(t, "compare", file, "--record", t.TempDir(), "--json").exits(t, problem.ExitFailed))
	testkit.WantText(t, ran.Shrunk, "new is wrong only when a prompt reaches 1025 tokens (one request)")
	capbench(t, "compare", ran.Reproducer, "--record", t.TempDir()).exits(t, problem.ExitFailed)
}

func TestADecidingServerIsHeldToItsCountOfReplays(t *testing.T) {
	t.Parallel()
	for graphsUpTo, want := range map[int]records.Answer{16384: records.AnswerProven, 4096: records.AnswerUnchecked, 0: records.AnswerFailed} {
		file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{server: {api: systemone, replay_metric: replays_total}, triples: 1, repeat: 2,
  arms: [{name: default, server: {url: %q}}, {name: captured, server: {url: %q}}]}`, new(mockDecider).start(t), (&mockDecider{graphsUpTo: graphsUpTo}).start(t)))
		if ran := decode[reports.Summary](t, capbench(t, "run", file, "--record", t.TempDir(), "--json")); ran.Answers.Replay != want {
			t.Errorf("with graphs up to %d tokens, replay is %s: %+v", graphsUpTo, ran.Answers.Replay, ran.Checks)
		}
	}
}

func TestAgreementThatProvesLittleIsUnchecked(t *testing.T) {
	t.Parallel()
	for words, arms := range map[string][2]*mockDecider{
		"two decimals": {{}, {decimals: 2}},
		"every request has the same probabilities": {{fault: "constant"}, {fault: "constant"}},
	} {
		o := capbench(t, "run", decidersCampaign(t, arms[0], arms[1], "battery: false"), "--record", t.TempDir()).exits(t, 0)
		testkit.WantText(t, o.stdout, "Answers: unchecked", words)
	}
}

func TestAServerWithAShortContextAnswersAFileOfRequests(t *testing.T) {
	t.Parallel()
	requests := testkit.Write(t, filepath.Join(t.TempDir(), "requests.jsonl"), twoTickets)
	file := decidersCampaign(t, &mockDecider{fault: "short-context"}, &mockDecider{fault: "short-context"}, "")
	o := capbench(t, "run", file, "--prompts-file", requests, "--record", t.TempDir()).exits(t, 0)
	testkit.WantText(t, o.stdout, "Answers: proven", "2 requests × 2 repeats", "UNCHECKED battery: left out load", "the state is over 2000 tokens")

	testkit.Write(t, requests, twoTickets+`{"state": "", "questions": {"q": {"type": "rank"}}}`)
	testkit.WantText(t, capbench(t, "run", file, "--prompts-file", requests).exits(t, problem.ExitBadInput).stderr, "row 3, on line 4", "no known type")
}

func TestDecisionsAreHeldToAReferenceAndToAnEarlierCampaign(t *testing.T) {
	t.Parallel()
	record, saved := t.TempDir(), filepath.Join(t.TempDir(), "reference.json")
	both := func(fault string) string {
		return decidersCampaign(t, &mockDecider{fault: fault}, &mockDecider{fault: fault}, "battery: false")
	}
	capbench(t, "compare", both(""), "--save", saved, "--record", record).exits(t, 0)
	capbench(t, "run", both(""), "--reference", saved, "--record", record).exits(t, 0)
	testkit.WantText(t, capbench(t, "run", both("flips"), "--reference", saved, "--record", record).exits(t, problem.ExitFailed).stdout, "against the reference", "the top choice differs")
	wantVerified(t, record)

	capbench(t, "run", both(""), "--record", record).exits(t, 0)
	capbench(t, "run", both(""), "--against", "last", "--record", record).exits(t, 0)
	testkit.WantText(t, capbench(t, "run", both("drifts-when-long"), "--against", "last", "--record", record).exits(t, problem.ExitFailed).stdout, "mean KL")
}

func wantCleanClefCampaign(t *testing.T, args ...string) {
	t.Helper()
	o := capbench(t, slices.Concat([]string{"run", "--task", "decide", "--triples", "1", "--repeat", "2", "--record", t.TempDir(), "--json"}, args)...).exits(t, 0)
	ran := decode[reports.Summary](t, o)
	if ran.Answers.Replay != records.AnswerProven || ran.Answers.Tokens != records.AnswerProven || ran.Arms[2].LongestWaitSeconds == nil {
		t.Errorf("got %+v from %+v", ran.Answers, ran.Checks)
	}
}

func TestTheBuiltInArmsDecide(t *testing.T) {
	t.Parallel()
	wantCleanClefCampaign(t, "--device", "cpu", "--longest-prompt", "1100")
}

func TestGPUTheBuiltInArmsDecide(t *testing.T) {
	needCUDA(t)
	wantCleanClefCampaign(t, "--device", "cuda")
}

func TestEveryFaultOfTheDecidingEngineFailsACampaign(t *testing.T) {
	t.Parallel()
	arms := []string{"default"}
	for _, fault := range decide.Faults {
		arms = append(arms, fmt.Sprintf("{name: %s, replays: required, command: [%q, engine, --plant, %[1]s]}", fault.Name, self(t)))
	}
	file := writeCampaign(t, "c.yaml", fmt.Sprintf("{task: decide, device: cpu, model: %s, longest_prompt: 1500, battery: false, shrink: false, arms: [%s]}", decide.DefaultModel, strings.Join(arms, ", ")))
	ran := decode[reports.Summary](t, capbench(t, "compare", file, "--record", t.TempDir(), "--json").exits(t, problem.ExitFailed))
	for _, fault := range decide.Faults {
		caught := func(c records.Check) bool {
			return c.Failed() && c.Arm == fault.Name && (c.Baseline == "" || c.Baseline == "default")
		}
		if !slices.ContainsFunc(ran.Checks, caught) {
			t.Errorf("%s passed", fault.Name)
		}
	}
}

func TestTheExampleOfDecisionsVerifiesAndShowsItsBuckets(t *testing.T) {
	const record = "../../examples/clef"
	wantVerified(t, record)
	testkit.WantText(t, capbench(t, "report", "--record", record).exits(t, 0).stdout, "requests up to", "10240", "16384")
}
