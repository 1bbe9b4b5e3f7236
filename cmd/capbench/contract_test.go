package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/engine/check/contract"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/rocm"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

func needROCm(t *testing.T) {
	t.Helper()
	if _, err := rocm.Find(); err != nil {
		testkit.Missing(t, "needs ROCm: %v", err)
	}
}

func TestContractOnTheCPU(t *testing.T) {
	c := decode[deviceContract](t, capbench(t, "contract", "--device", "cpu", "--json").exits(t, 0))
	if !c.OK || c.Device != "cpu" || c.Skipped != 0 || len(c.Cases) == 0 || c.Kernels != nil {
		t.Errorf("got %+v", c)
	}
}

func TestContractTellsEveryOutcomeApart(t *testing.T) {
	var stdout bytes.Buffer
	c := deviceContract{
		Device: "hip:0", Model: "a card", Simulated: true, Skipped: 1,
		Cases: []contract.Result{
			{Case: "right", OK: true}, {Case: "wrong", Error: 0.5, Failure: "too far"}, {Case: "large", Skipped: true},
			{Case: "seen", Planted: true, OK: true, Failure: "a NaN"}, {Case: "unseen", Planted: true},
		},
		Kernels: []gpu.Fit{{Kernel: "gate", Threads: 256, Resources: gpu.Resources{Scratch: 16}, Failures: []string{"it spills"}}},
	}
	if err := (&app{stdout: &stdout}).printContract(c, c.OK, false); err == nil {
		t.Error("a failed contract gave no error")
	}
	testkit.WantText(t, strings.Join(strings.Fields(stdout.String()), " "),
		"right 0.0e+00 passed", "wrong 5.0e-01 FAILED (too far)", "large not run", "planted: seen caught (a NaN)", "unseen 0.0e+00 MISSED",
		"16 FAILED (it spills)", "a card: FAILED. 1 of 2 cases were right, and 1 of 2 planted", "and not run: 1.")
}

func TestContractForATargetNeedsNoCard(t *testing.T) {
	needROCm(t)
	t.Setenv("CAPBENCH_DEVICE", "cpu") // a flag beats it
	testkit.WantText(t, capbench(t, "contract", "--target", "gfx942:sramecc+:xnack-").exits(t, 0).stdout,
		"gfx942, compiled by hiprtc", "attend", "gfx942: passed; the record matches")

	c := decode[targetContract](t, capbench(t, "contract", "--target", "gfx942", "--json").exits(t, 0))
	if r := c.Targets[0]; !c.OK || r.Record != rocm.RecordMatches || len(r.Kernels) != len(rocm.KernelsOf("gfx942")) {
		t.Errorf("got %+v, want every kernel, as recorded", c)
	}
	testkit.WantText(t, capbench(t, "contract", "--target", "gfx1159").exits(t, problem.ExitRefused).stderr, `"gfx1159"`)
}

func TestContractRewritesTheRecord(t *testing.T) {
	needROCm(t)
	committed := testkit.Read(t, filepath.Join("..", "..", rocm.RecordPath))
	t.Chdir(t.TempDir())
	testkit.WantText(t, capbench(t, "contract", "--update-record").exits(t, problem.ExitBadInput).stderr, "root of capbench's source")
	testkit.Write(t, rocm.RecordPath, "out of date")
	capbench(t, "contract", "--update-record").exits(t, 0)
	if got := testkit.Read(t, rocm.RecordPath); !bytes.Equal(got, committed) {
		t.Errorf("the committed record is not what this ROCm gives:\n%s", got)
	}
}

func TestContractRejectsWhatItCannotDo(t *testing.T) {
	t.Setenv("ROCM_PATH", t.TempDir())
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"--target gfx1151":              {problem.ExitRefused, "install ROCm"},
		"--device hip":                  {problem.ExitRefused, "hip is not available"},
		"--target sm_90":                {problem.ExitBadInput, "use --device"},
		"--target=":                     {problem.ExitBadInput, "such as gfx1151"},
		"--target gfx1151 --device cpu": {problem.ExitBadInput, "one or the other"},
	} {
		testkit.WantText(t, capbench(t, strings.Fields("contract "+args)...).exits(t, want.code).stderr, want.text)
	}
}
