package gpu

import "github.com/capbench/capbench/internal/engine/op"

type pickArgs struct {
	candidates, state, history, slots Address
	count, historySize                int32
}

var pickKernel = entry[pickArgs]{name: "pick", threads: pickBlock}

func pickOperator() operator { return newOperator("pick", (*machine).pick, pickKernel.kernel()) }

func (m *machine) pick(o op.Pick) ([]Launch, error) {
	return pickKernel.launch(o.Batch, 1, pickArgs{
		m.address(o.Candidates), m.address(o.State), m.address(o.History), m.address(o.Slots),
		int32(int(o.Candidates.Size) / op.CandidateSize / o.Batch), int32(o.HistorySize),
	}), nil
}
