package records

import "cmp"

// A Task is the kind of work that a campaign's arms do. It settles the unit of their speed, and what it means for two
// of them to agree.
type Task string

// The tasks.
const (
	Generate Task = ""        // continue prompts, a token a step
	Decide   Task = "decide"  // answer System One requests with probabilities, in one pass
	Forward  Task = "forward" // call a function that returns named tensors
)

// String returns the name that a campaign file gives the task.
func (t Task) String() string { return cmp.Or(string(t), "generate") }

// Unit returns the unit of the task's speed.
func (t Task) Unit() string {
	switch t {
	case Decide:
		return "input tok/s"
	case Forward:
		return "calls/s"
	}
	return "tok/s"
}

// Speed returns the arm's median speed in its task's unit, or nil if no leg was timed.
func (a ArmResult) Speed() *float64 { return cmp.Or(a.TokensPerSecond, a.Rate) }

// Speed returns the leg's speed in its task's unit.
func (l LegSpeed) Speed() float64 { return cmp.Or(l.TokensPerSecond, l.Rate) }

// Calls is what a [Generation] did in a task that makes no tokens. Its DecodeSeconds is how long all of that took.
type Calls struct {
	// Count is how many forward passes there were, each of which a graph could replay.
	Count int `json:"count"`

	// Outputs are those of a forward's last calls, in order, as they stood once all the calls had ended.
	Outputs []Output `json:"outputs,omitempty"`
	// Precision names the type that the engine computes in, where that is coarser than its outputs'.
	Precision string `json:"precision,omitempty"`

	Decisions   Decisions `json:"decisions,omitempty"`
	InputTokens int       `json:"input_tokens,omitempty"` // 0 if the engine did not say
	// Left says that the client went away before the answer came, as its prompt asked.
	Left bool `json:"left,omitempty"`
}

// An Output stands for the tensors that one call returned, which are too large to record.
type Output struct {
	Seed   int64  `json:"seed"` // of the call's inputs
	Digest string `json:"digest"`
	NaN    string `json:"nan,omitempty"` // its first element that is not a number, such as logits[0, 3]
	File   string `json:"-"`             // where the engine left it
}

// A Deviation is how far one [Output] is from another, at the element that is furthest past its tolerance.
type Deviation struct {
	From string `json:"from"` // the digest of the one that is taken to be right
	To   string `json:"to"`

	Tensor string `json:"tensor,omitempty"`
	// Unlike is set if the two cannot be compared, and says why: a tensor is missing, or has another shape.
	Unlike string `json:"unlike,omitempty"`
	Index  []int  `json:"index,omitempty"`
	// Expected and Got are text, since JSON has no infinity, and rounds large whole numbers.
	Expected string `json:"expected,omitempty"`
	Got      string `json:"got,omitempty"`

	// Allowed is the tolerance at that element, and Share the error over that. Past 1 the outputs disagree.
	Allowed float64 `json:"allowed"`
	Share   float64 `json:"share"`
	// Of the tensor's Elements, so many are Unequal, and so many of those are Over their tolerance.
	Unequal  int `json:"unequal,omitempty"`
	Over     int `json:"over,omitempty"`
	Elements int `json:"elements,omitempty"`
	// Resembles is the seed of other inputs, whose right output To is far closer to.
	Resembles *int64 `json:"resembles,omitempty"`
}

// A Mismatch is a call at which two outputs disagree.
type Mismatch struct {
	Arms     [2]string `json:"arms"` // whose are From and To. They are the same if an arm disagrees with itself
	Leg      int       `json:"leg"`
	Workload string    `json:"workload"`
	Repeat   int       `json:"repeat"`
	Call     int       `json:"call"` // from 0
	// Cause says what the wrong output looks like, if it is another call's.
	Cause string `json:"cause,omitempty"`
	Deviation
}

// Decisions has, for each question's id, the probability of each of its options.
type Decisions map[string]map[string]float64

// A Disagreement is a question to which two arms give different top choices.
type Disagreement struct {
	Workload    string `json:"workload"`
	Prompt      int    `json:"prompt"`
	InputTokens int    `json:"input_tokens"`
	Question    string `json:"question"`
	// TopTwo has the baseline's likeliest options, and then the arm's.
	TopTwo [2][]Option `json:"top_two"`
}

// An Option is one answer to a question.
type Option struct {
	Key         string  `json:"key"`
	Probability float64 `json:"probability"`
}

// A RequestTime is how fast an arm answers the warm requests of one bucket of length, by the medians of its legs.
type RequestTime struct {
	UpTo    int     `json:"up_to"`
	Seconds float64 `json:"request_s"`
	Rate    float64 `json:"rate"` // input tokens a second
}
