package hip

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/gpu/rocm"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// tolerance allows for the half-precision KV cache, and for the BF16 inputs of a prompt's or a batch's products.
const tolerance = 0.15

func card(t *testing.T) devices.Device {
	t.Helper()
	if isEmulated() {
		t.Skip("needs an AMD GPU: these sizes are too large for the emulator")
	}
	opened, err := Open(0)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skipf("needs an AMD GPU: %v", err)
	}
	testkit.Must(t, err)
	return opened
}

func TestGPU(t *testing.T) { backendtest.Run(t, card(t), tolerance) }

func TestGPUBatches(t *testing.T) {
	backendtest.RunBatches(t, card(t), tolerance, "seeded:tiny", "seeded:tiny-moe")
}

func TestGPUOnSmolLM2(t *testing.T) { backendtest.RunSmolLM2(t, card(t), tolerance) }

// The runtime reads its variables once, so the test runs again in a process where they hide every card.
func TestTheRealRuntimeWithNoCardIsRefused(t *testing.T) {
	if _, err := rocm.Find(); err != nil {
		testkit.Missing(t, "needs ROCm: %v", err)
	}
	if os.Getenv("HIP_VISIBLE_DEVICES") == "-1" {
		_, err := Open(0)
		testkit.WantError(t, err, problem.ExitRefused, "hip is not available", "starting the runtime: HIP error", remedy("/dev/kfd"))
		return
	}
	t.Setenv("HIP_VISIBLE_DEVICES", "-1")
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$").CombinedOutput()
	testkit.WantText(t, string(output), "--- PASS: "+t.Name())
	if err != nil {
		t.Error(err)
	}
}

func TestAMissingOrBrokenROCmIsRefused(t *testing.T) {
	root := t.TempDir()
	t.Setenv("ROCM_PATH", root)
	_, err := Open(0)
	testkit.WantError(t, err, problem.ExitRefused, "hip is not available", root, "install ROCm")

	for _, name := range []string{"libamdhip64.so.7", "libhiprtc.so.7", "libamd_comgr.so.3"} {
		testkit.Write(t, filepath.Join(root, "lib", name), "not a library")
	}
	_, err = Open(0)
	testkit.WantError(t, err, problem.ExitRefused, "libamdhip64.so.7", "repair ROCm")
}

func TestTheRemedyFitsTheCause(t *testing.T) {
	if isEmulated() {
		t.Skip("the emulator stands in for the device file")
	}
	for _, variable := range visibilityVariables {
		t.Setenv(variable, "") // so that it is restored
		testkit.Must(t, os.Unsetenv(variable))
	}
	deviceFile := filepath.Join(t.TempDir(), "kfd")
	testkit.WantText(t, remedy(deviceFile), "there is no "+deviceFile)
	testkit.WantText(t, remedy(testkit.Write(t, deviceFile, "")), "rocminfo")
	t.Setenv("ROCR_VISIBLE_DEVICES", "7")
	testkit.WantText(t, remedy(deviceFile), `ROCR_VISIBLE_DEVICES, which is "7"`)
	t.Setenv("HIP_VISIBLE_DEVICES", "")
	testkit.WantText(t, remedy(deviceFile), `HIP_VISIBLE_DEVICES, which is ""`)
}

func TestPropertiesAreLaidOutAsInTheHeader(t *testing.T) {
	// What a C compiler gives for hip_runtime_api.h, of ROCm 6 and 7 alike.
	var p properties
	got := [...]uintptr{
		unsafe.Sizeof(p), unsafe.Offsetof(p.name), unsafe.Offsetof(p.memory), unsafe.Offsetof(p.blockShared),
		unsafe.Offsetof(p.wave), unsafe.Offsetof(p.target),
	}
	if want := [...]uintptr{1472, 0, 288, 296, 308, 1160}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
