package gpu

import "github.com/capbench/capbench/internal/engine/op"

type pickArgs struct {
	candidates, state, history Address
	count, historySize         int32
}

var pickKernel = entry[pickArgs]{name: "pick", threads: pickBlock}

func pickOperator() operator { return newOperator("pick", (*machine).pick, pickKernel.kernel()) }

func (m *machine) pick(o op.Pick) ([]Launch, error) {
	return pickKernel.launch(1, 1, pickArgs{
		m.address(o.Candidates), m.address(o.State), m.address(o.History),
		int32(o.Candidates.Size / op.CandidateSize), int32(o.HistorySize),
	}), nil
}
