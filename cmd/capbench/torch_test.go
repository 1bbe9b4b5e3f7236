package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// torchCampaign runs a function of testdata/torch_models.py, with the first Python that has torch.
func torchCampaign(t *testing.T, function, keys string) string {
	t.Helper()
	pythons := []string{"python3"}
	if path, err := exec.LookPath("transformers"); err == nil {
		pythons = append(pythons, filepath.Join(filepath.Dir(path), "python3"))
	}
	for _, python := range pythons {
		if exec.Command(python, "-c", "import importlib.metadata as m; m.version('torch')").Run() == nil {
			return writeCampaign(t, "c.yaml", fmt.Sprintf("preset: torch\nprogram: %q\nmodel: testdata/torch_models.py:%s\nenv: {OMP_NUM_THREADS: 1}\n%s", python, function, keys))
		}
	}
	testkit.Missing(t, "needs torch for python3")
	return ""
}

func wantPlantedFaultsCaught(t *testing.T, device string) string {
	t.Helper()
	rule := records.ReplaysRequired
	if device == "cpu" {
		rule = records.ReplaysAny
	}
	file := torchCampaign(t, "planted", fmt.Sprintf(`arms:
  - {name: sound, loop: eager, env: {FAULT: none}, replays: %s}
  - {name: stale, loop: eager, env: {FAULT: stale}, replays: %[1]s}
  - {name: aliased, loop: eager, env: {FAULT: aliased}, replays: %[1]s}`, rule))
	said := capbench(t, "compare", file, "--device", device, "--battery=false", "--record", t.TempDir()).exits(t, problem.ExitFailed).stdout
	testkit.WantText(t, said, "stale differs from sound in call 1", "a stale input", "aliased differs from sound in call 0", "an aliased output")
	return said
}

func TestTheTorchPresetCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	wantPlantedFaultsCaught(t, "cpu")
}

func TestGPUTheTorchPresetCatchesPlantedFaults(t *testing.T) {
	needCUDA(t)
	testkit.WantText(t, wantPlantedFaultsCaught(t, "cuda"), "Replay:  proven")
}

func TestTheTorchPresetVariesIdsAndMasks(t *testing.T) {
	t.Parallel()
	record := t.TempDir()
	capbench(t, "compare", torchCampaign(t, "encoder", "arms: [eager]"), "--device", "cpu", "--battery=false", "--record", record).exits(t, 0)
	if files := onlyCampaign(t, record).Campaign.Arms[0].Files; files["testdata/torch_models.py"] == "" {
		t.Errorf("the model's file is not among %v", files)
	}
	digests := map[string]bool{}
	for _, g := range onlyCampaign(t, record).Legs[0].Generations {
		for _, output := range g.Calls.Outputs {
			digests[output.Digest] = true
		}
	}
	if len(digests) != 8 {
		t.Errorf("8 inputs, each twice, gave %d different outputs", len(digests))
	}
}

func TestGPUTheTorchPresetRunsAConvolutionalNetworkAndAnEncoder(t *testing.T) {
	needCUDA(t)
	for _, function := range []string{"convolutional", "encoder"} {
		t.Run(function, func(t *testing.T) {
			t.Parallel()
			o := capbench(t, "compare", torchCampaign(t, function, "battery: false"), "--record", t.TempDir(), "--json").exits(t, 0)
			if ran := decode[reports.Summary](t, o); ran.Answers.Replay != records.AnswerProven || ran.Answers.Tokens != records.AnswerProven {
				t.Errorf("got %+v from %+v", ran.Answers, ran.Checks)
			}
		})
	}
}
