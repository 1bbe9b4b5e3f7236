package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/cuda"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func needGPU(t *testing.T) {
	t.Helper()
	if _, err := cuda.Open(0); errors.Is(err, errors.ErrUnsupported) {
		t.Skipf("needs an NVIDIA GPU: %v", err)
	}
}

func TestASoundComparisonChecksEverythingAndLeavesOnlyItsDump(t *testing.T) {
	t.Chdir(t.TempDir())
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	ran := decode[ranCampaign](t, capbench(t, "compare", "--device", "cpu", "--model", "seeded:tiny-moe", "--processes", "1", "--longest-prompt", "256", "--dump", "dump", "--json").exits(t, 0))
	gates := map[records.Gate]int{}
	for _, check := range ran.Checks {
		gates[check.Gate]++
		if check.Outcome != records.Pass {
			t.Errorf("got %+v", check)
		}
	}
	if want := "map[host_free:2 logits:3 memory:3 replays:4 tokens:12]"; fmt.Sprint(gates) != want {
		t.Errorf("the checks were %v, want %s", gates, want)
	}
	if b := ran.Comparisons[1].Buckets; b[0].Steps != 64+32 || *b[0].MaxKL != 0 || b[1].MaxKL != nil {
		t.Errorf("got %+v", b)
	}

	dump, err := safetensors.Open(ran.Comparisons[1].Tensors.Files[1])
	testkit.Must(t, err)
	defer dump.Close()
	if last := dump.Tensors[len(dump.Tensors)-1]; len(dump.Tensors) != 2+2*6 || last.Name != "logits" || last.Shape[0] != 256 {
		t.Errorf("the dump has %d tensors, the last being %s", len(dump.Tensors), last.Name)
	}
	here, _ := os.ReadDir(".")
	if left, _ := os.ReadDir(temporary); len(here) != 1 || len(left) != 0 {
		t.Errorf("it left %v and %v", here, left)
	}
}

// plantedCampaign runs our own engine as an outside arm, with a fault in it.
func plantedCampaign(t *testing.T, model, fault string) string {
	return writeCampaign(t, "c.yaml", fmt.Sprintf(`{device: cpu, model: %q, battery: false, shrink: false, max_tokens: 12,
		prompts: [The capital of France is, Hi],
		arms: [default, {name: broken, command: [%q, engine, --plant, %s], replays: required}]}`, model, self(t), fault))
}

func TestADifferenceIsExplainedDownToItsTensor(t *testing.T) {
	o := capbench(t, "compare", plantedCampaign(t, "seeded:tiny", "stale-token"), "--record", t.TempDir()).exits(t, problem.ExitFailed)
	// The graph is captured with the first token in place, so step 1 is right and step 2 is not.
	testkit.WantText(t, o.stdout, "broken parts from default at step 2: divergent", `"The capital of France is"`, "logits: [",
		"Inside step 2 of broken", "embedding", "largest error", "FAILED tokens", "FAILED logits", "UNCHECKED battery: all but")
}

func TestRunCatchesAFaultThatItsTimedPromptNeverReaches(t *testing.T) {
	c := campaign.Campaign{Spec: bench.Spec{Device: "cpu", Model: "seeded:tiny", Triples: new(1), Repeat: new(2)}}
	plan, err := c.Prepare(t.Context(), records.Run, planting("past-block-edge", campaign.DefaultEnvironment(self(t))))
	testkit.Must(t, err)
	defer plan.Close()
	r, err := runInto(t.Context(), plan, t.TempDir(), "")
	testkit.Must(t, err)
	if c := r.Verdict.Comparisons[1]; r.Status() != records.Failed || c.Tokens != records.Divergent || !strings.Contains(c.Coverage, "none of them timed") {
		t.Errorf("got %s, with %+v", r.Status(), c)
	}
}

func wantExactTie(t *testing.T, device string) {
	file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{model: seeded:tiny, device: %s, battery: false, shrink: false, mean_kl: 1e-3, max_tokens: 200, prompts: [a, b, c],
		arms: [{name: default, device: cpu}, {name: captured, head: bf16, match: near-tie}]}`, device))
	c := decode[ranCampaign](t, capbench(t, "compare", file, "--json").exits(t, 0)).Comparisons[0]
	if c.Difference == nil || c.Difference.Verdict != records.ExactTie || *c.Buckets[0].Agreement == 1 {
		t.Fatalf("got %+v", c)
	}
	rounded := c.Difference.Sides[1].Best
	if rounded[0].Logit != rounded[1].Logit || rounded[0].Token > rounded[1].Token || *rounded[0].Unrounded >= *rounded[1].Unrounded {
		t.Errorf("want the lower id of two logits that only rounding makes equal, got %+v", rounded)
	}
	strict := writeCampaign(t, "c.yaml", strings.Replace(string(testkit.Read(t, file)), "near-tie", "identical", 1))
	testkit.WantText(t, capbench(t, "compare", strict, "--record", t.TempDir()).exits(t, problem.ExitFailed).stdout, "exact-tie", "before rounding")
}

func TestABF16HeadMakesAnExactTie(t *testing.T) { wantExactTie(t, "cpu") }

func TestGPUAgainstTheCPU(t *testing.T) {
	needGPU(t)
	wantExactTie(t, "cuda")
}

func TestWhatAnEngineCannotShowReadsAsUnchecked(t *testing.T) {
	file := writeCampaign(t, "c.yaml", "processes: 2\narms: [{name: a, command: ENGINE}, {name: b, command: ENGINE}]")
	var unchecked []records.Gate
	for _, check := range decode[ranCampaign](t, capbench(t, "compare", file, "--json").exits(t, 0)).Checks {
		if check.Gate != records.GateTokens && check.Outcome == records.Pass {
			t.Errorf("got %+v", check)
		}
		if check.Outcome == records.Unchecked {
			unchecked = append(unchecked, check.Gate)
		}
	}
	for _, gate := range []records.Gate{records.GateLogits, records.GateMemory, records.GateReplays} {
		if !slices.Contains(unchecked, gate) {
			t.Errorf("%s is not among the unchecked gates, %v", gate, unchecked)
		}
	}
}

func wantControlsCaught(t *testing.T, device string) {
	want := map[string]string{
		"frozen-position": "layers.0.attention", "stale-token": "embedding", "leftover-state": "tokens: nondeterministic",
		"wrong-cold-step": "at step 1 ", "past-block-edge": "of edges", "bad-process": "tokens:", "silent-fallback": "replays:",
		"leak": "memory:", "nan-logits": "tokens: degenerate", "fault-after-tie": "behind the exact-tie", "hidden-wait": "host_free:",
		"warm-up-state": "tokens:", "uncleared-state": "tokens:", "padding-writes": "of joins", "wrong-bucket": "of joins", "uncleared-slot": "of joins",
		"decide-frozen-position": "up to 4096 tokens: mean KL", "decide-stale-piece": "mean KL", "decide-stale-schema": "mean KL",
		"decide-unmasked-padding": "mean KL", "decide-uncleared-state": "mean KL", "decide-warm-up-state": "mean KL", "decide-silent-fallback": "replays:",
	}
	controls := decode[[]struct {
		Control string `json:"control"`
		Caught  bool   `json:"caught"`
		By      string `json:"by"`
	}](t, capbench(t, "controls", "--device", device, "--json").exits(t, 0))
	for _, c := range controls {
		if !c.Caught || want[c.Control] == "" || !strings.Contains(c.By, want[c.Control]) {
			t.Errorf("got %+v, want it caught by %q", c, want[c.Control])
		}
	}
	if len(controls) != len(want) {
		t.Errorf("%d controls ran, want %d", len(controls), len(want))
	}
}

func TestEveryControlIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the controls")
	}
	wantControlsCaught(t, "cpu")
}

func TestGPUControls(t *testing.T) {
	needGPU(t)
	wantControlsCaught(t, "cuda")
}

func TestAFailedComparisonKeepsItsLogs(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	o := capbench(t, "compare", plantedCampaign(t, "seeded:tiny", "silent-fallback"), "--json").exits(t, problem.ExitFailed)
	if logs, _ := filepath.Glob(filepath.Join(decode[struct{ Record string }](t, o).Record, "logs", "*", "*.log")); len(logs) == 0 {
		t.Errorf("no logs were kept:\n%s", o.stdout)
	}
}
