package main

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"github.com/capbench/capbench/hip"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestSimulatorTheWitnessCountsAKnownTTMetalProgram(t *testing.T) {
	needTTSim(t)
	file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{device: tenstorrent, command: [%q, %q], max_tokens: 8, repeat: 2, triples: 1,
arms: [{name: eager, host_free: required}, {name: captured, host_free: required, replays: required}]}`,
		cmp.Or(os.Getenv("CAPBENCH_PYTHON"), "python3"), testkit.Data(t, "witness", "known_ttnn.py")))
	verdict := decode[records.Verdict](t, capbench(t, "run", file, "--record", t.TempDir(), "--json").exits(t, problem.ExitFailed))
	wantCounts(t, "eager", verdict.Arms[0].PerToken, stepCounts(0, 2, 1, 1, 2048, 1, 2048))
	wantCounts(t, "captured", verdict.Arms[1].PerToken, stepCounts(1, 0, 0, 0, 0, 0, 0))
	if hostFreeOutcome(verdict.Checks, "eager") != records.Fail || hostFreeOutcome(verdict.Checks, "captured") != records.Pass {
		t.Errorf("the checks are %+v", verdict.Checks)
	}
	if cost := verdict.Arms[1].Capture; cost == nil || cost.Graphs != 1 {
		t.Errorf("capture is %+v, want one trace", cost)
	}
}

func TestSimulatorTheWitnessAgreesWithTheBuiltInCountsOnTenstorrent(t *testing.T) {
	needTTSim(t)
	checkWitnessAgreesWithBuiltIn(t, "--device", "tenstorrent", "--prompt-ids", "1", "--max-tokens", "4", "--repeat", "2")
}

func TestSimulatorTheWitnessAgreesWithTheBuiltInCountsOnHIP(t *testing.T) {
	if device, err := hip.Open(0); err != nil || !device.Info().Simulated {
		t.Skip("needs AMD's emulator: see docs/hip.md")
	}
	checkWitnessAgreesWithBuiltIn(t, "--device", "hip", "--prompt-ids", "1", "--max-tokens", "4", "--repeat", "2")
}
