package gpu

import (
	"testing"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

func TestProjectRefusesWhatItsKernelWouldGetWrong(t *testing.T) {
	for word, rows := range map[string][]int{"not 4": {8, 8, 8, 8}, "not 6": {6, 8}} {
		o := op.Project{In: op.Input{Width: 8, Batch: 1}}
		for _, count := range rows {
			o.Weights = append(o.Weights, op.Matrix{Rows: count, Width: 8})
		}
		_, err := new(machine).launchesFor(o)
		testkit.WantError(t, err, problem.ExitRefused, word)
	}
}
