package main

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
)

// One leg of each server is enough, since the arms differ only on a GPU. The answers are those of transformers' greedy
// generate. The first repeats a word, which a penalty would steer away from.
const (
	oneRealLeg = `{device: cpu, arms: [captured], triples: 1, repeat: 1, warmup: 0, max_tokens: 4, witness: false,
  prompts: [The capital of France is, {messages: [{role: system, content: Be brief.}, {role: user, content: Name a colour.}]}], %s}`
	greedyAnswers = `" Paris. Paris is" "A colour is a"`
)

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		testkit.Missing(t, "needs %s on PATH", name)
	}
}

func wantGreedyAnswers(t *testing.T, keys string) {
	t.Helper()
	dir := t.TempDir()
	o := capbench(t, "run", writeCampaign(t, "c.yaml", fmt.Sprintf(oneRealLeg, keys)), "--record", dir).exits(t, 0)
	testkit.WantText(t, o.stdout, `arm "captured" cannot do what its name says`)
	said := onlyCampaign(t, dir).Legs[0].Generations
	if got := fmt.Sprintf("%q %q", *said[0].Text, *said[1].Text); got != greedyAnswers || said[0].TokenCount != 4 {
		t.Errorf("got %s in %d tokens, want %s", got, said[0].TokenCount, greedyAnswers)
	}
}

func TestARealTransformersServer(t *testing.T) {
	t.Parallel()
	model := testkit.SmolLM2(t)
	needProgram(t, "transformers")
	// Left to itself its cache takes most of the free memory. Asking for its version would import it a second time.
	wantGreedyAnswers(t, fmt.Sprintf(`preset: transformers-serve, model: %q, env: {OMP_NUM_THREADS: 1}, version_command: [echo],
  args: [--dtype, float32, --cb-num-blocks, 4, --cb-max-batch-tokens, 64]`, model.Dir))
}

// importIntoOllama gives it a store of the test's own, with SmolLM2 under the name smol.
func importIntoOllama(t *testing.T) {
	needProgram(t, "ollama")
	modelfile := testkit.Write(t, filepath.Join(t.TempDir(), "Modelfile"), "FROM "+smolLM2AsGGUF(t)+"\nPARAMETER repeat_penalty 1.5\n")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	testkit.Must(t, listener.Close())
	t.Setenv("OLLAMA_HOST", listener.Addr().String())
	t.Setenv("OLLAMA_NO_CLOUD", "1")
	t.Setenv("OLLAMA_MODELS", t.TempDir())
	t.Setenv("HOME", t.TempDir()) // it makes a key there

	server := exec.Command("ollama", "serve")
	testkit.Must(t, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	for deadline := time.Now().Add(time.Minute); exec.Command("ollama", "list").Run() != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	if said, err := exec.Command("ollama", "create", "smol", "--file", modelfile).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
}

func TestARealOllama(t *testing.T) {
	importIntoOllama(t)
	// One thread, since two that spin for each other crawl on a busy machine.
	wantGreedyAnswers(t, "preset: ollama, model: smol, server: {request: {options: {num_thread: 1, num_ctx: 256}}}")
}
