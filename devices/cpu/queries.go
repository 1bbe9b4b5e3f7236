package cpu

import "math"

const (
	queryRun = 16  // the most queries that attend together
	keyTile  = 128 // keys or values that stay in a core's own cache while those queries pass
)

// A query attends to the first count rows of the keys and values. The result replaces its vector.
type query struct {
	vector []float32
	count  int
}

// attendRoom returns the scratch that [machine.attendTogether] needs.
func attendRoom(queries []query) int {
	last := queries[len(queries)-1]
	return len(queries)*last.count + len(last.vector)
}

// attendTogether takes queries whose counts do not fall. Each sums over the same tiles as it would alone, so its
// neighbours change no bit of it.
func (m *machine) attendTogether(scratch []float32, queries []query, keys, values []float32) {
	size, longest := len(queries[0].vector), queries[len(queries)-1].count
	part, allScores := scratch[:size], scratch[size:]
	inTiles := func(visit func(index, first int, scores []float32)) {
		for first := 0; first < longest; first += keyTile {
			for i, q := range queries {
				if first < q.count {
					visit(i, first, row(allScores, i, longest)[first:min(first+keyTile, q.count)])
				}
			}
		}
	}

	inTiles(func(i, first int, scores []float32) { m.kernels.Dots(scores, keys[first*size:], queries[i].vector) })
	var shares [queryRun]float32
	for i, q := range queries {
		shares[i] = 1 / m.toWeights(row(allScores, i, longest)[:q.count], float32(1/math.Sqrt(float64(size))))
		clear(q.vector)
	}
	inTiles(func(i, first int, weights []float32) {
		m.kernels.Weigh(part, values[first*size:], weights)
		out, share := queries[i].vector, shares[i]
		for j, value := range part {
			out[j] += value * share
		}
	})
}

// toWeights replaces scores by the exponentials of a softmax, and returns their sum.
func (m *machine) toWeights(scores []float32, scale float32) float32 {
	highest := scores[0]
	for _, score := range scores {
		if score > highest {
			highest = score
		}
	}
	// A weight under e^−60 counts for nothing, and a subnormal product would take a hundred times as long.
	const floor = -60
	for i, score := range scores {
		scores[i] = (score - highest) * scale
		if scores[i] < floor {
			scores[i] = floor
		}
	}
	m.kernels.Exp(scores)
	return sum(scores)
}
