package tenstorrent

import (
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

type session struct {
	worker       *worker
	guard        *forward.Guard
	config       models.Config
	options      devices.Options
	architecture string // as ttnn found it
	graph        *graph // there is room for one trace
	captured     captureCost

	// waitsBefore is the worker's count of round trips when this request began to decode.
	waitsBefore int
}

// compiling is the time that the watchdog allows for a new shape's kernels, in steps.
const compiling = 5 * stepsPerPatience

func newSession(w *worker, model *models.Model, options devices.Options) (*session, error) {
	c := model.Config
	opened, err := w.call("open", args{"trace_region": traceRegion(c)}, nil)
	if err != nil {
		return nil, err
	}
	if err := w.load(chunksOf(weights(model, cachePositions(options.Positions)))); err != nil {
		return nil, err
	}
	w.backlog += compiling
	if _, err := w.await("build", shapeOf(c, options), nil); err != nil {
		return nil, err
	}
	if _, err := w.await("check_ties", nil, nil); err != nil {
		return nil, err
	}
	guard := forward.NewGuard(c, options.Positions)
	return &session{worker: w, guard: guard, config: c, options: options, architecture: opened.Architecture}, nil
}

// shapeOf gives the fields of worker/shape.py.
func shapeOf(c models.Config, options devices.Options) args {
	return args{
		"layers": c.Layers, "heads": c.Heads, "kv_heads": c.KVHeads, "head_size": c.HeadSize, "hidden": c.Hidden,
		"vocabulary": c.Vocabulary, "head_groups": headGroups(c.Vocabulary), "norm_eps": c.NormEps, "qk_norm": c.HasQKNorm(),
		"positions": cachePositions(options.Positions), "round_head": options.RoundHead, "taps": options.Taps,
	}
}

func (s *session) Prefill(prompt []int32) error {
	if err := s.guard.Prefill(prompt); err != nil {
		return err
	}
	s.worker.backlog += len(prompt)/tile + 2
	_, err := s.worker.await("prefill", args{"prompt": prompt}, nil)
	s.waitsBefore = s.worker.waits
	return err
}

func (s *session) Step() error { return s.queue("step", s.guard.Step) }

func (s *session) Forward() error { return s.queue("forward", s.guard.Forward) }

// queue sends a command that runs the forward at the next position, if that is admitted.
func (s *session) queue(op string, admit func() error) error {
	if err := admit(); err != nil {
		return err
	}
	s.worker.backlog++
	return s.worker.send(command{Op: op})
}

func (s *session) Logits(dst []float32) error { return s.readLogits(dst, nil) }

func (s *session) readLogits(dst []float32, with args) error {
	if err := s.guard.Logits(dst); err != nil {
		return err
	}
	_, err := s.worker.await("logits", with, mapped.Bytes(dst))
	return err
}

func (s *session) Feed(token int32, position int) error {
	if err := s.guard.Feed(token, position); err != nil {
		return err
	}
	return s.worker.send(command{Op: "feed", Args: args{"token": token, "position": position}})
}

func (s *session) Tokens() ([]int32, bool, error) {
	r, err := s.worker.await("tokens", nil, nil)
	return r.Tokens, r.Finite, err
}

func (s *session) Close() error { return s.worker.close() }
