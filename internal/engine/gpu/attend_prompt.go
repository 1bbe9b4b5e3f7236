package gpu

import "github.com/capbench/capbench/internal/engine/op"

type promptArgs struct {
	op      attendArgs
	queries Address
}

const halfSize = 2

var (
	fillCacheKernel = entry[promptArgs]{name: "fill_cache", threads: block}
	// Each keeps two tiles of keys, and two of values.
	attendPrompt128 = entry[promptArgs]{name: "attend_prompt_128", threads: tensorBlock, shared: 2 * tileKeys * (128 + tileValues) * halfSize, needs: TensorCores}
	attendPrompt256 = entry[promptArgs]{name: "attend_prompt_256", threads: tensorBlock, shared: 2 * tileKeys * (256 + tileValues) * halfSize, needs: TensorCores}
)

func attendPromptOperator() operator {
	return operator{file: "attend_prompt", kernels: []Kernel{fillCacheKernel.kernel(), attendPrompt128.kernel(), attendPrompt256.kernel()}}
}

func (m *machine) attendPrompt(o op.Attend, single attendArgs) []Launch {
	args := promptArgs{single, m.address(m.scratch.queries)}
	launches := fillCacheKernel.launch(o.Batch, ceilDiv(o.Heads+o.KVHeads, block/warp), args)
	if m.level == Portable {
		return append(launches, attendRowsKernel.launch3(o.Heads, 1, o.Batch, single)...)
	}
	kernel := attendPrompt128
	if o.HeadSize > 128 {
		kernel = attendPrompt256
	}
	return append(launches, kernel.launch3(o.Heads, ceilDiv(o.Batch, tileTokens), ceilDiv(o.HeadSize, tileValues), args)...)
}
