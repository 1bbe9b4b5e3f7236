package capture

import (
	"github.com/capbench/capbench/internal/engine/op"
)

// afterForward does the host's part for each row, which is nothing unless the host picks or observes.
func (d *batchDecoder) afterForward(seated []seat) error {
	needsLogits := d.loop == OptOut
	for _, s := range seated {
		f := &d.flights[s.prompt]
		f.made++
		needsLogits = needsLogits || f.observe != nil
	}
	if !needsLogits {
		return nil
	}
	if d.loop != OptOut {
		defer d.steps.pause()() // observing is no part of the step
	}
	if err := d.batch.Logits(d.logits[:len(seated)*d.vocabulary], 0); err != nil {
		return err
	}
	for row, s := range seated {
		d.inspector.unround = func(dst []float32) error { return d.batch.UnroundedLogits(dst, row) }
		show := d.showDeviceRow
		if d.loop == OptOut {
			show = d.pickRow
		}
		if err := show(s, d.logits[row*d.vocabulary:][:d.vocabulary]); err != nil {
			return err
		}
	}
	return nil
}

func (d *batchDecoder) pickRow(s seat, logits []float32) (err error) {
	f, best := &d.flights[s.prompt], op.Best(logits, 0)
	f.next = best.Token()
	f.Tokens, f.NonFinite = append(f.Tokens, f.next), f.NonFinite || !best.Finite()
	if f.observe != nil {
		f.next, err = f.observe(f.made-1, logits, f.next)
	}
	return err
}

func (d *batchDecoder) showDeviceRow(s seat, logits []float32) error {
	f := &d.flights[s.prompt]
	if f.observe == nil {
		return nil
	}
	tokens, _, err := d.batch.Tokens(s.slot)
	if err != nil {
		return err
	}
	picked := tokens[len(tokens)-1]
	next, err := f.observe(f.made-1, logits, picked)
	if err != nil || next == picked {
		return err // feeding at every step would hide a device that fails to advance
	}
	return d.batch.Feed(s.slot, next)
}
