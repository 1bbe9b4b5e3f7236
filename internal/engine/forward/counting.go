package forward

import (
	"time"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/records"
)

// A countingMachine counts all that a session asks of its machine. It adds a few integers to a step, so it stays on
// in timed legs.
type countingMachine struct {
	op.Machine
	immediate bool // work is done by the time that it has been queued, so queueing takes as long as the device is busy

	graphs, kernels, reads, readBytes, writes, writtenBytes int
	busy                                                    time.Duration

	captures      int
	capturing     time.Duration
	capturedBytes int64
}

// What a machine, its programs and its graphs may know of themselves.
type (
	immediateMachine interface{ RunsAtOnce() }
	kernelCounter    interface{ Kernels() int } // without it, each operation is one kernel
	sizedGraph       interface{ Bytes() int64 } // without it, a graph takes what the device's free memory loses
)

func newCountingMachine(machine op.Machine) *countingMachine {
	_, immediate := machine.(immediateMachine)
	return &countingMachine{Machine: machine, immediate: immediate}
}

// Counts implements [devices.Counter].
func (l *loaded) Counts() records.Counts {
	m := l.machine
	counts := records.Counts{
		records.Graphs: float64(m.graphs), records.Kernels: float64(m.kernels), records.Waits: float64(m.reads),
		records.ToHost: float64(m.reads), records.ToHostBytes: float64(m.readBytes),
		records.ToDevice: float64(m.writes), records.ToDeviceBytes: float64(m.writtenBytes),
		records.Captures: float64(m.captures), records.CaptureSeconds: m.capturing.Seconds(), records.CaptureBytes: float64(m.capturedBytes),
	}
	if m.immediate {
		counts[records.BusySeconds] = m.busy.Seconds()
	}
	return counts
}

func (m *countingMachine) Write(dst op.Span, src []byte) error {
	m.writes++
	m.writtenBytes += len(src)
	return m.Machine.Write(dst, src)
}

func (m *countingMachine) Read(dst []byte, src op.Span) error {
	m.reads++
	m.readBytes += len(dst)
	return m.Machine.Read(dst, src)
}

func (m *countingMachine) Compile(ops []op.Op) (op.Program, error) {
	program, err := m.Machine.Compile(ops)
	if err != nil {
		return nil, err
	}
	counted := &countingProgram{Program: program, machine: m, kernels: len(ops)}
	if counter, able := program.(kernelCounter); able {
		counted.kernels = counter.Kernels()
	}
	return counted, nil
}

func (m *countingMachine) queue(work func() error) error {
	if !m.immediate {
		return work()
	}
	began := time.Now()
	err := work()
	m.busy += time.Since(began)
	return err
}

type countingProgram struct {
	op.Program
	machine *countingMachine
	kernels int
}

func (p *countingProgram) Launch() error {
	p.machine.kernels += p.kernels
	return p.machine.queue(p.Program.Launch)
}

func (p *countingProgram) Capture() (devices.Graph, error) {
	m := p.machine
	before := m.deviceMemory()
	began := time.Now()
	graph, err := p.Program.Capture()
	if err != nil {
		return nil, err
	}
	m.captures++
	m.capturing += time.Since(began)
	if sized, able := graph.(sizedGraph); able {
		m.capturedBytes += sized.Bytes()
	} else {
		m.capturedBytes += m.deviceMemory() - before
	}
	return countingGraph{graph, m}, nil
}

// deviceMemory leaves out the host's, which is slow to read and moves for many reasons.
func (m *countingMachine) deviceMemory() int64 {
	if m.immediate {
		return 0
	}
	used, _ := m.MemoryInUse() // a device that has failed says so at its next wait
	return used
}

type countingGraph struct {
	devices.Graph
	machine *countingMachine
}

func (g countingGraph) Replay() error {
	g.machine.graphs++
	return g.machine.queue(g.Graph.Replay)
}
