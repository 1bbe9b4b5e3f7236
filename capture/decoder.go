// Package capture is the built-in engine: three greedy decode loops, written once for every backend.
package capture

import (
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
)

// A Loop is one way to drive the forward. All three run the same kernels.
type Loop string

const (
	// Default launches each kernel from the host, but keeps token, position and argmax on the device.
	Default Loop = "default"
	// OptOut copies each step's logits to the host, picks there, and uploads token and position.
	OptOut Loop = "opt-out"
	// Captured records the Default step once, and replays it once a token.
	Captured Loop = "captured"
)

// Loops returns all the loops, in the order that campaigns list them.
func Loops() []Loop { return []Loop{Default, OptOut, Captured} }

// ParseLoop reads a loop's name, in any letter case.
func ParseLoop(name string) (Loop, error) {
	if loop := Loop(strings.ToLower(strings.TrimSpace(name))); slices.Contains(Loops(), loop) {
		return loop, nil
	}
	return "", problem.BadInput("%q is not a built-in arm: use %s, %s or %s", name, Default, OptOut, Captured)
}

// A Generation is one prompt's continuation.
type Generation struct {
	Tokens  []int32
	Finite  bool // every logit was a number
	Prefill time.Duration
	Decode  time.Duration // from the first token to the last, both finished on the device
	Replays int

	began marks
}

// An Observer is shown each step's logits and the token picked from them, and returns the token to go on from.
// The logits are valid until it returns. Step 0 is the prefill.
type Observer func(step int, logits []float32, picked int32) (next int32, err error)

// A Decoder runs one loop on one session.
type Decoder struct {
	session    devices.Session
	loop       Loop
	graph      devices.Graph // recorded during the first request, and kept for all later ones
	vocabulary int
	logits     []float32 // made for the first request

	steps, captures *meter
}

// NewDecoder returns a decoder for a session whose model has the given vocabulary size.
func NewDecoder(session devices.Session, loop Loop, vocabulary int) *Decoder {
	return &Decoder{session: session, loop: loop, vocabulary: vocabulary, steps: newMeter(nil), captures: newMeter(nil)}
}

// Generate continues prompt by exactly maxTokens tokens: end-of-text does not stop it. observe may be nil.
// Observing waits for the device at every step, so the times then mean nothing.
func (d *Decoder) Generate(prompt []int32, maxTokens int, observe Observer) (Generation, error) {
	if _, err := ParseLoop(string(d.loop)); err != nil {
		return Generation{}, err
	}
	if err := d.makeRoom(); err != nil {
		return Generation{}, err
	}
	began := time.Now()
	if err := d.session.Prefill(prompt); err != nil {
		return Generation{}, err
	}
	g := Generation{Prefill: time.Since(began), began: marks{prefill: began}}

	var err error
	switch d.loop {
	case Default:
		err = d.decodeOnDevice(&g, d.session.Step, len(prompt), maxTokens, observe)
	case OptOut:
		err = d.decodeOnHost(&g, len(prompt), maxTokens, observe)
	case Captured:
		err = d.replay(&g, len(prompt), maxTokens, observe)
	}
	return g, err
}

func (d *Decoder) makeRoom() (err error) {
	if d.logits == nil {
		d.logits, err = roomForLogits(d.session, d.loop, d.vocabulary)
	}
	return err
}

// roomForLogits gives pinned memory to the loop that copies them while its clock runs.
func roomForLogits(session any, loop Loop, count int) ([]float32, error) {
	if pinner, able := session.(devices.Pinner); able && loop == OptOut {
		return pinner.PinLogits(count)
	}
	return make([]float32, count), nil
}

func (d *Decoder) replay(g *Generation, position, maxTokens int, observe Observer) error {
	if d.graph == nil {
		g.began.capture = time.Now()
		graph, err := d.session.Capture()
		if err != nil {
			return err
		}
		d.graph, g.began.captureTo = graph, time.Now()
	}
	before := d.graph.Replays()
	err := d.decodeOnDevice(g, d.graph.Replay, position, maxTokens, observe)
	g.Replays = d.graph.Replays() - before
	return err
}

// decodeOnDevice queues every step, and waits only once, for the last.
func (d *Decoder) decodeOnDevice(g *Generation, queueStep func() error, position, maxTokens int, observe Observer) (err error) {
	d.steps.start()
	g.began.decode = time.Now()
	for step := range maxTokens {
		if step > 0 {
			if err := queueStep(); err != nil {
				return err
			}
		}
		if observe != nil {
			if err := d.showDeviceStep(step, position+step, observe); err != nil {
				return err
			}
		}
	}
	d.steps.stop()
	g.Tokens, g.Finite, err = d.session.Tokens()
	g.Decode = time.Since(g.began.decode)
	return err
}

func (d *Decoder) showDeviceStep(step, position int, observe Observer) error {
	defer d.steps.pause()()
	if err := d.session.Logits(d.logits); err != nil {
		return err
	}
	tokens, _, err := d.session.Tokens()
	if err != nil {
		return err
	}
	picked := tokens[len(tokens)-1]
	next, err := observe(step, d.logits, picked)
	if err != nil || next == picked {
		return err // feeding at every step would repair a device that fails to advance, and hide the fault
	}
	return d.session.Feed(next, position)
}

func (d *Decoder) decodeOnHost(g *Generation, position, maxTokens int, observe Observer) error {
	g.Finite = true
	for step := 0; ; step++ {
		if err := d.session.Logits(d.logits); err != nil {
			return err
		}
		best := op.Best(d.logits, 0)
		next := best.Token()
		g.Tokens, g.Finite = append(g.Tokens, next), g.Finite && best.Finite()
		if step == 0 {
			d.steps.start()
			g.began.decode = time.Now()
		}
		var err error
		if observe != nil {
			next, err = observe(step, d.logits, next)
		}
		if err != nil || step+1 >= maxTokens {
			g.Decode = time.Since(g.began.decode)
			d.steps.stop()
			return err
		}
		if err := d.session.Feed(next, position+step); err != nil {
			return err
		}
		if err := d.session.Forward(); err != nil {
			return err
		}
	}
}

// Close releases the graph, and leaves the session open.
func (d *Decoder) Close() error {
	if d.graph == nil {
		return nil
	}
	return d.graph.Close()
}
