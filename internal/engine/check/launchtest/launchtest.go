// Package launchtest holds a GPU backend to the calls that it must make of its driver, with the fake one.
package launchtest

import (
	"reflect"
	"slices"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/gpu/fakedriver"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// A Backend is a vendor's package over the fake driver.
type Backend struct {
	Open     func(*testing.T, *fakedriver.GPU) devices.Device
	Overlaps bool // kernels may start before the one before has ended
}

const positions = 300

// Run runs every test.
func Run(t *testing.T, backend Backend) {
	t.Run("a dense step", func(t *testing.T) { backend.stepIs(t, "qwen3", denseStep) })
	t.Run("a mixture's step", func(t *testing.T) { backend.stepIs(t, "qwen3_moe", mixtureStep) })
	t.Run("a type's code is loaded only for a model that has it", backend.loadsOnlyTheModelsTypes)
	t.Run("a quantised step prepares its inputs on the way", backend.preparesInputsOnTheWay)
	t.Run("DeltaNet's four BF16 matrices are read where they lie", backend.widensNoBF16)
	t.Run("a graph holds the step", backend.graphHoldsTheStep)
	t.Run("replays are the driver's", backend.replaysAreTheDrivers)
	t.Run("only opt-out waits for each token", backend.onlyOptOutWaits)
	t.Run("each bucket has its graph", backend.eachBucketHasItsGraph)
	t.Run("a batch is host-free", backend.aBatchIsHostFree)
	t.Run("a decision's graphs hold what is otherwise launched", backend.decisionGraphsHoldTheLaunches)
	t.Run("the head's launches", backend.headIs)
	t.Run("only opt-out takes hidden states to the host", backend.onlyOptOutRelays)
}

func checkpoint(t *testing.T, family string) *models.Model {
	return testkit.Model(t, testkit.Data(t, "checkpoints", family))
}

// session opens a session on a card of its own, which must be left empty.
func (b Backend) session(t *testing.T, model *models.Model, options devices.Options) (*fakedriver.GPU, devices.Session) {
	card := fakedriver.New()
	t.Cleanup(func() {
		if card.Held != 0 {
			t.Errorf("%d allocations, streams, modules or graphs were not given back", card.Held)
		}
	})
	options.Positions = positions
	return card, backendtest.Open(t, b.Open(t, card), model, options)
}

// launched returns the launches that work makes outside a graph.
func launched(t *testing.T, card *fakedriver.GPU, work func() error) []fakedriver.Launch {
	card.Launches = nil
	testkit.Must(t, work())
	return card.Launches
}

func (b Backend) stepIs(t *testing.T, family string, want step) {
	model := checkpoint(t, family)
	card, session := b.session(t, model, devices.Options{})
	testkit.Must(t, session.Prefill(backendtest.Prompt(1)))
	got := launched(t, card, session.Step)
	want.check(t, card, model, got)
	for i, launch := range got {
		if launch.Overlap != (b.Overlaps && i > 0) {
			t.Errorf("launch %d, of %s: overlap is %t", i, launch.Kernel, launch.Overlap)
		}
	}
}

func (b Backend) loadsOnlyTheModelsTypes(t *testing.T) {
	for family, types := range map[string]int{"qwen3_moe": 0, "gguf_qwen35": 3} {
		card, session := b.session(t, checkpoint(t, family), devices.Options{})
		testkit.Must(t, session.Prefill(backendtest.Prompt(40)))
		if card.Modules != 1+types {
			t.Errorf("%s: %d modules were loaded, want the core and %d more", family, card.Modules, types)
		}
	}
}

func (b Backend) preparesInputsOnTheWay(t *testing.T) {
	card, session := b.session(t, checkpoint(t, "gguf_qwen35moe"), devices.Options{})
	testkit.Must(t, session.Prefill(backendtest.Prompt(1)))
	var preparing []int
	got := launched(t, card, session.Step)
	for i, launch := range got {
		if launch.Kernel == "prepare_input" {
			preparing = append(preparing, i)
		}
	}
	if want := []int{1, len(got) - 3}; !slices.Equal(preparing, want) {
		t.Errorf("launches %v only prepare an input, want %v: after the embedding and before the head", preparing, want)
	}
}

func (b Backend) widensNoBF16(t *testing.T) {
	card, session := b.session(t, testkit.Model(t, "seeded:tiny-hybrid"), devices.Options{})
	for _, launch := range launched(t, card, func() error { return session.Prefill(backendtest.Prompt(40)) }) {
		if launch.Kernel == "widen_BF16" {
			t.Fatalf("got %+v", launch)
		}
	}
}

func (b Backend) graphHoldsTheStep(t *testing.T) {
	card, session := b.session(t, checkpoint(t, "qwen3_moe"), devices.Options{Taps: true})
	testkit.Must(t, session.Prefill(backendtest.Prompt(3)))
	eager := launched(t, card, session.Step)
	card.Launches = nil
	graph, err := session.Capture()
	testkit.Must(t, err)
	defer graph.Close()
	if len(card.Launches) > 0 || len(card.Graphs) != 1 || card.Graphs[0].Replays > 0 {
		t.Fatalf("capturing made %d launches and the graphs %+v, want one graph that has not run", len(card.Launches), card.Graphs)
	}
	if !reflect.DeepEqual(card.Graphs[0].Launches, eager) {
		t.Errorf("the graph holds\n%+v\nbut a step launches\n%+v", card.Graphs[0].Launches, eager)
	}
}

func (b Backend) replaysAreTheDrivers(t *testing.T) {
	model := checkpoint(t, "qwen3")
	card, session := b.session(t, model, devices.Options{})
	prefill := len(launched(t, card, func() error { return session.Prefill(backendtest.Prompt(3)) }))
	decoder := capture.NewDecoder(session, capture.Captured, model.Config.Vocabulary)
	defer decoder.Close()
	replays := 0
	for _, maxTokens := range []int{9, 4} {
		card.Launches = nil
		g, err := decoder.Generate(backendtest.Prompt(3), maxTokens, nil)
		testkit.Must(t, err)
		replays += maxTokens - 1
		if g.Replays != maxTokens-1 || len(card.Graphs) != 1 || card.Graphs[0].Replays != replays {
			t.Errorf("%d tokens: %d replays were reported, and the driver has launched the first of %d graphs %d times",
				maxTokens, g.Replays, len(card.Graphs), card.Graphs[0].Replays)
		}
		if len(card.Launches) != prefill {
			t.Errorf("%d tokens: %d launches outside the graph, but the prompt needs %d", maxTokens, len(card.Launches), prefill)
		}
	}
}

func (b Backend) onlyOptOutWaits(t *testing.T) {
	const extraTokens = 10
	model := checkpoint(t, "qwen3")
	for loop, each := range map[capture.Loop]int{capture.Default: 0, capture.Captured: 0, capture.OptOut: 1} {
		var traffic [2][3]int
		for i := range traffic {
			card, session := b.session(t, model, devices.Options{})
			decoder := capture.NewDecoder(session, loop, model.Config.Vocabulary)
			_, err := decoder.Generate(backendtest.Prompt(3), 2+i*extraTokens, nil)
			testkit.Must(t, err)
			traffic[i] = [...]int{card.Waits, card.Downloads, card.Uploads}
			testkit.Must(t, decoder.Close())
		}
		for i, what := range []string{"waits", "downloads", "uploads"} {
			if extra := traffic[1][i] - traffic[0][i]; extra != each*extraTokens {
				t.Errorf("%s: %d more tokens took %d more %s, want %d", loop, extraTokens, extra, what, each*extraTokens)
			}
		}
	}
}
