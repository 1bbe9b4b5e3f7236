package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

func hasCUDA() bool {
	_, err := os.Stat("/dev/nvidiactl")
	return err == nil
}

func needCUDA(t *testing.T) {
	t.Helper()
	if !hasCUDA() {
		t.Skip("needs an NVIDIA GPU")
	}
	t.Parallel()
}

// transformersCampaign returns a campaign file for a small exported checkpoint.
func transformersCampaign(t *testing.T, arms string) string {
	t.Helper()
	needCUDA(t)
	if err := exec.Command("python3", "-c", "import importlib.metadata as m; m.version('transformers')").Run(); err != nil {
		t.Skip("needs transformers for python3")
	}
	model := filepath.Join(t.TempDir(), "model")
	capbench(t, "export", "--model", "seeded:tiny", model).exits(t, 0)
	return writeCampaign(t, "c.yaml", fmt.Sprintf("preset: transformers\nmodel: %q\nprompts: [[5, 9, 100, 7]]\ntriples: 1\narms: %s", model, arms))
}

func TestGPUTransformersReplaysItsGraphs(t *testing.T) {
	o := capbench(t, "run", transformersCampaign(t, "[captured]"), "--witness", "--record", t.TempDir(), "--json")
	const warmSteps = 3 * 63
	if l := decode[judged](t, o.exits(t, 0)).Arms[0].Launches; l == nil || l.Graphs != warmSteps || *l.Claimed != warmSteps {
		t.Errorf("the witness counted %+v\n%s", l, o.stdout)
	}
}

// boaster runs the preset's script eagerly, and then claims a replay for every step.
const boaster = `import json, os, subprocess, sys
subprocess.run([sys.executable, sys.argv[1], sys.argv[2].replace("captured", "eager")], check=True)
if path := os.environ.get("CAPBENCH_RESULTS"):
    results = [json.loads(line) for line in open(path)]
    with open(path, "w") as file:
        for result in results:
            print(json.dumps(result | {"replays": len(result["tokens"]) - 1}), file=file)
`

func TestGPUAnArmThatClaimsCaptureAndRunsEagerlyIsCaught(t *testing.T) {
	script := testkit.Write(t, filepath.Join(t.TempDir(), "boaster.py"), boaster)
	file := transformersCampaign(t, fmt.Sprintf("[{name: captured, program: [python3, %q]}]", script))
	o := capbench(t, "run", file, "--witness", "--record", t.TempDir()).exits(t, problem.ExitFailed)
	testkit.WantText(t, o.stdout, "the witness counted 0 graph launches in 189 warm steps, where the engine claims 189 replays")
	t.Log(o.stdout)
}
