package op

// These are the operations that Clef's joint schema head needs besides [Embed] and [Project]. Their vectors of weights
// are float32. Ranges are pairs of int32, a start and an end, and like positions they are read when the operation runs.

func (Place) isOp()     {}
func (Normalize) isOp() {}
func (Pool) isOp()      {}
func (Consult) isOp()   {}
func (Pair) isOp()      {}
func (Score) isOp()     {}

// RangeSize is the size of one range.
const RangeSize = 2 * Word

// Place writes X + Bias to the rows of Out from Position on. Each of the three is zero if it is not set, and X may be Out.
type Place struct {
	X, Bias, Position, Out Span
	GELU                   bool // the sum goes through the exact GELU

	Width, Batch int
}

// Normalize is a layer norm: it takes each row of In to a mean of 0 and a variance of 1, and then to Gain × that + Bias.
// In has no Damper, and Out is not In.X.
type Normalize struct {
	In              Input
	Gain, Bias, Out Span
	Eps             float32
	Adds            bool // to what is in Out
}

// Pool builds up the mean of a range of a prompt's rows in each row of Out, as the prompt goes by in pieces. X is the
// piece that starts at Position. The piece in which a range starts overwrites its row, later ones add to it, and an
// empty range leaves it alone.
type Pool struct {
	X, Position, Ranges, Out Span

	Width, Batch, Count int // Count is that of the ranges
}

// Consult is attention with no mask and no positions. Each row of Queries attends to its own range of the rows of Keys
// and Values, which are Stride values apart. An empty range gives zeros.
type Consult struct {
	Queries, Keys, Values, Ranges, Out Span

	Heads, HeadSize, Stride, Batch int
}

// Pair writes four vectors for each row o of Options: f, o, f × o and |f − o|, where f is the row of Fields that its
// int32 in Owners names.
type Pair struct {
	Fields, Options, Owners, Out Span

	Width, Batch int
}

// Score gives each option a logit. With f and o the first two vectors of its row of Pairs, and scale(x) = min(eˣ, 100):
//
//	prior = scale(PriorScale) × cos(Lexical, Question + Global)
//	joint = scale(JointScale) × cos(f, o) + Weight·Activations + Bias
//	logit = prior + sigmoid(Gate) × joint
type Score struct {
	Lexical, Question, Global Span // of Hidden values; Global is one row for all
	Pairs, Activations        Span
	Weight, Bias              Span
	PriorScale, JointScale    Span
	Gate, Logits              Span

	Hidden, Width, Batch int
}

// MaxScale caps the factor of either cosine in a [Score].
const MaxScale = 100

// LeastLength stands for the length of a vector in a [Score] that is shorter.
const LeastLength = 1e-8
