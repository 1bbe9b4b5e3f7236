package gpu

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/models"
)

// These many threads keep enough loads in flight to fill a large GPU's memory bus. They do not depend on the card,
// so that every card adds in the same order.
const (
	wantedThreads = 256 << 10
	attendThreads = 96 << 10
)

func (m *machine) launchesFor(o op.Op) ([]Launch, error) {
	if launches, err := m.batchLaunches(o); launches != nil {
		return launches, err
	}
	launch, err := m.launchFor(o)
	return []Launch{launch}, err
}

func (m *machine) launchFor(o op.Op) (Launch, error) {
	switch o := o.(type) {
	case op.Embed:
		args := embedArgs{m.address(o.Table), m.address(o.Tokens), m.address(o.Out), int32(o.Width / chunk)}
		return newLaunch("embed", ceilDiv(o.Width/chunk, block), o.Batch, args), nil
	case op.Project:
		name, args := m.project(o)
		return newLaunch(name, args.in.blocks(teamRows), 1, args), nil
	case op.Attend:
		spans := min(ceilDiv(o.Positions, minSpan), maxSpans, ceilDiv(attendThreads, o.Heads*attendBlock))
		return newLaunch("attend", o.Heads, spans, m.attend(o)), nil
	case op.Route:
		args := routeArgs{m.address(o.Logits), m.address(o.Choices), int32(o.Experts), int32(o.Active), flag(o.Normalize)}
		launch := newLaunch("route", o.Batch, 1, args)
		launch.Threads = o.Experts
		return launch, nil
	case op.Gate:
		args, err := m.gate(o)
		return newLaunch("gate", args.in.blocks(teamRows/2), o.Active, args), err
	case op.Mix:
		args, err := m.mix(o)
		return newLaunch("mix", args.in.blocks(teamRows), 1, args), err
	case op.Head:
		in := m.input(o.In, o.In.Rows(o.Weights), warp)
		args := headArgs{in, m.address(o.Weights), m.address(o.Logits), m.address(o.Unrounded), m.address(o.Candidates)}
		return newLaunch("head", in.blocks(teamRows), 1, args), nil
	case op.Pick:
		return newLaunch("pick", 1, 1, pickArgs{
			m.address(o.Candidates), m.address(o.State), m.address(o.History),
			int32(o.Candidates.Size / op.CandidateSize), int32(o.History.Size / op.Word),
		}), nil
	case op.Copy:
		words := int(o.Src.Size / op.Word)
		return newLaunch("copy", ceilDiv(words, block), 1, copyArgs{m.address(o.Dst), m.address(o.Src), int32(words)}), nil
	case op.Sweep:
		chunks := int(o.Src.Size / chunkBytes)
		return newLaunch("sweep", ceilDiv(chunks, block*sweepDepth), 1, sweepArgs{m.address(o.Src), m.address(o.Sink), uint64(chunks)}), nil
	}
	return Launch{}, fmt.Errorf("the GPU has no kernel for %T", o)
}

func newLaunch[Args any](name string, gridX, gridY int, args Args) Launch {
	k := kernelNamed(name)
	return Launch{Kernel: name, GridX: gridX, GridY: gridY, Threads: k.Threads, Args: mapped.Value(&args), Tiled: slices.Contains(TensorKernels(), k)}
}

func (m *machine) input(in op.Input, rows, team int) inputArgs {
	return inputArgs{m.address(in.X), m.address(in.Norm), in.Eps, int32(in.Width / chunk), log2(team), int32(rows)}
}

// teamSize gives a matrix with few rows more threads for each, as long as all of them have loads to make.
func teamSize(rows, width int) int {
	team := warp
	for team < block && ceilDiv(rows, teamRows)*team < wantedThreads && team*depth < width/chunk {
		team *= 2
	}
	return team
}

func (in inputArgs) blocks(rowsATeam int) int {
	return ceilDiv(int(in.rows), block>>in.teamShift*rowsATeam)
}

func (m *machine) project(o op.Project) (name string, args projectArgs) {
	args, rows := projectArgs{out: m.address(o.Out)}, 0
	for i := range args.matrices {
		if i > 0 {
			args.starts[i-1] = int32(rows)
		}
		if i < len(o.Weights) {
			args.matrices[i] = m.address(o.Weights[i])
			rows += o.In.Rows(o.Weights[i])
		}
	}
	args.in = m.input(o.In, rows, teamSize(rows, o.In.Width))
	if o.In.Norm.IsSet() {
		return "project_normed", args
	}
	return "project_residual", args
}

func (m *machine) gate(o op.Gate) (gateArgs, error) {
	stride, err := m.expertStride(o.Gates, o.Ups)
	rows := o.In.Rows(o.Gates[0])
	in := m.input(o.In, rows, teamSize(2*rows*o.Active, o.In.Width))
	return gateArgs{in, m.address(o.Gates[0]), m.address(o.Ups[0]), m.address(o.Choices), m.address(o.Out), stride}, err
}

func (m *machine) mix(o op.Mix) (mixArgs, error) {
	stride, err := m.expertStride(o.Downs)
	rows, joined := o.In.Rows(o.Downs[0]), o.In
	joined.Width *= o.Active
	in := m.input(joined, rows, teamSize(rows, joined.Width))
	return mixArgs{in, m.address(o.Downs[0]), m.address(o.Choices), m.address(o.Out), stride, int32(o.In.Width / chunk)}, err
}

// expertStride returns the distance from each expert's matrix to the next one's, in chunks.
func (m *machine) expertStride(roles ...[]op.Span) (uint64, error) {
	if len(roles[0]) == 1 {
		return 0, nil
	}
	stride := m.address(roles[0][1]) - m.address(roles[0][0])
	for _, matrices := range roles {
		for i, matrix := range matrices {
			if m.address(matrix) != m.address(matrices[0])+Address(i)*stride {
				return 0, errors.New("the experts' matrices are not evenly spaced")
			}
		}
	}
	return stride / chunkBytes, nil
}

func attentionScratch(heads, headSize int) int64 {
	return int64(heads * (1 + maxSpans*(headSize+2)) * op.Word)
}

func (m *machine) attend(o op.Attend) attendArgs {
	arrived := m.address(o.Scratch)
	return attendArgs{
		qkv: m.address(o.QKV), queryNorm: m.address(o.QueryNorm), keyNorm: m.address(o.KeyNorm), rotary: m.address(o.Rotary),
		keys: m.address(o.Keys), values: m.address(o.Values), position: m.address(o.Position),
		spans: arrived + Address(o.Heads*op.Word), arrived: arrived, out: m.address(o.Out), eps: o.Eps,
		heads: int32(o.Heads), kvHeads: int32(o.KVHeads), headSize: int32(o.HeadSize), positions: int32(o.Positions),
		laneShift: log2(o.HeadSize / chunk),
	}
}

func (m *machine) seed(span op.Span, seed *models.Seed) Launch {
	const groupBytes, mostBlocks = 8, 4096
	groups := int(span.Size / groupBytes)
	return newLaunch("seed", min(ceilDiv(groups, block), mostBlocks), 1, seedArgs{m.address(span), seed.Key, uint64(groups), seed.Step})
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// log2 rounds up.
func log2(n int) int32 { return int32(bits.Len(uint(n - 1))) }

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}
