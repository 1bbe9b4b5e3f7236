package bench_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

const (
	onAServer = `
command: [SELF, stand-in, "{port}"]
server: {replay_metric: replays, capture_metric: captures, memory_metric: memory}
arms: [{name: default, env: {GRAPHS: 0}, replays: forbidden}, {name: captured, env: {GRAPHS: 1}, replays: required}]
`
	byTheProtocol = `
command: [SELF, stand-in]
arms: [{name: default, env: {GRAPHS: 0}}, {name: captured, env: {GRAPHS: 1}, replays: any}]
`
)

// standInFile writes a campaign file for the stand-in. step is the time that it takes for each, if requests must meet.
func standInFile(t *testing.T, engine, fault, step, more string) string {
	t.Helper()
	self, err := os.Executable()
	testkit.Must(t, err)
	if !strings.Contains(more, "longest_prompt") {
		more += "\nlongest_prompt: 1024"
	}
	text := fmt.Sprintf("model: base\nenv: {FAULT: %q, STEP: %q}\n%s\n%s", fault, step, more, strings.Replace(engine, "SELF", self, 1))
	return testkit.Write(t, filepath.Join(t.TempDir(), "c.yaml"), []byte(text))
}

const everyWorkload = "*"

// try runs a campaign file with only the named workloads of the battery, which spares the tests the time of the rest.
func try(t *testing.T, mode records.Mode, file string, workloads ...string) *records.Entry {
	t.Helper()
	loaded, err := campaign.Load(file)
	testkit.Must(t, err)
	plan, err := bench.Prepare(t.Context(), mode, loaded[0].Spec, bench.Environment{
		LockDir: t.TempDir(), OpenDevice: func(string) (devices.Device, error) { return nil, errors.ErrUnsupported },
	})
	testkit.Must(t, err)
	defer plan.Close()
	plan.Campaign.Workloads = slices.DeleteFunc(plan.Campaign.Workloads, func(w records.Workload) bool {
		return w.Name != "prompts" && !slices.Contains(workloads, w.Name) && !slices.Contains(workloads, everyWorkload)
	})
	record, err := records.Create(t.TempDir())
	testkit.Must(t, err)
	entry, err := plan.Run(t.Context(), record)
	if entry == nil {
		t.Fatal(err)
	}
	return entry
}

func checks(v *records.Verdict, outcome records.Outcome) (text string) {
	for _, check := range v.Checks {
		if check.Outcome == outcome {
			text += fmt.Sprintf("%s, %s: %s\n", check.Gate, check.Arm, check.Detail)
		}
	}
	return text
}

func wantClean(t *testing.T, entry *records.Entry) {
	t.Helper()
	if entry.Status() != records.Clean {
		t.Fatalf("it is %s:\n%s%s", entry.Status(), checks(entry.Verdict, records.Fail), checks(entry.Verdict, records.Unchecked))
	}
}

func TestTheBatteryCatchesEachKindOfFault(t *testing.T) {
	for _, c := range []struct{ fault, step, workloads, want string }{
		{"join", "2ms", "joins", "captured is wrong in leg 2 (joins"},
		{"slot", "2ms", "joins", "with up to 8 in flight"},
		{"drain", "2ms", "joins", "exit status 134"},
		{"one-token", "2ms", "joins", "captured is wrong in leg 2 (joins"},
		{"new-shape", "1ms", "lengths batches", "captured is wrong in leg 3 (batches"},
		{"edge-in-batch", "1ms", "batches", "captured is wrong in leg 2 (batches"},
		{"length-336", "", "long", "tokens, captured: divergent"},
		{"long-context", "", "long", "tokens, captured: divergent"},
		{"memory-per-long-length", "", "long", "requests of new lengths"},
		{"shared-prefix", "2ms", "cached-batches", "captured is wrong in leg 2 (cached-batches"},
		{"frozen-in-batches", "2ms", "sampled-batches", "seeded samples in batches part, though"},
		{"first-rows-seed", "2ms", "sampled-batches", "seeded samples in batches part, though"},
		{"cannot-sample-in-graphs", "", "sampling", "the sampler broke"},
		{"prefix-hit", "", "cache", "with the prefix cache on"},
		{"frozen-draw", "", "sampling", "seeded samples part, though each arm repeats itself"},
		{"adapter", "", "", "tokens, captured: divergent"},
		{"drift", "", "", "logits, captured: prompts up to 1024 tokens: mean KL"},
		{"graphs-stop", "", "long-decode", "(long-decode) has a total of 217 replays for 528 warm steps"},
		{"recapture", "", "requests", "it keeps capturing"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			entry := try(t, records.Compare, standInFile(t, onAServer, c.fault, c.step, "shrink: false"), strings.Fields(c.workloads)...)
			testkit.WantText(t, checks(entry.Verdict, records.Fail), c.want)
		})
	}
}

func TestAFaultUnderLoadIsToldFromANearTieWithLessToGoOn(t *testing.T) {
	for _, hidden := range []string{"logits", "prompt"} {
		t.Run(hidden, func(t *testing.T) {
			t.Parallel()
			engine := strings.ReplaceAll(onAServer, "GRAPHS", "HIDES: "+hidden+", GRAPHS")
			faulty := try(t, records.Compare, standInFile(t, engine, "slot", "1ms", "shrink: false"), "joins")
			testkit.WantText(t, checks(faulty.Verdict, records.Fail), "captured is wrong")
			healthy := try(t, records.Compare, standInFile(t, engine, "near-ties", "1ms", ""), "joins")
			wantClean(t, healthy)
			testkit.WantText(t, checks(healthy.Verdict, records.Unchecked), "answers under load part")
		})
	}
}

func TestACounterThatIsRaisedAfterTheAnswerPasses(t *testing.T) {
	entry := try(t, records.Compare, standInFile(t, onAServer, "late-counter", "", "shrink: false"), "edges", "long-decode")
	wantClean(t, entry)
}

func TestMemoryForEachNewLengthIsALeakUnlessItsCacheFillsUp(t *testing.T) {
	t.Parallel()
	const more = "shrink: false\nlongest_prompt: 80"
	wantClean(t, try(t, records.Compare, standInFile(t, onAServer, "bounded-cache", "", more), "lengths"))
	entry := try(t, records.Compare, standInFile(t, onAServer, "memory-per-length", "", more), "lengths")
	testkit.WantText(t, checks(entry.Verdict, records.Fail), "requests of new lengths")
}

func TestALeakIsSeenFromOutside(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		testkit.Missing(t, "needs Linux's /proc")
	}
	entry := try(t, records.Compare, standInFile(t, strings.Replace(onAServer, ", memory_metric: memory", "", 1), "host-leak", "", "shrink: false"), "requests")
	testkit.WantText(t, checks(entry.Verdict, records.Fail), "memory, captured: leak: host memory kept growing")
}

func TestWhereReplayStopsFailsOnlyAnArmThatIsRequiredToReplay(t *testing.T) {
	var prompts []string
	for _, size := range []int{2, 4, 5, 8} {
		prompts = append(prompts, "{length: 3, wait: true}")
		prompts = append(prompts, slices.Repeat([]string{"{length: 3}"}, size-1)...)
	}
	file := standInFile(t, onAServer, "eager-above-4", "2ms", "battery: false\nshrink: false\nconcurrency: 8\nmax_tokens: 100\nprompts: ["+strings.Join(prompts, ", ")+"]")
	entry := try(t, records.Compare, file)
	testkit.WantText(t, checks(entry.Verdict, records.Fail), "replays, captured: eager above 4 in flight")

	entry.Campaign.Arms[1].Replays = records.ReplaysExpected
	again := verdict.Judge(&entry.Campaign, entry.Legs)
	testkit.WantText(t, string(again.Status)+": "+strings.Join(again.Warnings, "\n"), "clean: ", "captured is eager above 4 in flight")
}

func TestAHealthyServerPassesInOneProcessForEachArm(t *testing.T) {
	t.Parallel()
	entry := try(t, records.Run, standInFile(t, onAServer, "", "", "prove: true\ntriples: 1\nrepeat: 2"),
		"edges", "joins", "sampling", "cache", "bucket-1024")
	wantClean(t, entry)
	started := slices.DeleteFunc(slices.Clone(entry.Legs), func(leg records.Leg) bool { return leg.ProcessOf > 0 || leg.Triple > 0 })
	if unchecked := checks(entry.Verdict, records.Unchecked); len(started) != 2 || strings.Contains(unchecked, "battery") || strings.Contains(unchecked, "logits") {
		t.Errorf("the battery took %d processes, and left unchecked:\n%s", len(started), unchecked)
	}
	testkit.WantText(t, entry.Verdict.Covered, "up to 8 in flight", "sampling", "the prefix cache")
}

func TestAHealthyServerRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	workloads := []string{everyWorkload}
	seeds, err := strconv.Atoi(os.Getenv("CAPBENCH_TEST_SEEDS"))
	if err != nil {
		seeds, workloads = 1, []string{"long"}
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			t.Parallel()
			oddity := []string{"padded-shapes", "bounded-cache", "late-counter", "near-ties", ""}[seed%5]
			file := standInFile(t, onAServer, oddity, "", fmt.Sprintf("seed: %d\nprocesses: 2\nshrink: false", seed+1))
			wantClean(t, try(t, records.Compare, file, workloads...))
		})
	}
}

func TestNearTiesUnderLoadPassUnlessTheFileSaysOtherwise(t *testing.T) {
	t.Parallel()
	entry := try(t, records.Compare, standInFile(t, onAServer, "near-ties", "1ms", ""), "joins")
	wantClean(t, entry)
	if invariant := entry.Verdict.Arms[1].BatchInvariant; invariant == nil || *invariant || entry.Verdict.Comparisons[0].Tokens != records.NearTie {
		t.Errorf("got %+v", entry.Verdict)
	}
	for i := range entry.Campaign.Arms {
		entry.Campaign.Arms[i].MatchUnderLoad = "" // as with match: identical
	}
	if strict := verdict.Judge(&entry.Campaign, entry.Legs); strict.Status != records.Failed {
		t.Errorf("with match: identical it is %s", strict.Status)
	}
}

func TestWhatDoesNotFitTheBudgetIsListed(t *testing.T) {
	t.Parallel()
	entry := try(t, records.Compare, standInFile(t, onAServer, "", "5ms", "budget: 2s\nmax_tokens: 8"), "lengths", "longer-decode", "processes")
	wantClean(t, entry)
	testkit.WantText(t, checks(entry.Verdict, records.Unchecked), "left out lengths", "longer-decode", "did not fit the budget of 2s")
}

func TestTheBatteryEndsWithTheContextOfAnOutsideEnginesModel(t *testing.T) {
	t.Parallel()
	const context = 512 // of that checkpoint
	spec := bench.Spec{Model: testkit.Data(t, "checkpoints", "mistral"), Arms: []bench.Arm{{Name: "own"}}, Launch: bench.Launch{Command: []string{"sh"}}}
	plan, err := bench.Prepare(t.Context(), records.Compare, spec, bench.Environment{
		DryRun: true, OpenDevice: func(string) (devices.Device, error) { return nil, errors.ErrUnsupported },
	})
	testkit.Must(t, err)
	defer plan.Close()
	longest := 0
	for _, workload := range plan.Campaign.Workloads {
		for _, prompt := range workload.Prompts {
			longest = max(longest, prompt.Size())
		}
	}
	if longest < context-64 || longest > context-32 || plan.Campaign.Skipped != nil {
		t.Errorf("the longest prompt has %d tokens, and %v is skipped", longest, plan.Campaign.Skipped)
	}
}

func TestARefusedRequestLeavesItsWorkloadUnchecked(t *testing.T) {
	for oddity, want := range map[string]string{"no-sampling": "this server is greedy", "cannot-sample": "every arm answered with an error"} {
		entry := try(t, records.Compare, standInFile(t, onAServer, oddity, "", ""), "sampling", "edges")
		wantClean(t, entry)
		testkit.WantText(t, checks(entry.Verdict, records.Unchecked), "left out sampling", want)
	}
}

func TestAReleasedEngineIsNeitherFailedNorTimedForWhatItIgnores(t *testing.T) {
	entry := try(t, records.Compare, standInFile(t, byTheProtocol, "", "", ""), "joins", "sampling", "batches", "lengths")
	wantClean(t, entry)
	testkit.WantText(t, checks(entry.Verdict, records.Unchecked),
		"left out joins, batches: the engine did not echo concurrency or max_tokens", "did not echo temperature or seed", "left out lengths (after ")

	timed := try(t, records.Run, standInFile(t, byTheProtocol, "", "", "concurrency: 4\ntriples: 1"))
	wantClean(t, timed)
	if timed.Verdict.Arms[1].TokensPerSecond != nil {
		t.Errorf("it was timed as if it had batched: %+v", timed.Verdict.Arms[1])
	}
}

func TestAnArmThatAloneCannotTakeALongPromptFails(t *testing.T) {
	entry := try(t, records.Compare, standInFile(t, byTheProtocol, "short-context", "", ""), "lengths")
	testkit.WantText(t, checks(entry.Verdict, records.Fail), "legs, captured")
	testkit.WantText(t, entry.Verdict.Shrunk, "captured crashes only when a prompt reaches 501 tokens")
}

func TestAReproducerFailsAgainUntilTheEngineIsFixed(t *testing.T) {
	t.Parallel()
	entry := try(t, records.Compare, standInFile(t, onAServer, "length-7", "", "longest_prompt: 16"), "lengths")
	testkit.WantText(t, entry.Verdict.Shrunk, "captured is wrong only when a prompt has exactly 7 tokens (one request")

	again := try(t, records.Compare, entry.Verdict.Reproducer)
	if prompts := again.Campaign.Workloads[0].Prompts; again.Status() != records.Failed || len(prompts) != 1 || prompts[0].MaxTokens != 2 {
		t.Errorf("the reproducer is %s, with %+v", again.Status(), prompts)
	}
	fixed := strings.Replace(string(testkit.Read(t, entry.Verdict.Reproducer)), "length-7", "none", 1)
	wantClean(t, try(t, records.Compare, testkit.Write(t, filepath.Join(t.TempDir(), "fixed.yaml"), []byte(fixed))))
}

func TestAHangIsShrunkToo(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out what waits for timeouts")
	}
	t.Parallel()
	entry := try(t, records.Compare, standInFile(t, onAServer, "hang", "", "timeout: 3s\nlongest_prompt: 16"), "lengths")
	testkit.WantText(t, checks(entry.Verdict, records.Fail), "it hung")
	testkit.WantText(t, entry.Verdict.Shrunk, "captured hangs only when a prompt has exactly 9 tokens")
}
