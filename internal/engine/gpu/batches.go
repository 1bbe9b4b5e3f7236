package gpu

import "github.com/capbench/capbench/internal/engine/op"

// batchLaunches returns the tensor-core launches for an operation on several tokens, or none if it is for one token
// or its kernel takes any number.
func (m *machine) batchLaunches(o op.Op) ([]Launch, error) {
	switch o := o.(type) {
	case op.Project:
		if o.In.Batch > 1 {
			name, args := m.project(o)
			return []Launch{tiled("batch_"+name, args, args.in, m.batch(o.In.Batch, op.Span{}, 1), 1)}, nil
		}
	case op.Gate:
		if o.In.Batch > 1 {
			args, err := m.gate(o)
			args.in.rows *= 2
			return []Launch{tiled("batch_gate", args, args.in, m.batch(o.In.Batch, o.Choices, o.Active), len(o.Gates))}, err
		}
	case op.Mix:
		if o.In.Batch > 1 {
			args, err := m.mix(o)
			args.in.chunks = args.expertChunks
			launches, batch := make([]Launch, o.Active), m.batch(o.In.Batch, o.Choices, o.Active)
			for rank := range launches {
				batch.rank = int32(rank)
				launches[rank] = tiled("batch_mix", args, args.in, batch, len(o.Downs))
			}
			return launches, err
		}
	case op.Attend:
		if o.Batch > 1 {
			args := batched[attendArgs]{m.attend(o), m.batch(o.Batch, op.Span{}, 1)}
			return []Launch{
				newLaunch("batch_rotate", o.Batch, ceilDiv(o.Heads+o.KVHeads, tensorBlock/warp), args),
				newLaunch("batch_attend", o.Heads, ceilDiv(o.Batch, tileTokens), args),
			}, nil
		}
	}
	return nil, nil
}

func (m *machine) batch(tokens int, choices op.Span, active int) batchArgs {
	return batchArgs{choices: m.address(choices), tokens: int32(tokens), active: int32(active), rank: -1}
}

// tiled gives a block to each tile of rows, for each expert or else for each tile of tokens.
func tiled[Args any](name string, args Args, in inputArgs, batch batchArgs, experts int) Launch {
	groups := experts
	if batch.choices == 0 {
		groups = ceilDiv(int(batch.tokens), tileTokens)
	}
	return newLaunch(name, groups, ceilDiv(int(in.rows), tileRows), batched[Args]{args, batch})
}
