package forward

import (
	"errors"
	"fmt"

	"github.com/capbench/capbench/models"
)

// A Guard refuses the calls of a session that would take a device past its memory. Queued work cannot refuse for
// itself, so the guard mirrors the device's position. Each method is called before the session's of the same name.
type Guard struct {
	config    models.Config
	positions int
	next      int // -1 before the first request
}

// NewGuard returns the guard of a session with room for so many positions.
func NewGuard(config models.Config, positions int) *Guard {
	return &Guard{config: config, positions: positions, next: -1}
}

// Prefill admits a prompt, and moves to its end.
func (g *Guard) Prefill(prompt []int32) error {
	if err := g.config.CheckRequest(prompt, 0); err != nil {
		return err
	}
	if err := g.checkPosition(len(prompt) - 1); err != nil {
		return err
	}
	g.next = len(prompt)
	return nil
}

// Step admits a step or a replay, and moves on by one position.
func (g *Guard) Step() error {
	if err := g.Forward(); err != nil {
		return err
	}
	g.next++
	return nil
}

// Forward admits a forward that leaves the position as it is.
func (g *Guard) Forward() error {
	if g.next < 0 {
		return errors.New("there is no request to continue: call Prefill first")
	}
	return g.checkPosition(g.next)
}

// Feed admits the next input, and moves to its position.
func (g *Guard) Feed(token int32, position int) error {
	if err := g.config.CheckRequest([]int32{token}, 0); err != nil {
		return err
	}
	if err := g.checkPosition(position); err != nil {
		return err
	}
	g.next = position
	return nil
}

// Logits admits a buffer for one row of logits.
func (g *Guard) Logits(dst []float32) error {
	if len(dst) != g.config.Vocabulary {
		return fmt.Errorf("there are %d logits, but room for %d", g.config.Vocabulary, len(dst))
	}
	return nil
}

func (g *Guard) checkPosition(position int) error {
	if position < 0 || position >= g.positions {
		return fmt.Errorf("position %d is outside this session's %d: open it with more", position, g.positions)
	}
	return nil
}
