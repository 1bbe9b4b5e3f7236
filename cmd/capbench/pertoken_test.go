package main

import (
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// compileC runs the C compiler on a source in testdata/witness, and returns the path of what it made.
func compileC(t *testing.T, source, output string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		testkit.Missing(t, "needs Linux and a C compiler")
	}
	output = filepath.Join(t.TempDir(), output)
	args = append([]string{testkit.Data(t, "witness", source), "-o", output}, args...)
	if said, err := exec.Command("cc", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return output
}

func stepCounts(graphs, kernels, waits, toHost, toHostBytes, toDevice, toDeviceBytes float64) records.Counts {
	return records.Counts{
		records.Graphs: graphs, records.Kernels: kernels, records.Waits: waits,
		records.ToHost: toHost, records.ToHostBytes: toHostBytes, records.ToDevice: toDevice, records.ToDeviceBytes: toDeviceBytes,
	}
}

// wantCounts compares all but the busy time.
func wantCounts(t *testing.T, whose string, got, want records.Counts) {
	t.Helper()
	got, want = maps.Clone(got), maps.Clone(want)
	delete(got, records.BusySeconds)
	delete(want, records.BusySeconds)
	if !maps.Equal(got, want) {
		t.Errorf("%s: for each token %v, want %v", whose, got, want)
	}
}

func hostFreeOutcome(checks []records.Check, arm string) records.Outcome {
	for _, check := range checks {
		if check.Gate == records.GateHostFree && check.Arm == arm {
			return check.Outcome
		}
	}
	return ""
}

func onlyEntry(t *testing.T, record string) *records.Entry {
	t.Helper()
	var last *records.Entry
	_, err := records.Each(record, func(entry *records.Entry, _ []string) error {
		last = entry
		return nil
	})
	testkit.Must(t, err)
	return last
}

// checkKnownEngine holds the witness to what known.c says that it does. Its kernels' times may be off by tolerance,
// which is 0 on a simulator, where there are none.
func checkKnownEngine(t *testing.T, engine, keys string, tolerance float64) {
	const kernelSeconds = 100e-6
	record, trace := t.TempDir(), filepath.Join(t.TempDir(), "trace.json")
	file := writeCampaign(t, "c.yaml", `{max_tokens: 24, repeat: 3, triples: 1, `+keys+`,
command: [sh, -c, 'exec "$0" "$MODE" "$@"', `+engine+`, "{repeat}", "{max_tokens}"], arms: [
  {name: eager, env: {MODE: eager}, replays: forbidden},
  {name: captured, env: {MODE: captured}, host_free: required},
  {name: host-free, env: {MODE: host-free}, host_free: required},
  {name: polling, env: {MODE: polling}, host_free: required},
  {name: silent, env: {MODE: captured, SILENT: 1}},
  {name: scraped, env: {MODE: host-free, SILENT: 1}, host_free: required, patterns: {seconds: 'seconds (\S+)', text: 'said (.+)'}}]}`)
	o := capbench(t, "run", file, "--witness", "--record", record, "--trace", trace).exits(t, problem.ExitFailed)
	t.Log(o.stdout)
	entry := onlyEntry(t, record)
	captured, hostFree := stepCounts(1, 1, 2, 1, 4096, 2, 32), stepCounts(1, 0, 0, 0, 0, 0, 0)
	for i, want := range []struct {
		counts                    records.Counts
		kernels, legs, recaptures int
		gate                      records.Outcome
	}{
		{stepCounts(0, 4, 2, 1, 4096, 2, 32), 4, 1, 0, ""},
		{captured, 4, 1, 2, records.Fail},
		{hostFree, 3, 1, 0, records.Pass},
		{stepCounts(1, 0, 1, 0, 0, 0, 0), 3, 1, 0, records.Fail},
		{captured, 4, 2, 2, ""},
		{hostFree, 3, 2, 0, records.Pass},
	} {
		arm := entry.Verdict.Arms[i]
		wantCounts(t, arm.Name, arm.PerToken, want.counts)
		busy, foretold := float64(want.kernels)*kernelSeconds, arm.ForetoldTokensPerSecond
		if (foretold == nil) != (tolerance == 0) || foretold != nil && math.Abs(*foretold*busy-1) > tolerance {
			t.Errorf("%s is busy for %v s a token, want %v", arm.Name, arm.PerToken[records.BusySeconds], busy)
		}
		if gate := hostFreeOutcome(entry.Verdict.Checks, arm.Name); gate != want.gate {
			t.Errorf("%s: host_free is %q, want %q", arm.Name, gate, want.gate)
		}
		legs := slices.DeleteFunc(slices.Clone(entry.Legs), func(leg records.Leg) bool { return leg.Arm != arm.Name || leg.Witness == nil })
		if len(legs) != want.legs {
			t.Errorf("%s had %d legs under the witness, want %d", arm.Name, len(legs), want.legs)
		}
		if c := arm.Capture; (c == nil) != (i == 0) || c != nil && (c.Graphs != 1 || c.AfterWarmup != want.recaptures || c.Seconds <= 0) {
			t.Errorf("%s: capture is %+v, want one graph and then %d more", arm.Name, c, want.recaptures)
		}
	}
	testkit.WantText(t, o.stdout, "2 waits, 1 copy to the host (4.1 kB) and 2 copies to the device (32 B)", "sample ×1")
	if tolerance > 0 {
		// Not the idle share: a stand-in's busy time is made up, and a quick host finishes a token sooner.
		testkit.WantText(t, o.stdout, "(32 B) remain", "tok/s with capture")
	}
	if longest := entry.Verdict.Arms[1].LongestKernels; len(longest) != 2 || longest[0].Name != "layer" || longest[0].Runs != 3 {
		t.Errorf("the longest kernels are %+v, want three of layer and then sample", longest)
	}
	testkit.WantText(t, string(testkit.Read(t, trace)), `"name":"device `, `"layer"`, `"copy to host"`, `"launch graph"`)
	capbench(t, "record", "verify", "--record", record).exits(t, 0)
}

func TestTheWitnessCountsAKnownEngineWithTheFirstCUPTIThatAccepts(t *testing.T) {
	t.Parallel()
	driver := compileC(t, "fake.c", "driver.so", "-shared", "-fPIC", "-pthread", "-ldl")
	unsuited := compileC(t, "fake.c", "unsuited.so", "-shared", "-fPIC", "-DREFUSE")
	checkKnownEngine(t, compileC(t, "known.c", "known", driver), `env: {LD_PRELOAD: "`+driver+` `+unsuited+`", CAPBENCH_CUPTI: "`+unsuited+`:`+driver+`"}`, 1e-6)
}

func TestGPUTheWitnessCountsAKnownEngine(t *testing.T) {
	needCUDA(t)
	checkKnownEngine(t, compileC(t, "known.c", "known", "-l:libcuda.so.1", "-L/usr/local/nvidia/lib64"), "device: cuda", 0.1)
}

// checkWitnessAgreesWithBuiltIn sets two independent counts of the same steps side by side.
func checkWitnessAgreesWithBuiltIn(t *testing.T, args ...string) {
	record := t.TempDir()
	t.Log(capbench(t, append(args, "--model", "seeded:tiny", "--witness", "--record", record)...).exits(t, 0).stdout)
	watched := 0
	for _, leg := range onlyEntry(t, record).Legs {
		if leg.Witness == nil {
			continue
		}
		watched++
		if leg.Witness.Profile == nil || leg.Witness.Profile.Approximate {
			t.Fatalf("%s: the witness saw %+v, with %+v", leg.Arm, leg.Witness, leg.Witness.Profile)
		}
		last := leg.Generations[len(leg.Generations)-1]
		for counter, total := range last.DecodeCounts {
			if seen, known := leg.Witness.Profile.PerToken[counter]; !known || seen != total/float64(len(last.Tokens)-1) {
				t.Errorf("%s, %s: the witness saw %v a token, and the engine %v in %d tokens", leg.Arm, counter, seen, total, len(last.Tokens))
			}
		}
		if len(last.DecodeCounts) < 5 {
			t.Errorf("%s counted only %v", leg.Arm, last.DecodeCounts)
		}
	}
	if watched != 3 {
		t.Errorf("%d legs were under the witness, want one for each arm", watched)
	}
}

func TestGPUTheWitnessAgreesWithTheBuiltInCounts(t *testing.T) {
	needCUDA(t)
	checkWitnessAgreesWithBuiltIn(t, "run", "--triples", "1", "--device", "cuda")
}

func TestTheBuiltInArmsCountTheirOwnWork(t *testing.T) {
	t.Parallel()
	file := writeCampaign(t, "c.yaml", `{device: cpu, model: "seeded:tiny", max_tokens: 8, repeat: 2, triples: 1,
arms: [default, {name: opt-out, host_free: required}, captured]}`)
	verdict := decode[records.Verdict](t, capbench(t, "run", file, "--record", t.TempDir(), "--json").exits(t, problem.ExitFailed))
	const logitBytes, inputBytes = 256 * 4, 2 * 4 // a float for each token of the vocabulary; a token and a position
	launches := verdict.Arms[0].PerToken[records.Kernels]
	for i, want := range []records.Counts{
		stepCounts(0, launches, 0, 0, 0, 0, 0), stepCounts(0, launches-1, 1, 1, logitBytes, 1, inputBytes), stepCounts(1, 0, 0, 0, 0, 0, 0),
	} {
		arm := verdict.Arms[i]
		wantCounts(t, arm.Name, arm.PerToken, want)
		if busy := arm.PerToken[records.BusySeconds]; busy <= 0 || *arm.ForetoldTokensPerSecond != 1/busy || *arm.ForetoldTokensPerSecond < *arm.TokensPerSecond {
			t.Errorf("%s is busy for %v s a token at %v tok/s", arm.Name, busy, *arm.TokensPerSecond)
		}
		if gate := hostFreeOutcome(verdict.Checks, arm.Name); (gate == records.Pass) != (i != 1) || gate == "" {
			t.Errorf("%s: host_free is %q", arm.Name, gate)
		}
		if c := arm.Capture; (c != nil) != (i == 2) || c != nil && (c.Graphs != 1 || c.Seconds <= 0 || *c.Bytes <= 0 || c.AfterWarmup != 0) {
			t.Errorf("%s: capture is %+v", arm.Name, c)
		}
		if s := arm.Startup; s == nil || s.ReadySeconds == nil || s.FirstTokenSeconds == nil {
			t.Errorf("%s: startup is %+v", arm.Name, s)
		}
	}
}
