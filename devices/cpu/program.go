package cpu

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
)

type program struct {
	machine *machine
	ops     [][]phase
}

func (m *machine) Compile(ops []op.Op) (op.Program, error) {
	if m.pool == nil {
		return nil, errClosed
	}
	compiled := program{machine: m, ops: make([][]phase, len(ops))}
	for i, o := range ops {
		switch o := o.(type) {
		case op.Embed:
			compiled.ops[i] = m.embed(o)
		case op.Project:
			compiled.ops[i] = m.project(o)
		case op.AddBias:
			compiled.ops[i] = m.addBias(o)
		case op.Recur:
			compiled.ops[i] = m.recur(o)
		case op.Attend:
			compiled.ops[i] = m.attend(o)
		case op.Route:
			compiled.ops[i] = m.route(o)
		case op.Gate:
			compiled.ops[i] = m.gate(o)
		case op.Mix:
			compiled.ops[i] = m.mix(o)
		case op.Head:
			compiled.ops[i] = m.head(o)
		case op.Pick:
			compiled.ops[i] = m.pick(o)
		case op.Gather:
			compiled.ops[i] = m.gather(o)
		case op.Copy:
			dst, src := m.bytes(o.Dst), m.bytes(o.Src)
			compiled.ops[i] = []phase{{1, func(*worker, int) { copy(dst, src) }}}
		case op.Sweep:
			compiled.ops[i] = m.sweep(o)
		case op.Place:
			compiled.ops[i] = m.place(o)
		case op.Normalize:
			compiled.ops[i] = m.normalize(o)
		case op.Pool:
			compiled.ops[i] = m.poolRanges(o)
		case op.Consult:
			compiled.ops[i] = m.consult(o)
		case op.Pair:
			compiled.ops[i] = m.pair(o)
		case op.Score:
			compiled.ops[i] = m.score(o)
		default:
			return nil, fmt.Errorf("the CPU has no kernel for %T", o)
		}
	}
	return compiled, nil
}

func (p program) Launch() error {
	for _, o := range p.ops {
		if err := p.machine.run(o); err != nil {
			return err
		}
	}
	return nil
}

func (p program) Capture() (devices.Graph, error) {
	return &graph{machine: p.machine, phases: slices.Concat(p.ops...)}, nil
}

type graph struct {
	machine *machine
	phases  []phase
	replays int
}

func (g *graph) Replay() error {
	if err := g.machine.run(g.phases); err != nil {
		return err
	}
	g.replays++
	return nil
}

func (g *graph) Replays() int { return g.replays }

func (g *graph) Close() error { return nil }

// Bytes is the size of the graph's list of phases. Their arguments belong to the program.
func (g *graph) Bytes() int64 { return int64(len(g.phases)) * int64(unsafe.Sizeof(phase{})) }
