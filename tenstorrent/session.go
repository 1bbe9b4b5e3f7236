package tenstorrent

import (
	"errors"
	"fmt"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

type session struct {
	worker       *worker
	config       models.Config
	options      devices.Options
	architecture string // as ttnn found it
	graph        *graph // there is room for one trace

	// next mirrors the device's position, so that a step past the cache is refused instead of queued. It is -1
	// before the first request.
	next int
	// waitsBefore is the worker's count of round trips when this request began to decode.
	waitsBefore int
}

func newSession(w *worker, model *models.Model, options devices.Options) (*session, error) {
	c, positions := model.Config, wholeTiles(options.Positions)
	opened, err := w.call("open", args{"trace_region": traceRegion(c)}, nil)
	if err != nil {
		return nil, err
	}
	for _, item := range weights(model, positions) {
		if err := w.load(item); err != nil {
			return nil, err
		}
	}
	_, err = w.await("build", args{
		"layers": c.Layers, "heads": c.Heads, "kv_heads": c.KVHeads, "head_size": c.HeadSize,
		"norm_eps": c.NormEps, "qk_norm": c.HasQKNorm(), "positions": positions, "round_head": options.RoundHead, "taps": options.Taps,
	}, nil)
	return &session{worker: w, config: c, options: options, architecture: opened.Architecture, next: -1}, err
}

func (s *session) Prefill(prompt []int32) error {
	if err := s.config.CheckRequest(prompt, 0); err != nil {
		return err
	}
	if len(prompt) > s.options.Positions {
		return s.outOfPositions(len(prompt) - 1)
	}
	s.worker.backlog += len(prompt)
	_, err := s.worker.await("prefill", args{"prompt": prompt}, nil)
	s.next, s.waitsBefore = len(prompt), s.worker.waits
	return err
}

func (s *session) Step() error { return s.queue("step", 1) }

func (s *session) Forward() error { return s.queue("forward", 0) }

// queue sends a command that runs the forward at the next position, and moves that on by advance.
func (s *session) queue(op string, advance int) error {
	if s.next < 0 {
		return errors.New("there is no request to continue: call Prefill first")
	}
	if s.next >= s.options.Positions {
		return s.outOfPositions(s.next)
	}
	s.next += advance
	s.worker.backlog++
	return s.worker.send(command{Op: op})
}

func (s *session) outOfPositions(position int) error {
	return fmt.Errorf("position %d is outside this session's %d: open it with more", position, s.options.Positions)
}

func (s *session) Logits(dst []float32) error { return s.readLogits(dst, nil) }

func (s *session) readLogits(dst []float32, with args) error {
	if len(dst) != s.config.Vocabulary {
		return fmt.Errorf("there are %d logits, but room for %d", s.config.Vocabulary, len(dst))
	}
	_, err := s.worker.await("logits", with, mapped.Bytes(dst))
	return err
}

func (s *session) Feed(token int32, position int) error {
	if err := s.config.CheckRequest([]int32{token}, 0); err != nil {
		return err
	}
	if position < 0 || position >= s.options.Positions {
		return s.outOfPositions(position)
	}
	s.next = position
	return s.worker.send(command{Op: "feed", Args: args{"token": token, "position": position}})
}

func (s *session) Tokens() ([]int32, bool, error) {
	r, err := s.worker.await("tokens", nil, nil)
	return r.Tokens, r.Finite, err
}

func (s *session) Close() error { return s.worker.close() }
