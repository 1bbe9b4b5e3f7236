package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func smolLM2AsGGUF(t *testing.T) string {
	t.Helper()
	model := testkit.SmolLM2(t)
	if _, err := exec.LookPath("llama-server"); err != nil {
		testkit.Missing(t, "needs llama.cpp's llama-server on PATH")
	}
	if exec.Command("python3", "-c", "import gguf").Run() != nil {
		testkit.Missing(t, "needs the gguf package for python3")
	}
	gguf := filepath.Join(t.TempDir(), "smollm2.gguf")
	if said, err := exec.Command("python3", testkit.Data(t, "..", "tools", "llama_to_gguf.py"), model.Dir, gguf).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return gguf
}

// conda-forge's build takes a third of a second for each token, of a prompt too, so these ask for few.
func TestARealLlamaServer(t *testing.T) {
	t.Parallel()
	gguf := smolLM2AsGGUF(t)
	// One thread, since two that spin for each other crawl on a busy machine.
	shared := fmt.Sprintf("preset: llama.cpp, model: %q, args: [--threads, 1, --ctx-size, 512, --no-warmup], witness: false", gguf)

	t.Run("runs a campaign", func(t *testing.T) {
		dir, file := t.TempDir(), writeCampaign(t, "c.yaml", "{max_tokens: 3, repeat: 1, warmup: 0, triples: 1, "+shared+"}")
		ran := decode[judged](t, capbench(t, "run", file, "--record", dir, "--json").exits(t, 0))
		g := onlyCampaign(t, dir).Legs[0].Generations[0]
		if ran.Comparisons[0].Tokens != records.Identical || !strings.HasPrefix(ran.Arms[0].Text, " Paris") || len(g.Tokens) != 3 || !g.Stream.ServerTimed {
			t.Errorf("got %+v from %+v", ran, g)
		}
		testkit.WantText(t, capbench(t, "record", "show", "--record", dir).stdout, "replay unverified", "first token")
	})

	t.Run("is not started without its model", func(t *testing.T) {
		o := capbench(t, "run", "--preset", "llama.cpp", "--model", gguf+".typo", "--record", t.TempDir()).exits(t, problem.ExitBadInput)
		testkit.WantText(t, o.stderr, "there is no file "+gguf+".typo")
	})

	t.Run("says what the CPU backend says", func(t *testing.T) {
		// The emoji's bytes are tokens that end inside a character, which llama-server leaves out of its stream.
		file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{device: cpu, model: %s, max_tokens: 4, prompts: ["😀😀😀"],
  arms: [{name: default, env: {GOMAXPROCS: 1}}, {name: llama.cpp, loop: default, match: near-tie, %s}]}`, testkit.SmolLM2ID, shared))
		dir := t.TempDir()
		ran := decode[judged](t, capbench(t, "compare", file, "--battery=false", "--record", dir, "--json").exits(t, 0))
		if c := ran.Comparisons[0]; c.Tokens != records.Identical || strings.Contains(c.Coverage, "text") {
			t.Errorf("got %+v", c)
		}
	})
}

func TestQuantisedSmolLM2AgreesWithLlamaCpp(t *testing.T) { quantisedAgrees(t, "cpu") }

func TestGPUOnQuantisedSmolLM2AgreesWithLlamaCpp(t *testing.T) {
	needGPU(t)
	quantisedAgrees(t, "cuda")
}

// quantisedAgrees gives both engines the same file, which llama.cpp has quantised. It rounds each product's inputs to
// 8 bits, so the limits of KL are wider than usual.
func quantisedAgrees(t *testing.T, device string) {
	whole := smolLM2AsGGUF(t)
	for _, kind := range []string{"Q8_0", "Q4_K_M"} {
		path := filepath.Join(t.TempDir(), kind+".gguf")
		if said, err := exec.Command("llama-quantize", whole, path, kind, "2").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{device: %s, model: %q, max_tokens: 5, mean_kl: 0.03, max_kl: 0.25, shrink: false, prompts: [The capital of France is],
  arms: [captured, {name: llama.cpp, loop: default, match: near-tie, preset: llama.cpp, args: [--threads, 1, --ctx-size, 512, --no-warmup], witness: false}]}`, device, path))
		ran := decode[judged](t, capbench(t, "compare", file, "--battery=false", "--record", t.TempDir(), "--json").exits(t, 0))
		if !strings.HasPrefix(ran.Arms[0].Text, " Paris") {
			t.Errorf("%s: got %+v", kind, ran)
		}
	}
}
