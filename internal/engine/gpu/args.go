package gpu

// These structs mirror the kernels' parameters, field for field.

type inputArgs struct {
	x, norm                 Address
	eps                     float32
	chunks, teamShift, rows int32
}

type projectArgs struct {
	in       inputArgs
	matrices [3]Address
	out      Address
	starts   [2]int32
}

type gateArgs struct {
	in                       inputArgs
	gates, ups, choices, out Address
	expertStride             uint64
}

type mixArgs struct {
	in                  inputArgs
	downs, choices, out Address
	expertStride        uint64
	expertChunks        int32
}

type headArgs struct {
	in                                     inputArgs
	weights, logits, unrounded, candidates Address
}

type attendArgs struct {
	qkv, queryNorm, keyNorm, rotary, keys, values, position, spans, arrived, out Address

	eps                                            float32
	heads, kvHeads, headSize, positions, laneShift int32
}

type embedArgs struct {
	table, tokens, out Address
	chunks             int32
}

type routeArgs struct {
	logits, choices            Address
	experts, active, normalize int32
}

type pickArgs struct {
	candidates, state, history Address
	count, historySize         int32
}

type copyArgs struct {
	dst, src Address
	words    int32
}

type seedArgs struct {
	out         Address
	key, groups uint64
	step        float32
}

type sweepArgs struct {
	src, sink Address
	chunks    uint64
}

type batchArgs struct {
	choices              Address
	tokens, active, rank int32
}

type batched[Args any] struct {
	op    Args
	batch batchArgs
}
