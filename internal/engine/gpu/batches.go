package gpu

import "github.com/capbench/capbench/internal/engine/op"

type batchArgs struct {
	choices              Address
	tokens, active, rank int32
}

type batched[Args any] struct {
	op    Args
	batch batchArgs
}

var (
	batchProjectNormed   = entry[batched[projectArgs]]{"batch_project_normed", block, true}
	batchProjectResidual = entry[batched[projectArgs]]{"batch_project_residual", block, true}
	batchGateKernel      = entry[batched[gateArgs]]{"batch_gate", block, true}
	batchMixKernel       = entry[batched[mixArgs]]{"batch_mix", block, true}
	batchRotateKernel    = entry[batched[attendArgs]]{"batch_rotate", tensorBlock, true}
	batchAttendKernel    = entry[batched[attendArgs]]{"batch_attend", tensorBlock, true}
)

// TensorKernels lists the further kernels that [Source] has for NVIDIA's sm_80 and later.
func TensorKernels() []Kernel {
	return []Kernel{
		batchProjectNormed.kernel(), batchProjectResidual.kernel(), batchGateKernel.kernel(), batchMixKernel.kernel(),
		batchRotateKernel.kernel(), batchAttendKernel.kernel(),
	}
}

func (m *machine) batchProject(o op.Project, args projectArgs) []Launch {
	kernel := batchProjectResidual
	if o.In.Norm.IsSet() {
		kernel = batchProjectNormed
	}
	return tiled(kernel, args, args.in, m.batch(o.In.Batch, op.Span{}, 1), 1)
}

func (m *machine) batchGate(o op.Gate, args gateArgs) []Launch {
	args.in.rows *= 2
	return tiled(batchGateKernel, args, args.in, m.batch(o.In.Batch, o.Choices, o.Active), len(o.Gates))
}

func (m *machine) batchMix(o op.Mix, args mixArgs) (launches []Launch) {
	args.in.chunks = args.expertChunks
	batch := m.batch(o.In.Batch, o.Choices, o.Active)
	for batch.rank = 0; batch.rank < batch.active; batch.rank++ {
		launches = append(launches, tiled(batchMixKernel, args, args.in, batch, len(o.Downs))...)
	}
	return launches
}

func (m *machine) batchAttend(o op.Attend, single attendArgs) []Launch {
	args := batched[attendArgs]{single, m.batch(o.Batch, op.Span{}, 1)}
	return append(
		batchRotateKernel.launch(o.Batch, ceilDiv(o.Heads+o.KVHeads, tensorBlock/warp), args),
		batchAttendKernel.launch(o.Heads, ceilDiv(o.Batch, tileTokens), args)...)
}

func (m *machine) batch(tokens int, choices op.Span, active int) batchArgs {
	return batchArgs{choices: m.address(choices), tokens: int32(tokens), active: int32(active), rank: -1}
}

// tiled gives a block to each tile of rows, for each expert or else for each tile of tokens.
func tiled[Args any](kernel entry[batched[Args]], args Args, in inputArgs, batch batchArgs, experts int) []Launch {
	groups := experts
	if batch.choices == 0 {
		groups = ceilDiv(int(batch.tokens), tileTokens)
	}
	return kernel.launch(groups, ceilDiv(int(in.rows), tileRows), batched[Args]{args, batch})
}
