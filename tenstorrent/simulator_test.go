package tenstorrent

import (
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/check/faults"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// tolerance allows for BF16 attention and MLPs, on logits whose deviation is about 4.
const tolerance = 0.5

// realDevice returns the simulator, or a card if there is one. It fails the test if ttnn reports a fatal error.
func realDevice(t *testing.T) devices.Device {
	t.Helper()
	opened, err := Open(0)
	if err != nil && os.Getenv(simulatorVariable) == "" {
		t.Skipf("needs %s or a card: %v", simulatorVariable, err)
	}
	testkit.Must(t, err)
	log := keepLog(t)
	t.Cleanup(func() {
		if text := log(); t.Failed() || fatal.MatchString(text) {
			t.Errorf("the workers' log:\n%s", text)
		}
	})
	return opened
}

func host(t *testing.T) devices.Device {
	t.Helper()
	opened, err := cpu.Open(0)
	testkit.Must(t, err)
	return opened
}

// observe returns a generation's logits step by step. It goes on from the forced tokens, if there are any.
func observe(t *testing.T, decoder *capture.Decoder, prompt []int32, count int, forced []int32) (g capture.Generation, rows [][]float32) {
	t.Helper()
	g, err := decoder.Generate(prompt, count, func(step int, logits []float32, picked int32) (int32, error) {
		rows = append(rows, slices.Clone(logits))
		if forced != nil {
			return forced[step], nil
		}
		return picked, nil
	})
	testkit.Must(t, err)
	return g, rows
}

func largestDifference(a, b []float32) (largest float64) {
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	return largest
}

// agreesWithTheCPU feeds the device the CPU's tokens, and compares every logit.
func agreesWithTheCPU(t *testing.T, decoder *capture.Decoder, model *models.Model, prompt []int32, count int) []int32 {
	t.Helper()
	want, wantRows := observe(t, backendtest.Decoder(t, host(t), model, capture.Default, len(prompt)+count), prompt, count, nil)
	got, rows := observe(t, decoder, prompt, count, want.Tokens)
	worst := largestDifference(slices.Concat(rows...), slices.Concat(wantRows...))
	t.Logf("largest logit difference %.3f; tokens %v, and on the CPU %v", worst, got.Tokens, want.Tokens)
	if !(worst <= tolerance) || !got.Finite {
		t.Errorf("logits are off by %g (finite: %t), want at most %g", worst, got.Finite, tolerance)
	}
	for step, row := range rows {
		if best := slices.Index(row, slices.Max(row)); int(got.Tokens[step]) != best {
			t.Errorf("step %d: the device picked %d, but its best logit is that of %d", step, got.Tokens[step], best)
		}
	}
	return got.Tokens
}

func TestSimulatorKeepsASessionsPromises(t *testing.T) {
	backendtest.RunSession(t, realDevice(t), "seeded:tiny")
}

func TestSimulatorAgreesWithTheCPU(t *testing.T) {
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			device, model := realDevice(t), f.checkpoint(t, f.vocabulary)
			agreesWithTheCPU(t, backendtest.Decoder(t, device, model, capture.Captured, 8), model, backendtest.Prompt(2), 6)
		})
	}
}

func TestSimulatorLoopsAgreeAcrossATileEdge(t *testing.T) {
	const count = 5
	device, model := realDevice(t), testkit.Model(t, "seeded:tiny")
	long, short := backendtest.Prompt(30), backendtest.Prompt(2)
	generate := func(t *testing.T, decoder *capture.Decoder, prompt, want []int32, replays int) []int32 {
		g, err := decoder.Generate(prompt, count, nil)
		testkit.Must(t, err)
		if len(g.Tokens) != count || want != nil && !slices.Equal(g.Tokens, want) || g.Replays != replays || !g.Finite {
			t.Errorf("prompt of %d: got %+v, want %v with %d replays", len(prompt), g, want, replays)
		}
		return g.Tokens
	}
	var wantShort, wantLong []int32
	t.Run("default", func(t *testing.T) { // short first, so that no earlier request can have spoiled it
		decoder := backendtest.Decoder(t, device, model, capture.Default, 35)
		wantShort = generate(t, decoder, short, nil, 0)
		wantLong = agreesWithTheCPU(t, decoder, model, long, count)
	})
	t.Run("opt-out", func(t *testing.T) {
		generate(t, backendtest.Decoder(t, device, model, capture.OptOut, 35), short, wantShort, 0)
	})
	t.Run("captured", func(t *testing.T) {
		session := backendtest.Open(t, device, model, devices.Options{Positions: 35})
		decoder := capture.NewDecoder(session, capture.Captured, model.Config.Vocabulary)
		generate(t, decoder, long, wantLong, count-1)
		before := memoryInUse(t, session)
		generate(t, decoder, short, wantShort, count-1)
		notes := session.(devices.Annotator).Annotations()
		t.Log(notes)
		if notes["trace_recordings"] != "1" || notes["pipe_waits"] != "1" || memoryInUse(t, session) != before {
			t.Errorf("want one recording, one wait, and %d bytes still in use", before)
		}
	})
}

// Attention spreads a long history over cores, 32 positions to a turn. What is skipped here stays zero in both caches.
func TestSimulatorAgreesWithTheCPUFarIntoTheCache(t *testing.T) {
	positions := []int{63, 64, 200, 511, 512, 1055}
	model := testkit.Model(t, "seeded:tiny")
	var logits [2][]float32
	for i, on := range []devices.Device{realDevice(t), host(t)} {
		session := backendtest.Open(t, on, model, devices.Options{Positions: slices.Max(positions) + 1})
		testkit.Must(t, session.Prefill(backendtest.Prompt(tile+1))) // over what the worker's warm-up left in the first block
		for step, token := range backendtest.Prompt(len(positions)) {
			row := make([]float32, model.Config.Vocabulary)
			testkit.Must(t, errors.Join(session.Feed(token, positions[step]), session.Forward(), session.Logits(row)))
			logits[i] = append(logits[i], row...)
		}
	}
	worst := largestDifference(logits[0], logits[1])
	t.Logf("largest logit difference %.3f", worst)
	if !(worst <= tolerance) {
		t.Errorf("logits are off by %g, want at most %g", worst, tolerance)
	}
}

func memoryInUse(t *testing.T, session devices.Session) int64 {
	t.Helper()
	used, err := session.(devices.MemoryMeter).MemoryInUse()
	testkit.Must(t, err)
	return used
}

func TestSimulatorBreaksTiesToTheLowestID(t *testing.T) {
	const distinct = 37 // so that equal logits fall on different cores, at different places
	device, model := realDevice(t), families[2].checkpoint(t, distinct)
	session := backendtest.Open(t, device, model, devices.Options{Positions: 5, RoundHead: true})
	g, rows := observe(t, capture.NewDecoder(session, capture.Captured, model.Config.Vocabulary), backendtest.Prompt(1), 4, nil)
	for step, row := range rows {
		first := slices.Index(row, slices.Max(row))
		if row[first+distinct] != row[first] || int(g.Tokens[step]) != first {
			t.Errorf("step %d: picked %d, want %d, which should tie with %d", step, g.Tokens[step], first, first+distinct)
		}
	}
	rounded, unrounded := rows[len(rows)-1], make([]float32, model.Config.Vocabulary)
	testkit.Must(t, session.(devices.Rounder).UnroundedLogits(unrounded))
	if slices.Equal(rounded, unrounded) || !slices.EqualFunc(rounded, unrounded, func(r, u float32) bool { return r == bf16.Round(u) }) {
		t.Errorf("%v is not the rounding of %v", rounded, unrounded)
	}
}

func TestSimulatorTapsAReplayAsTheCPUDoes(t *testing.T) {
	device, model := realDevice(t), testkit.Model(t, "seeded:tiny")
	var taps [2][]devices.Tap
	for i, on := range []devices.Device{device, host(t)} {
		session := backendtest.Open(t, on, model, devices.Options{Positions: 4, Taps: true})
		observe(t, capture.NewDecoder(session, capture.Captured, model.Config.Vocabulary), backendtest.Prompt(1), 3, []int32{7, 8, 9})
		var err error
		taps[i], err = session.(devices.Tapper).Taps()
		testkit.Must(t, err)
	}
	if len(taps[0]) != len(taps[1]) {
		t.Fatalf("there are %d taps, and %d on the CPU", len(taps[0]), len(taps[1]))
	}
	for i, want := range taps[1] {
		if got := taps[0][i]; got.Name != want.Name || len(got.Values) != len(want.Values) || !(largestDifference(got.Values, want.Values) <= tolerance) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestSimulatorShowsPlantedFaults(t *testing.T) {
	const count = 4
	device, model, prompt := realDevice(t), testkit.Model(t, "seeded:tiny"), backendtest.Prompt(1)
	session := backendtest.Open(t, device, model, devices.Options{Positions: len(prompt) + count})
	run := func(on devices.Session, fault faults.Fault, loop capture.Loop, count int) (capture.Generation, [][]float32) {
		if fault != "" {
			var err error
			on, err = faults.Plant(fault, 0, on)
			testkit.Must(t, err)
		}
		decoder := capture.NewDecoder(on, loop, model.Config.Vocabulary)
		defer func() { testkit.Must(t, decoder.Close()) }()
		return observe(t, decoder, prompt, count, nil)
	}
	healthy, healthyRows := run(session, "", capture.Default, count)

	reference := backendtest.Open(t, host(t), model, devices.Options{Positions: len(prompt) + count})
	for _, fault := range []faults.Fault{faults.FrozenPosition, faults.StaleToken} {
		got, rows := run(session, fault, capture.Captured, count)
		_, wantRows := run(reference, fault, capture.Captured, count)
		damage, off := largestDifference(rows[count-1], healthyRows[count-1]), largestDifference(rows[count-1], wantRows[count-1])
		if !(damage > 2*tolerance && off <= tolerance) || got.Replays != count-1 {
			t.Errorf("%s: %d replays moved the logits by %g, to %g from where the CPU's fault does", fault, got.Replays, damage, off)
		}
	}

	before := memoryInUse(t, session)
	run(session, faults.Leak, capture.Default, 1)
	if memoryInUse(t, session) < before+512<<10 {
		t.Errorf("after a leak %d bytes are in use, and %d were before", memoryInUse(t, session), before)
	}
	for _, loop := range []capture.Loop{capture.Captured, capture.OptOut} {
		if got, _ := run(session, faults.NaNLogits, loop, 2); got.Finite {
			t.Errorf("%s: a poisoned cache gave finite logits", loop)
		}
	}

	// An eager step between two replays must first release the trace, or ttnn's warning fails the test.
	testkit.Must(t, session.Prefill(prompt))
	graph, err := session.Capture()
	testkit.Must(t, err)
	for _, next := range []func() error{graph.Replay, session.Step, graph.Replay} {
		testkit.Must(t, next())
	}
	got, finite, err := session.Tokens()
	if err != nil || !finite || !slices.Equal(got, healthy.Tokens) || graph.Replays() != 2 {
		t.Errorf("after the faults, got %v (finite: %t) with %d replays, want %v with two: %v", got, finite, graph.Replays(), healthy.Tokens, err)
	}
}
