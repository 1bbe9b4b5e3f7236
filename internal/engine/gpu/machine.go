package gpu

import (
	"errors"
	"runtime"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

type machine struct {
	driver Driver // nil once closed
	level  Level
	blocks []Address
	lent   op.Span

	// These are about the program that is being compiled.
	scratch  scratch
	relay    relay
	prepared preparedInputs
	routing  bool // the kernel that chooses experts may not have ended when the next starts
}

// onThread runs work with the GPU current. A context belongs to an OS thread, and goroutines move between them.
func (m *machine) onThread(work func() error) error {
	if m.driver == nil {
		return errors.New("the session is closed")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := m.driver.Bind(); err != nil {
		return err
	}
	return work()
}

// address returns null for a span that is not set.
func (m *machine) address(span op.Span) Address {
	if !span.IsSet() {
		return 0
	}
	return m.blocks[span.Block-1] + Address(span.Offset)
}

func (m *machine) Alloc(size int64) (span op.Span, err error) {
	err = m.onThread(func() error {
		address, err := m.driver.Alloc(max(size, 1))
		if err != nil {
			return err
		}
		m.blocks = append(m.blocks, address)
		span = op.Span{Block: len(m.blocks), Size: size}
		return m.driver.Zero(address, size)
	})
	return span, err
}

func (m *machine) Pin(size int) (memory []byte, err error) {
	err = m.onThread(func() error {
		memory, err = m.driver.Pin(size)
		return err
	})
	return memory, err
}

func (m *machine) Load(tensors []*models.Tensor) ([]op.Span, error) {
	spans, err := op.Pack(m, tensors)
	if err != nil {
		return nil, err
	}
	return spans, m.onThread(func() error {
		if slices.ContainsFunc(tensors, func(t *models.Tensor) bool { return t.Type.Quantised() }) {
			return m.uploadPlanes(spans, tensors)
		}
		for i, tensor := range tensors {
			if err := m.fill(spans[i], tensor); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m *machine) fill(span op.Span, tensor *models.Tensor) error {
	if tensor.Seed == nil {
		defer tensor.Unload()
		return m.driver.Upload(m.address(span), tensor.Data)
	}
	queue, err := m.driver.Prepare(m.seed(span, tensor.Seed))
	if err != nil {
		return err
	}
	return queue()
}

func (m *machine) Write(dst op.Span, src []byte) error {
	return m.onThread(func() error { return m.driver.Upload(m.address(dst.Slice(0, int64(len(src)))), src) })
}

func (m *machine) Zero(dst op.Span) error {
	return m.onThread(func() error { return m.driver.Zero(m.address(dst), dst.Size) })
}

func (m *machine) Read(dst []byte, src op.Span) error {
	return m.onThread(func() error { return m.driver.Download(dst, m.address(src.Slice(0, int64(len(dst))))) })
}

func (m *machine) MemoryInUse() (used int64, err error) {
	err = m.onThread(func() error {
		used, err = m.driver.MemoryInUse()
		return err
	})
	return used, err
}

func (m *machine) Compile(ops []op.Op) (op.Program, error) {
	compiled := &program{machine: m}
	return compiled, m.onThread(func() error {
		launches, err := m.launchesForAll(ops)
		if err != nil {
			return err
		}
		tiled := slices.ContainsFunc(launches, func(launch Launch) bool { return launch.Shared > 0 })
		for i, launch := range launches {
			// The first kernel waits for the last step to end, so that later ones may read that step's results early.
			launch.Overlap, launch.Tiled = i > 0 && !launches[i-1].EndsFirst, tiled
			queue, err := m.driver.Prepare(launch)
			if err != nil {
				return err
			}
			compiled.launches = append(compiled.launches, queue)
		}
		return nil
	})
}

func (m *machine) launchesForAll(ops []op.Op) (all []Launch, err error) {
	if err := m.layOutScratch(ops); err != nil {
		return nil, err
	}
	m.relay, m.prepared, m.routing = relay{}, preparedInputs{}, false
	for i, o := range ops {
		m.relay.pass(ops[i:])
		m.prepared.pass(o)
		launches, err := m.launchesFor(o)
		if err != nil {
			return nil, err
		}
		all = append(all, launches...)
	}
	return all, nil
}

func (m *machine) Close() error {
	if m.driver == nil {
		return nil
	}
	defer func() { m.driver = nil }()
	return m.onThread(func() error {
		var errs []error
		for _, address := range m.blocks {
			errs = append(errs, m.driver.Free(address))
		}
		return errors.Join(append(errs, m.driver.Close())...)
	})
}

type program struct {
	machine  *machine
	launches []func() error
}

func (p *program) Launch() error { return p.machine.onThread(p.queue) }

func (p *program) queue() error {
	for _, launch := range p.launches {
		if err := launch(); err != nil {
			return err
		}
	}
	return nil
}

func (p *program) Capture() (devices.Graph, error) {
	captured := &graph{machine: p.machine}
	return captured, p.machine.onThread(func() (err error) {
		captured.executable, err = p.machine.driver.Capture(p.queue)
		return err
	})
}

type graph struct {
	machine    *machine
	executable Executable // nil once closed
	replays    int
}

func (g *graph) Replay() error {
	if g.executable == nil {
		return errors.New("the graph is closed")
	}
	if err := g.machine.onThread(g.executable.Launch); err != nil {
		return err
	}
	g.replays++
	return nil
}

func (g *graph) Replays() int { return g.replays }

func (g *graph) Close() error {
	if g.executable == nil {
		return nil
	}
	defer func() { g.executable = nil }()
	return g.machine.onThread(g.executable.Close)
}
