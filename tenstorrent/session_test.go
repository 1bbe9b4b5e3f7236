package tenstorrent

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

func (r rig) session(t *testing.T, positions int) devices.Session {
	t.Helper()
	return backendtest.Open(t, r.device(t, 0), testkit.Model(t, "seeded:tiny"), devices.Options{Positions: positions})
}

func TestOnlyTheHostStagedLoopWaitsForEachStep(t *testing.T) {
	for loop, want := range map[capture.Loop]struct {
		replays int
		waits   string
	}{capture.Default: {0, "1"}, capture.OptOut: {0, "5"}, capture.Captured: {4, "1"}} {
		session := newRig(t, "").session(t, 8)
		decoder := capture.NewDecoder(session, loop, 256)
		for range 2 {
			g, err := decoder.Generate([]int32{9, 5}, 5, nil)
			testkit.Must(t, err)
			if tokens := []int32{16, 50, 153, 207, 114}; !slices.Equal(g.Tokens, tokens) || g.Replays != want.replays || !g.Finite {
				t.Errorf("%s: got %+v, want %v with %d replays", loop, g, tokens, want.replays)
			}
			notes := session.(devices.Annotator).Annotations()
			if notes["pipe_waits"] != want.waits || notes["architecture"] != "scripted" || (notes["trace_bytes"] == "512") != (loop == capture.Captured) {
				t.Errorf("%s: got %v, want %s waits", loop, notes, want.waits)
			}
			for _, key := range []string{"pipe_wait_us", "pipe_logits_us"} {
				_, err := strconv.ParseFloat(notes[key], 64)
				testkit.Must(t, err)
			}
		}
		testkit.Must(t, decoder.Close())
	}
}

func TestReplaysAreCountedByTheWorker(t *testing.T) {
	for script, want := range map[string]int{"": 2, "replay:uncounted": 0, "replay:raise": 0} {
		session := newRig(t, script).session(t, 8)
		testkit.Must(t, session.Prefill([]int32{1}))
		graph, err := session.Capture()
		testkit.Must(t, err)
		_, _ = graph.Replay(), graph.Replay() // a failure may or may not have surfaced yet
		if got := graph.Replays(); got != want {
			t.Errorf("with script %q there are %d replays, want %d", script, got, want)
		}
	}
}

func TestWeightsArriveAsTTNNStoresThem(t *testing.T) {
	const width, firstChunk = 128, chunkBytes / (128 * bf16.Size)
	r, model := newRig(t, ""), testkit.Model(t, "seeded:tiny")
	model.Config.Vocabulary = firstChunk + 3
	model.Weights.Head.Shape[0] = model.Config.Vocabulary
	backendtest.Open(t, r.device(t, 0), model, devices.Options{Positions: 33})
	received := func(name string) []byte { return testkit.Read(t, filepath.Join(r.notes, name)) }
	filled := func(t *models.Tensor) []byte {
		data := make([]byte, t.Bytes())
		t.Seed.Fill(data, 0)
		return data
	}
	// Row r of a matrix is column r on the device, where tiles of 32 hold four faces of 16, all in rows.
	tiled := func(rows []byte) (out []byte) {
		for top := 0; top < width; top += 32 {
			for left := 0; left < len(rows)/(width*bf16.Size); left += 32 {
				for i := range 32 * 32 {
					y, x := top+i/512*16+i/16%16, left+i/256%2*16+i%16
					out = append(out, rows[(x*width+y)*bf16.Size:][:bf16.Size]...)
				}
			}
		}
		return out
	}
	layer := model.Weights.Layers[1]
	head := append(filled(model.Weights.Head), make([]byte, (64*32-3)*width*bf16.Size)...)
	for name, want := range map[string][]byte{
		"head.0": tiled(head[:chunkBytes]), "head." + strconv.Itoa(firstChunk): tiled(head[chunkBytes:]),
		"norm.0": model.Weights.FinalNorm.Data, "embedding.0": filled(model.Weights.Embedding),
		"layers.1.qkv.0": tiled(slices.Concat(filled(layer.Query), filled(layer.Key), filled(layer.Value))),
	} {
		if !bytes.Equal(received(name), want) {
			t.Errorf("%s arrived changed", name)
		}
	}
	// The fastest pair turns one radian a position, and its two members are half a head apart.
	for name, want := range map[string]float32{"cos.0": -0.41615, "sin.0": 0.90930} {
		if table := received(name); len(table) != 256*64*bf16.Size || bf16.At(table, 2*64) != bf16.Round(want) || bf16.At(table, 2*64+32) != bf16.Round(want) {
			t.Errorf("%s has %d bytes, and %g at position 2, want %g", name, len(table), bf16.At(table, 2*64), want)
		}
	}
}

func TestAFailureSurfacesWithItsCause(t *testing.T) {
	for script, c := range map[string]struct {
		exit   int
		fatals bool
		words  []string
	}{
		"import:libnuma.so.1": {problem.ExitRefused, false, []string{"cannot load ttnn", "libnuma.so.1"}},
		"load:raise":          {problem.ExitIncomplete, true, []string{"loading seeded:tiny on tenstorrent:0", "at load", "it broke"}},
		"step:raise":          {problem.ExitIncomplete, true, []string{"at step", "it broke"}},
		"step:exit":           {problem.ExitIncomplete, true, []string{"exit status 9", "log"}},
		"tokens:babble":       {problem.ExitIncomplete, false, []string{"protocol", "not JSON"}},
		"logits:short":        {problem.ExitIncomplete, false, []string{"protocol", "1020 bytes where 1024"}},
		"close:exit":          {problem.ExitIncomplete, true, []string{"close", "exit status 9"}},
	} {
		t.Run(script, func(t *testing.T) {
			r := newRig(t, script)
			err := r.decode(t)
			testkit.WantError(t, err, c.exit, c.words...)
			if strings.Contains(err.Error(), "a frame") || fatal.MatchString(r.log()) != c.fatals {
				t.Errorf("the error is %v, and the log:\n%s", err, r.log())
			}
		})
	}
}

func TestAFailureOnAnotherTTNNNamesTheTestedOne(t *testing.T) {
	r := newRig(t, "build:raise")
	testkit.Write(t, filepath.Join(r.packages, "ttnn-0.75.0.dist-info", "METADATA"), "Name: ttnn\nVersion: 0.99.0\n")
	testkit.WantError(t, r.decode(t), problem.ExitIncomplete, "it broke", "this is ttnn 0.99.0", "tested with 0.75.0")
}

// decode takes a session from Open to Close, and returns its first error.
func (r rig) decode(t *testing.T) error {
	t.Helper()
	session, err := r.device(t, 0).Open(testkit.Model(t, "seeded:tiny"), devices.Options{Positions: 8})
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	if _, err := capture.NewDecoder(session, capture.Default, 256).Generate([]int32{1}, 4, nil); err != nil {
		return err
	}
	if err := session.Logits(make([]float32, 256)); err != nil {
		return err
	}
	return session.Close()
}

func TestTheSessionKeepsItsPromises(t *testing.T) {
	backendtest.RunSession(t, newRig(t, "").device(t, 0), "seeded:tiny")
}

func TestMisuseOfTheOneTraceIsAnError(t *testing.T) {
	r := newRig(t, "")
	session := r.session(t, 6)
	refused := func(what string, err error) {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
	testkit.Must(t, session.Prefill(backendtest.Prompt(5)))
	_, err := session.(devices.Tapper).Taps()
	refused("taps that were not asked for", err)
	graph, err := session.Capture()
	testkit.Must(t, err)
	_, err = session.Capture()
	refused("a second graph", err)
	testkit.Must(t, graph.Replay())
	testkit.Must(t, graph.Close())
	testkit.Must(t, session.Feed(1, 0))
	refused("a replay of a closed graph", graph.Replay())
	if graph.Replays() != 1 {
		t.Errorf("%d replays were counted, but one was accepted", graph.Replays())
	}
	testkit.Must(t, session.Close())
	if _, err := os.Stat(r.note(t, "opened").Scratch); err == nil || !strings.HasSuffix(r.log(), "scripted release\nscripted close\n") {
		t.Errorf("the worker left its files, or did not close the device:\n%s", r.log())
	}
}

func FuzzReadReply(f *testing.F) {
	for _, stream := range []string{"{\"bytes\":4}\nabcd", "{\"bytes\":4}\nab", "{\"bytes\":-1}\n", "{\"error\":\"x\"}\n", "null\n", "{"} {
		f.Add([]byte(stream), uint8(4))
	}
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		payload := make([]byte, size)
		r, err := readReply(bufio.NewReader(bytes.NewReader(stream)), payload)
		if _, rest, _ := bytes.Cut(stream, []byte("\n")); err == nil && r.Error == "" && (r.Bytes != len(payload) || !bytes.HasPrefix(rest, payload)) {
			t.Errorf("%q gave %+v and %q", stream, r, payload)
		}
	})
}
