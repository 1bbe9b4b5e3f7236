package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/capbench/capbench/hip"
	"github.com/capbench/capbench/internal/engine/gpu/rocm"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// fewTokens is the least that has whole steps to count.
var fewTokens = []string{"compare", "--battery=false", "--prompt-ids", "1", "--max-tokens", "4"}

func TestSimulatorTheWitnessCountsAKnownTTMetalProgram(t *testing.T) {
	needTTSim(t)
	// tt-metal leaves its logs in the working folder.
	file := writeCampaign(t, "c.yaml", fmt.Sprintf(`{device: tenstorrent, dir: %q, command: [%q, %q], max_tokens: 8, repeat: 2, triples: 1,
arms: [{name: eager, host_free: required}, {name: captured, host_free: required, replays: required}]}`,
		t.TempDir(), cmp.Or(os.Getenv("CAPBENCH_PYTHON"), "python3"), testkit.Data(t, "witness", "known_ttnn.py")))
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
	checkWitnessAgreesWithBuiltIn(t, append(fewTokens, "--device", "tenstorrent")...)
}

// needEmulator returns the target that AMD's emulator plays.
func needEmulator(t *testing.T) (target string) {
	t.Helper()
	device, err := hip.Open(0)
	if err != nil || !device.Info().Simulated {
		t.Skip("needs AMD's emulator: see docs/development.md")
	}
	return regexp.MustCompile(`gfx\w+`).FindString(device.Info().Model)
}

func TestSimulatorTheWitnessCountsAKnownHIPEngine(t *testing.T) {
	target := needEmulator(t)
	installed, err := rocm.Find()
	testkit.Must(t, err)
	compiler, err := installed.Compiler(target)
	testkit.Must(t, err)
	code, err := compiler.Cached(`extern "C" { __global__ void layer() {} __global__ void sample() {} __global__ void prompt() {} }`)
	testkit.Must(t, err)
	path := testkit.Write(t, filepath.Join(t.TempDir(), "kernels"), code)
	engine := compileC(t, "known.c", "known", fmt.Sprintf("-DHIP_CODE_OBJECT=%q", path), installed.Runtime, "-Wl,--allow-shlib-undefined,-rpath,"+filepath.Dir(installed.Runtime))
	checkKnownEngine(t, engine, "device: hip", 0)
}

func TestSimulatorTheWitnessAgreesWithTheBuiltInCountsOnHIP(t *testing.T) {
	needEmulator(t)
	checkWitnessAgreesWithBuiltIn(t, append(fewTokens, "--device", "hip")...)
}
