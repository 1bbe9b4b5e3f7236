package forward

import "github.com/capbench/capbench/internal/engine/op"

// A layerState is what one layer remembers of a request.
type layerState struct {
	// keys and values need no reset, since a request reads only the positions that it has written.
	keys, values op.Span
	// running is state that each token changes in place, and that a request must find zeroed. It may be unset.
	running op.Span
}

// reset makes every layer forget the last request.
func (s *session) reset() error {
	for _, state := range s.states {
		if !state.running.IsSet() {
			continue
		}
		if err := s.machine.Zero(state.running); err != nil {
			return err
		}
	}
	return nil
}
