package op

import "math"

// A Candidate packs a logit and its token so that the greatest is the greedy choice, in whatever order they are
// compared: the highest logit, and the lowest id among equals. A non-finite logit beats all others, so that it
// cannot go unnoticed. Zero loses to every candidate.
type Candidate uint64

// CandidateSize is the size of a [Candidate].
const CandidateSize = 8

const (
	signBit       = 1 << 31
	exponentBits  = 0xff << 23
	nonFiniteRank = math.MaxUint32
)

// Best returns the greatest candidate among logits, the first of which belongs to token first.
func Best(logits []float32, first int32) Candidate {
	var best uint32
	var at int
	highest := float32(math.Inf(-1))
	for i, logit := range logits {
		// The host-staged arm pays for this loop on every token, so nearly all logits leave by two plain comparisons.
		if logit <= highest && logit >= -math.MaxFloat32 {
			continue
		}
		if r := rank(logit); r > best {
			best, at, highest = r, i, logit
		}
	}
	return Candidate(best)<<32 | Candidate(^uint32(first+int32(at)))
}

// rank maps floats to integers in the same order.
func rank(logit float32) uint32 {
	bits := math.Float32bits(logit)
	switch {
	case bits&exponentBits == exponentBits:
		return nonFiniteRank
	case bits == signBit: // −0 equals +0
		return signBit
	}
	return bits ^ (uint32(int32(bits)>>31) | signBit)
}

// Token returns the candidate's id.
func (c Candidate) Token() int32 { return int32(^uint32(c)) }

// Finite reports whether the candidate's logit is a number.
func (c Candidate) Finite() bool { return c>>32 != nonFiniteRank }
