package gpu

import (
	"errors"

	"github.com/capbench/capbench/internal/engine/op"
)

// wantedThreads keep enough loads in flight to fill a large GPU's memory bus. It does not depend on the card, so that
// every card adds in the same order.
const wantedThreads = 256 << 10

type inputArgs struct {
	x, norm                 Address
	eps                     float32
	chunks, teamShift, rows int32
}

func (m *machine) input(in op.Input, rows, team int) inputArgs {
	return inputArgs{m.address(in.X), m.address(in.Norm.Span), in.Eps, int32(in.Width / chunk), log2(team), int32(rows)}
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

// expertStride returns the distance from each expert's matrix to the next one's, in chunks.
func (m *machine) expertStride(roles ...[]op.Matrix) (uint64, error) {
	if len(roles[0]) == 1 {
		return 0, nil
	}
	stride := m.address(roles[0][1].Span) - m.address(roles[0][0].Span)
	for _, matrices := range roles {
		for i, matrix := range matrices {
			if m.address(matrix.Span) != m.address(matrices[0].Span)+Address(i)*stride {
				return 0, errors.New("the experts' matrices are not evenly spaced")
			}
		}
	}
	return stride / chunkBytes, nil
}
