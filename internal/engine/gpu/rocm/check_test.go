package rocm

import (
	"fmt"
	"testing"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/testkit"
)

// The test of "contract --update-record" holds all the targets to the record, and finds these in the cache.
func TestATargetOfEachWaveCompilesFitsAndMatchesTheRecord(t *testing.T) {
	installation(t)
	waves := map[string]int{"gfx1100": 32, "gfx942": 64}
	reports, err := CheckTargets(t.Context(), []string{"gfx1100", "gfx942"})
	testkit.Must(t, err)
	if len(reports) != len(waves) {
		t.Fatalf("%d targets were checked, want %d", len(reports), len(waves))
	}
	for _, report := range reports {
		if !report.OK || report.Record != RecordMatches || len(report.Kernels) != len(KernelsOf(report.Target)) {
			t.Errorf("%s: record %s, %d kernels: %q", report.Target, report.Record, len(report.Kernels), report.Failures)
		}
		for _, fit := range report.Kernels {
			if fit.Failed() || fit.Wave != waves[report.Target] || fit.Registers == 0 {
				t.Errorf("%s: %+v", report.Target, fit)
			}
		}
	}
}

func wantFailures(t *testing.T, report Report, record string, words ...string) {
	t.Helper()
	if report.OK || report.Record != record {
		t.Errorf("got %+v, want a failure with record %q", report, record)
	}
	testkit.WantText(t, fmt.Sprint(report), words...)
}

// The compiler's own output must trip the checks, or a misread note would pass everything.
func TestPlantedKernelsFail(t *testing.T) {
	const source = `
struct Args { float* data; int at; };
extern "C" __global__ void __launch_bounds__(64) narrow(Args a) {
  __shared__ float staged[1000];
  staged[threadIdx.x] = a.data[0];
  __syncthreads();
  a.data[1] = staged[a.at];
}
extern "C" __global__ void __launch_bounds__(1024) spills(Args a) {
  volatile float* data = a.data + threadIdx.x;
  float held[200];
  _Pragma("unroll") for (int i = 0; i < 200; i++) held[i] = *data;
  _Pragma("unroll") for (int i = 0; i < 200; i++) *data = held[i];
}
extern "C" __global__ void unlisted(Args a) {}`
	b, err := compilerFor(t, "gfx942").build(source)
	testkit.Must(t, err)
	if narrow := b.kernels["narrow"]; narrow.Shared != 4000 || narrow.MaxThreads != 64 || narrow.ArgBytes != 16 || narrow.Scratch != 0 {
		t.Errorf("narrow has %+v", narrow)
	}
	testkit.WantText(t, b.compiler, "hiprtc ", "clang version ")
	kernels := []gpu.Kernel{{Name: "narrow", Threads: 128, ArgBytes: 12}, {Name: "spills", Threads: 1024, ArgBytes: 16}, {Name: "absent"}}
	wantFailures(t, b.check(kernels, b.entries()), RecordMatches,
		"launched with 128 threads, but can have 64", "16 bytes of arguments, but is given 12", "bytes of scratch", " registers]",
		"absent is launched", "unlisted is compiled")
}

func TestTheRecordGoesStaleWhenTheFiguresChange(t *testing.T) {
	f := figures{Resources: gpu.Resources{Registers: 40, Wave: 32, MaxThreads: 256}, ArgBytes: 8}
	b := &build{"gfx1151", "new", map[string]figures{"one": f}}
	kernels, fewer := []gpu.Kernel{{Name: "one", Threads: 256, ArgBytes: 8}}, f
	fewer.Registers = 39

	if report := b.check(kernels, []entry{{"gfx1151", "one", f, "old"}, {"gfx942", "one", fewer, "old"}}); !report.OK || report.Record != RecordMatches {
		t.Errorf("the same figures from another compiler gave %+v", report)
	}
	wantFailures(t, b.check(kernels, []entry{{"gfx1151", "one", fewer, "new"}}), RecordStale, "registers 40, not 39", "--update-record")
	wantFailures(t, b.check(kernels, []entry{{"gfx1151", "one", fewer, "old"}}), RecordStale, "made with old")
	wantFailures(t, b.check(kernels, []entry{{"gfx1151", "gone", f, "new"}}), RecordStale, "gone is recorded", "one is not in the record")
	wantFailures(t, b.check(kernels, nil), RecordStale)

	b.target = "gfx1102"
	if report := b.check(kernels, nil); !report.OK || report.Record != RecordNone {
		t.Errorf("a target outside the record gave %+v", report)
	}
}
