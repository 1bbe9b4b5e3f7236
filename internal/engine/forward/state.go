package forward

import "github.com/capbench/capbench/internal/engine/op"

// A layerState is what one layer remembers of requests. Each span has a part for each slot.
type layerState struct {
	// keys and values need no reset, since a request reads only the positions that it has written.
	keys, values op.Span
	// running is state that each token changes in place, and that a request must find zeroed. It may be unset.
	running op.Span
}

// stateSize returns the memory that all layers' states take.
func (b *buffers) stateSize() (size int64) {
	for _, state := range b.states {
		size += state.keys.Size + state.values.Size + state.running.Size
	}
	return size
}

// KeepState is a planted fault: from now on a request starts from the running state that the last one left.
func (l *loaded) KeepState() { l.keepsState = true }

// reset makes every layer forget a slot's last request.
func (l *loaded) reset(slot int) error {
	for _, state := range l.states {
		if !state.running.IsSet() || l.keepsState {
			continue
		}
		if err := l.machine.Zero(l.ofSlot(state.running, slot)); err != nil {
			return err
		}
	}
	return nil
}
