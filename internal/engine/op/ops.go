package op

import (
	"reflect"
)

// An Op is one of the operations below. Activations are float32 with a row for each token of the batch.
type Op interface{ isOp() }

// Name returns the name of o's type, such as "Project".
func Name(o Op) string { return reflect.TypeOf(o).Name() }

func (Embed) isOp()   {}
func (Project) isOp() {}
func (AddBias) isOp() {}
func (Attend) isOp()  {}
func (Route) isOp()   {}
func (Gate) isOp()    {}
func (Mix) isOp()     {}
func (Head) isOp()    {}
func (Pick) isOp()    {}
func (Copy) isOp()    {}
func (Sweep) isOp()   {}

// Word is the size of a float32 or an int32.
const Word = 4

// An Input is what a matrix is multiplied by: X, after an RMS norm if Norm is set, and after the Damper if that is.
type Input struct {
	X            Span
	Norm         Matrix
	Eps          float32
	Damper       Damper
	Width, Batch int
}

// A Damper multiplies each value of an input by the sigmoid of a logit. Value i of token t has the one at
// t×Stride + i/Run×RunStride + i%Run, so that with a Run of 1 and no RunStride, all of a token's values share one.
type Damper struct {
	Logits                 Span
	Stride, Run, RunStride int
}

// Embed looks up the row of Table for each of Tokens.
type Embed struct {
	Table       Matrix
	Tokens, Out Span
	Batch       int
}

// Project multiplies by several matrices, whose outputs lie side by side in each row of Out. With a norm, it reads
// the residual stream and overwrites Out. Without one, Out is the residual stream, and it adds to it.
type Project struct {
	In      Input
	Weights []Matrix
	Out     Span
}

// AddBias adds float32 vectors, side by side, to each row of X.
type AddBias struct {
	X      Span
	Biases [3]Span
	Batch  int
}

// Attend normalises and rotates the queries and keys in QKV, stores keys and values in the cache, and attends
// from each token to all of its request's up to it. A row of padding gets zeros.
type Attend struct {
	QKV                Span
	QueryNorm, KeyNorm Matrix // optional
	Rotary             Span   // see models.Config.RotaryTable
	Keys, Values       Span   // [slot][KVHeads][Positions][HeadSize]
	Rows               Rows
	Scratch            Span // zeroed once, and then left to Attend
	Out                Span
	Eps                float32

	Heads, KVHeads, HeadSize, Positions, Batch int

	Unrotated int  // how many values at the end of each head are not rotated
	Pairs     bool // in QKV, the values that rotate together are neighbours; the cache has them half a head apart either way
	Gated     bool // in QKV, each query head is followed by as many other values
}

// QueryStride returns the distance in QKV from one query head to the next.
func (a Attend) QueryStride() int {
	if a.Gated {
		return 2 * a.HeadSize
	}
	return a.HeadSize
}

// Width returns the number of values in a row of QKV.
func (a Attend) Width() int { return a.Heads*a.QueryStride() + 2*a.KVHeads*a.HeadSize }

// A Choice is one expert that a token uses.
type Choice struct {
	Expert int32
	Weight float32
}

// ChoiceSize is the size of a [Choice].
const ChoiceSize = 2 * Word

// Route writes each token's Active best experts to Choices, best first and the lowest index among equals. Their
// weights are a softmax of Logits: over the chosen if Normalize is set, else over all.
type Route struct {
	Logits, Choices        Span
	Experts, Active, Batch int
	Normalize              bool
	Extra                  int // values in each row of Logits after the experts'
}

// Gate computes silu(Gates·x) × (Ups·x), after a norm. Without Choices there is one matrix of each. With them there is one for
// each expert, and Out holds a vector for each choice, scaled by its weight.
type Gate struct {
	In         Input
	Gates, Ups []Matrix
	Choices    Span
	Active     int // 1 without Choices
	Out        Span
}

// Mix multiplies each vector that a routed [Gate] wrote by its expert's matrix, and adds them all to Out.
type Mix struct {
	In      Input // Width is that of one vector
	Downs   []Matrix
	Choices Span
	Active  int
	Out     Span
}

// Head computes each token's logits, and reduces each [Traits.CandidateRows] of them to the [Candidate] of their best.
type Head struct {
	In                 Input
	Weights            Matrix
	Logits, Candidates Span
	Unrounded          Span // if set, it gets the exact logits, and the rest use them rounded to BF16
}

// Pick takes the best of each row's Candidates as the next token of its slot, appends it to the slot's History, and
// advances its position. It skips rows of padding.
type Pick struct {
	Candidates Span
	State      Span // a [State] for each slot
	History    Span // [slot][HistorySize]
	Slots      Span // for each row; if it is not set, the slot is 0

	HistorySize, Batch int
}

// State is what lives on the device between steps.
type State struct {
	NonFinite int32 // 1 once a logit of this request was NaN or infinite
	Picked    int32 // the length of the history
	Position  int32
	Token     int32
}

// The places of a [State]'s inputs, and its size.
const (
	PositionOffset = 2 * Word
	TokenOffset    = 3 * Word
	StateSize      = 4 * Word
)

// Copy copies Src to Dst.
type Copy struct{ Dst, Src Span }

// Sweep reads all of Src, whose size is a multiple of [SweepUnit], for the sake of the time that takes. If the only
// bit set in a stretch of it is the lowest of a word, it sets the word in Sink to 1.
type Sweep struct{ Src, Sink Span }

// SweepUnit is the stretch of memory that a thread takes in a [Sweep], or a multiple of it.
const SweepUnit = 1 << 20
