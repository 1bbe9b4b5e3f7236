package cuda

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// tolerance allows for the half-precision KV cache, and for the BF16 inputs of a prompt's or a batch's products.
const tolerance = 0.15

func device(t testing.TB) devices.Device {
	t.Helper()
	opened, err := Open(0)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skipf("needs an NVIDIA GPU: %v", err)
	}
	testkit.Must(t, err)
	return opened
}

func TestGPU(t *testing.T) { backendtest.Run(t, device(t), tolerance) }

func TestGPUBatches(t *testing.T) {
	backendtest.RunBatches(t, device(t), tolerance, "seeded:tiny", "seeded:tiny-moe", "seeded:tiny-hybrid")
	// A large batch rounds quantised weights to BF16 too, and this model's state adds those errors up. The same
	// rounding on the CPU moves its logits by 0.25.
	backendtest.RunBatches(t, device(t), 4*tolerance, testkit.Data(t, "checkpoints", "gguf_qwen35"))
}

func TestGPUWithPortableKernels(t *testing.T) {
	for _, capability := range []string{"75", "80", "100"} {
		t.Run(capability, func(t *testing.T) {
			t.Setenv("CAPBENCH_CUDA_PORTABLE", capability)
			backendtest.Run(t, device(t), tolerance)
			TestGPUBatches(t)
		})
	}
}

func TestGPUOnSmolLM2(t *testing.T) { backendtest.RunSmolLM2(t, device(t), tolerance) }

func TestGPUSeedsTheSameModelAsTheCPU(t *testing.T) {
	host, err := cpu.Open(0)
	testkit.Must(t, err)
	// A longer prompt is rounded to BF16, which now and then makes a router choose another expert.
	for preset, promptLength := range map[string]int{"seeded:small": 250, "seeded:tiny-moe": 1} {
		var logits [2][]float32
		for i, on := range []devices.Device{device(t), host} {
			decoder := backendtest.Decoder(t, on, testkit.Model(t, preset), capture.Captured, 300)
			_, err := decoder.Generate(backendtest.Prompt(promptLength), 20, func(step int, row []float32, _ int32) (int32, error) {
				logits[i] = append(logits[i], row...)
				return int32(step), nil
			})
			testkit.Must(t, err)
		}
		var worst float64
		for i := range logits[0] {
			worst = max(worst, math.Abs(float64(logits[0][i]-logits[1][i])))
		}
		t.Logf("%s: largest logit difference %.1e", preset, worst)
		if !(worst <= tolerance) {
			t.Errorf("%s: want at most %g", preset, tolerance)
		}
	}
}

func TestAnAbsentGPUIsRefusedByName(t *testing.T) {
	_, err := Open(99)
	testkit.WantError(t, err, problem.ExitRefused, "cuda")
}

// eachPTX visits every module of every kind of card.
func eachPTX(t *testing.T, visit func(ptx string, module gpu.Module, level gpu.Level)) {
	for core, level := range map[string]gpu.Level{portablePTX: gpu.Portable, tensorPTX: gpu.TensorCores, overlappingPTX: gpu.TensorCores, warpGroupPTX: gpu.WarpGroups} {
		for _, module := range gpu.Modules() {
			ptx, err := images(core, level == gpu.WarpGroups)(module)
			testkit.Must(t, err)
			visit(string(ptx), module, level)
		}
	}
}

func TestPTXWasMadeFromThisSource(t *testing.T) {
	eachPTX(t, func(ptx string, module gpu.Module, _ gpu.Level) {
		if !strings.Contains(ptx, module.Digest()) {
			t.Fatal("the kernels have changed: run go generate ./cuda")
		}
	})
}

func TestTheTableOfKernelsAgreesWithThePTX(t *testing.T) {
	entry := regexp.MustCompile(`\.entry (\w+)\(\s*\.param \.align \d+ \.b8 \w+\[(\d+)\]\s*\)\s*\.maxntid (\d+)`)
	eachPTX(t, func(ptx string, module gpu.Module, level gpu.Level) {
		kernels := module.Kernels(level)
		compiled := map[string]string{}
		for _, match := range entry.FindAllStringSubmatch(ptx, -1) {
			compiled[match[1]] = match[2] + " bytes, " + match[3] + " threads"
		}
		for _, k := range kernels {
			if launched := fmt.Sprintf("%d bytes, %d threads", k.ArgBytes, k.Threads); launched != compiled[k.Name] {
				t.Errorf("%s is launched with %s, but compiled for %q", k.Name, launched, compiled[k.Name])
			}
		}
		if count := strings.Count(ptx, ".entry "); count != len(kernels) {
			t.Errorf("the PTX has %d kernels, and the table %d", count, len(kernels))
		}
	})
}

func TestStructsAreLaidOutAsInTheHeader(t *testing.T) {
	// What a C compiler gives for cuda.h of CUDA 12.
	var config launchConfig
	var attribute launchAttribute
	got := [...]uintptr{
		unsafe.Sizeof(config), unsafe.Offsetof(config.stream), unsafe.Offsetof(config.attributeCount),
		unsafe.Sizeof(attribute), unsafe.Offsetof(attribute.value),
	}
	if want := [...]uintptr{56, 32, 48, 72, 8}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
