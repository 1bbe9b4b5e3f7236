package op

import "github.com/capbench/capbench/models"

// Recur takes tokens through a layer of Gated DeltaNet, and changes their requests' state in place. A row of padding
// gets zeros. For each token and value head, with S the head's matrix:
//
//	q, k, v = silu(convolution of the channels over the last Taps tokens)
//	q, k    = q / |q| / √KeySize, k / |k|
//	α, β    = exp(Decay × softplus(alpha + AlphaBias)), sigmoid(beta)
//	S       = αS, and then S + β(v − Sk)kᵀ
//	out     = Norm × rms-normalised(Sq) × silu(gate)
type Recur struct {
	models.DeltaNet
	In                                  Span // a row has the channels, the gates, then each head's beta, then each one's alpha
	Convolution, Decay, AlphaBias, Norm Span // float32
	State                               Span // [slot][ValueHeads][HeadState]
	Rows                                Rows
	Out                                 Span
	Eps                                 float32
	Batch                               int
}

func (Recur) isOp() {}

// LengthEps keeps the length of a [Recur]'s queries and keys from being zero. It is added to the square.
const LengthEps = 1e-6

// Width returns the number of values in a row of In.
func (r Recur) Width() int { return r.Channels() + r.Values() + 2*r.ValueHeads }

// HeadChannels returns the size of one value head's query, key and value.
func (r Recur) HeadChannels() int { return 2*r.KeySize + r.ValueSize }

// HeadState returns the number of values that one head remembers: its matrix, [ValueSize][KeySize], and then its
// channels in the last Taps − 1 tokens, oldest first. Heads that share a key each have a copy, so none waits for another.
func (r Recur) HeadState() int { return r.ValueSize*r.KeySize + (r.Taps-1)*r.HeadChannels() }

// KeyHead returns the head whose query and key a value head uses.
func (r Recur) KeyHead(valueHead int) int {
	if r.Tiled {
		return valueHead % r.KeyHeads
	}
	return valueHead / (r.ValueHeads / r.KeyHeads)
}
