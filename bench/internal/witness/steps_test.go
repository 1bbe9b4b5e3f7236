package witness

import (
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// A script writes the log of a process whose calls each take a microsecond, and whose kernels ten.
type script struct {
	*process
	clock, deviceClock int64
}

func newScript() *script {
	p := &process{sees: seesLaunches | seesWaits | seesCopies | seesTimes, work: map[uint32][]event{}, names: map[uint64]string{}}
	return &script{process: p, clock: 1e9, deviceClock: 1e9}
}

func (s *script) call(of kind, what uint64, work ...event) {
	id := uint32(len(s.calls) + 1)
	s.calls = append(s.calls, event{start: s.clock, end: s.clock + 500, what: what, call: id, kind: of})
	s.clock += 1000
	for _, e := range work {
		e.start, e.end = s.deviceClock, s.deviceClock+10_000
		s.deviceClock += 20_000
		e.call = id
		s.work[id] = append(s.work[id], e)
	}
}

func (s *script) launch(name uint64) { s.call(kernel, name, event{kind: ran, what: name}) }

func (s *script) replay() { s.call(graph, 1, event{kind: ran}, event{kind: ran}) }

func (s *script) download(bytes uint64) {
	s.call(transfer, 0, event{kind: toHost, what: bytes})
	s.call(wait, 0)
}

// request plays a prefill, then each step, and then collects the result.
func (s *script) request(repeat, tokens int, prefill func(), step func(int)) records.Generation {
	asked := s.clock
	prefill()
	s.download(4)
	began := s.clock
	for number := 1; number < tokens; number++ {
		step(number)
	}
	s.download(256)
	seconds := func(from int64) float64 { return time.Duration(s.clock - from).Seconds() }
	defer func() { s.clock += 5000 }()
	return records.Generation{
		Repeat: repeat, TokenCount: tokens, DecodeSeconds: seconds(began), Asked: time.Unix(0, asked), Stream: &records.Stream{Last: seconds(asked)},
	}
}

func profileOf(generations []records.Generation, scripts ...*script) *records.Profile {
	log := &Log{}
	for _, s := range scripts {
		log.processes = append(log.processes, s.process)
	}
	_, decode := log.Warm(Leg{Generations: generations, Warmup: 1})
	return decode.Profile()
}

func TestCountsAreExactWhateverThePrefillAndTheOrderOfAStep(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 0))
	for range 200 {
		s, tokens := newScript(), 6+random.IntN(80)
		graphs, layers, reads := random.IntN(3), random.IntN(40), random.IntN(3)
		parts := slices.Concat(
			slices.Repeat([]func(){s.replay}, graphs), slices.Repeat([]func(){func() { s.launch(1) }}, layers),
			slices.Repeat([]func(){func() { s.download(100) }}, reads), []func(){func() { s.launch(2) }})
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		promptKernels, shared := []int{tokens - 1, tokens, random.IntN(200)}[random.IntN(3)], random.IntN(60)
		prefill := func() {
			for range promptKernels {
				s.launch(3)
			}
			for range shared {
				s.launch(1)
			}
			s.launch(2)
		}
		var generations []records.Generation
		for repeat := range 3 {
			generations = append(generations, s.request(repeat, tokens, prefill, func(int) {
				for _, part := range parts {
					part()
				}
			}))
		}
		want := records.Counts{
			records.Graphs: float64(graphs), records.Kernels: float64(layers + 1), records.Waits: float64(reads),
			records.ToHost: float64(reads), records.ToHostBytes: float64(100 * reads), records.ToDevice: 0, records.ToDeviceBytes: 0,
			records.BusySeconds: round(float64(2*graphs+layers+1+reads) * 10e-6),
		}
		if got := profileOf(generations, s); got.Approximate || !maps.Equal(got.PerToken, want) {
			t.Fatalf("%d tokens after %d and %d kernels: got %+v, want %v", tokens, promptKernels, shared, got, want)
		}
	}
}

func twoRequests(s *script, step func(int)) []records.Generation {
	prefill := func() { s.launch(3) }
	return []records.Generation{s.request(0, 65, prefill, step), s.request(1, 65, prefill, step)}
}

func TestAWaitInOneStepOfManyIsSeen(t *testing.T) {
	s := newScript()
	got := profileOf(twoRequests(s, func(number int) {
		s.replay()
		if number == 32 {
			s.call(wait, 0)
		}
	}), s)
	if got.Approximate || got.PerToken[records.Waits] == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAnEngineMayMoveOnToAnotherGraph(t *testing.T) {
	s := newScript()
	got := profileOf(twoRequests(s, func(number int) { s.call(graph, uint64(number/20), event{kind: ran}) }), s)
	if got.Approximate || got.PerToken[records.Graphs] != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestStepsWithoutABeatAreCountedByTheClock(t *testing.T) {
	for name, c := range map[string]struct {
		step            func(s *script, number int)
		graphs, kernels float64
	}{
		"two tokens and a half a pass": {func(s *script, number int) {
			if number%5 < 2 {
				s.replay()
			}
		}, 25.0 / 64, 0},
		"graphs that stop half way": {func(s *script, number int) {
			if number <= 32 {
				s.replay()
				return
			}
			s.launch(1)
			s.launch(1)
		}, 0.5, 1},
	} {
		s := newScript()
		got := profileOf(twoRequests(s, func(number int) { c.step(s, number) }), s)
		if counts := got.PerToken; !got.Approximate || counts[records.Graphs] != c.graphs || counts[records.Kernels] != c.kernels || counts[records.Waits] != 0 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWorkersAddUpAndTheBusiestDeviceSetsThePace(t *testing.T) {
	first, second := newScript(), newScript() // each sees its own GPU as number 0
	generations := twoRequests(first, func(int) { first.replay() })
	twoRequests(second, func(int) { second.call(graph, 1, slices.Repeat([]event{{kind: ran}}, 3)...) })
	got := profileOf(generations, first, second).PerToken
	if got[records.Graphs] != 2 || math.Abs(got[records.BusySeconds]-30e-6) > 1e-12 {
		t.Errorf("got %v", got)
	}
}

func TestOneProcessMayDriveSeveralDevices(t *testing.T) {
	s := newScript()
	got := profileOf(twoRequests(s, func(int) {
		s.call(graph, 1, event{kind: ran, device: 0})
		s.call(graph, 2, event{kind: ran, device: 1}, event{kind: ran, device: 1})
	}), s).PerToken
	if got[records.Graphs] != 2 || got[records.BusySeconds] != 20e-6 {
		t.Errorf("got %v", got)
	}
}

func TestAKernelThatStartsEarlyIsNotChargedForWaiting(t *testing.T) {
	s := newScript()
	s.names = map[uint64]string{1: "slow", 2: "early"}
	generations := twoRequests(s, func(int) {
		s.call(graph, 1, event{kind: ran, what: 1}, event{kind: ran, what: 2})
		work := s.work[uint32(len(s.calls))]
		work[1].start, work[1].end = work[0].start, work[0].end+1000
	})
	want := []records.KernelUse{{Name: "slow", Runs: 1, Seconds: 10e-6}, {Name: "early", Runs: 1, Seconds: 1e-6}}
	if got := profileOf(generations, s); !slices.Equal(got.Longest, want) || got.PerToken[records.BusySeconds] != 11e-6 {
		t.Errorf("got %+v", got)
	}
}

func TestLostRecordsLeaveCopiesUnknownAndNotZero(t *testing.T) {
	s := newScript()
	generations := twoRequests(s, func(int) { s.replay() })
	maps.DeleteFunc(s.work, func(call uint32, _ []event) bool { return int(call) > len(s.calls)-20 })
	got := profileOf(generations, s)
	if want := (records.Counts{records.Graphs: 1, records.Kernels: 0, records.Waits: 0}); !maps.Equal(got.PerToken, want) || got.Unknown == "" {
		t.Errorf("got %+v", got)
	}
}

func TestCUPTIIsLookedForInTheEnginesOwnEnvironment(t *testing.T) {
	root := t.TempDir()
	beside := testkit.Write(t, filepath.Join(root, "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13"), "")
	toolkit := testkit.Write(t, filepath.Join(root, "cuda/extras/CUPTI/lib64/libcupti.so.12"), "")
	variables := map[string]string{"CUDA_HOME": filepath.Join(root, "cuda")}
	found := cuptiCandidates(Engine{Program: filepath.Join(root, "venv/bin/python"), Getenv: func(name string) string { return variables[name] }})
	if at := slices.Index(found, beside); at < 0 || slices.Index(found, toolkit) < at {
		t.Errorf("got %v", found)
	}
}

func TestEveryWitnessCompilesAndSaysWhyItSawNothing(t *testing.T) {
	for _, w := range All() {
		if _, err := Build(t.Context(), w, t.TempDir()); err != nil {
			testkit.Missing(t, "%v", err)
		}
		if _, err := Read(w, t.TempDir()); err == nil || err.Error() != w.Silent() {
			t.Errorf("%s: got %v", w.Kind(), err)
		}
	}
}

func TestKernelNamesAreShort(t *testing.T) {
	p := &process{names: map[uint64]string{1: "_ZN2at6native18elementwise_kernelILi128ELi2EfEEviT1_", 2: "plain"}}
	if got := []string{p.name(1), p.name(2)}; !slices.Equal(got, []string{"elementwise_kernel", "plain"}) {
		t.Errorf("got %q", got)
	}
}
