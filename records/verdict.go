package records

// A Verdict is the judgement of a campaign. All of it can be computed again from the campaign and its legs.
type Verdict struct {
	Status      Status       `json:"verdict"`
	Provisional bool         `json:"provisional"`    // too few triples to trust the intervals
	Unit        string       `json:"unit,omitempty"` // of each Rate
	Arms        []ArmResult  `json:"arms"`
	Comparisons []Comparison `json:"comparisons"` // each arm against each earlier one
	Checks      []Check      `json:"checks"`
	Warnings    []string     `json:"warnings,omitempty"`
	// StoppedAt is the look at which a campaign with looks ended: later triples of its order were not run.
	StoppedAt int    `json:"stopped_at,omitempty"`
	Noise     *Noise `json:"noise,omitempty"` // set by a self-check
	// Covered says in a line which requests were tried, and so how far the verdict reaches.
	Covered string `json:"covered,omitempty"`

	// Reproducer is the path of a small campaign file that shows a failure again, and Shrunk says in a sentence what
	// it takes. They alone come from further runs, which are not recorded.
	Reproducer string `json:"reproducer,omitempty"`
	Shrunk     string `json:"shrunk,omitempty"`
}

// A Status sums up a campaign.
type Status string

// The statuses.
const (
	Clean      Status = "clean"
	Failed     Status = "failed"     // a gate failed
	Incomplete Status = "incomplete" // a leg crashed, hung or never ran
)

// An ArmResult is one arm's figures.
type ArmResult struct {
	Name string `json:"name"`
	// TokensPerSecond is the median of Legs. It is nil if no leg was timed, or the task makes no tokens: Rate then
	// takes its place. [ArmResult.Speed] gives either.
	TokensPerSecond *float64   `json:"tok_s"`
	Rate            *float64   `json:"rate,omitempty"`
	Legs            []LegSpeed `json:"legs,omitempty"`
	// Replays is the fewest in any timed leg or, if the engine gives none, the witness's count. It is nil if unknown.
	Replays *int `json:"replays"`
	// Text is the continuation of the first prompt, if the engine or the tokenizer gave one.
	Text string `json:"text,omitempty"`

	// Timing qualifies TokensPerSecond where that is not decode alone, such as "includes prefill".
	Timing string `json:"timing,omitempty"`
	// Details are further figures in words, for a report to print as they are.
	Details []Detail `json:"details,omitempty"`

	// ReplayStops names the sizes of batch at which it does not replay, as in "eager above 32 in flight".
	ReplayStops string `json:"replay_stops,omitempty"`
	// BatchInvariant says whether its answers were the same whatever shared their batch. It is nil if that was not tried.
	BatchInvariant *bool `json:"batch_invariant,omitempty"`

	Limit    *Limit    `json:"limit,omitempty"`
	Serving  *Serving  `json:"serving,omitempty"`
	Launches *Launches `json:"launches,omitempty"`

	// PerToken is the work of one warm decode token, without prefill, capture or collecting the result.
	PerToken       Counts      `json:"per_token,omitempty"`
	LongestKernels []KernelUse `json:"longest_kernels,omitempty"`
	OutsideGraph   []KernelUse `json:"outside_graph,omitempty"`
	// ForetoldTokensPerSecond is the speed at which the device would never be idle: an estimate of what capture
	// gives, and not a bound.
	ForetoldTokensPerSecond *float64     `json:"foretold_tok_s,omitempty"`
	Capture                 *CaptureCost `json:"capture,omitempty"`
	Startup                 *Startup     `json:"startup,omitempty"`

	// These take the place of PerToken and ForetoldTokensPerSecond where the task makes no tokens.
	PerCall      Counts   `json:"per_call,omitempty"`
	ForetoldRate *float64 `json:"foretold_rate,omitempty"`
	// Requests has the time of a decision in each bucket that was timed, and LongestWaitSeconds the longest that a
	// short one took beside two long ones.
	Requests           []RequestTime `json:"requests,omitempty"`
	LongestWaitSeconds *float64      `json:"longest_wait_s,omitempty"`
}

// A Limit is the speed at which a built-in arm would do nothing but read its weights and KV cache from memory.
type Limit struct {
	Bandwidth       float64 `json:"read_bytes_per_s"` // the median of the probes between legs
	TokensPerSecond float64 `json:"tok_s"`
	// Share is the arm's speed over that. It can pass 1 if the model fits in the processor's caches.
	Share float64 `json:"share"`
}

// Serving is what a server's client saw in the warm repeats.
type Serving struct {
	Concurrency int `json:"concurrency"`
	// InFlight is how many requests were in flight on average, and Decoding how many were past their first token.
	InFlight float64 `json:"in_flight,omitempty"`
	Decoding float64 `json:"decoding,omitempty"`
	// RequestTokensPerSecond is the median speed of one request. The arm's own figure is that of all together.
	RequestTokensPerSecond float64      `json:"request_tok_s"`
	FirstToken             Percentiles  `json:"first_token_s"`
	BetweenTokens          *Percentiles `json:"between_tokens_s"` // nil if every answer came in one piece
}

// Percentiles describe a set of times.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
}

// Launches is what the witness counted in an arm's warm generations, their prefill included.
type Launches struct {
	Steps    int `json:"steps"`
	Graphs   int `json:"graph_launches"`
	Kernels  int `json:"kernel_launches"`
	Captures int `json:"captures"`
	// Claimed is the engine's own count of replays in those steps, or nil if it gave none.
	Claimed *int `json:"claimed_replays"`

	GraphsPerToken  float64 `json:"graph_launches_per_token"`
	KernelsPerToken float64 `json:"kernel_launches_per_token"`
}

// A Detail is one labelled line about an arm.
type Detail struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// A LegSpeed is the median of one leg's warm repeats.
type LegSpeed struct {
	Leg             int     `json:"leg"`
	Triple          int     `json:"triple"`
	TokensPerSecond float64 `json:"tok_s,omitempty"`
	Rate            float64 `json:"rate,omitempty"` // in its place, where the task makes no tokens
}

// A Comparison sets one arm against an earlier one.
type Comparison struct {
	Arm      string `json:"arm"`
	Baseline string `json:"baseline"`

	// Ratio is the geometric mean of the triples' ratios of tok/s, and Low and High are its 95% interval.
	Ratio *float64 `json:"ratio"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
	Speed Speed    `json:"speed"`
	// TriplesNeeded is about how many triples would settle an inconclusive speed.
	TriplesNeeded int `json:"triples_needed,omitempty"`

	Tokens     Tokens      `json:"tokens"`
	Coverage   string      `json:"coverage"` // what Tokens covers
	Difference *Difference `json:"difference,omitempty"`
	// Steps is how many of the arm's tokens Tokens rests on, or 0 if that is not known.
	Steps int `json:"steps,omitempty"`
	// Fault is set if Difference is a tie and a later step is not: it is the first such step.
	Fault   *Difference `json:"fault,omitempty"`
	Buckets []Bucket    `json:"buckets,omitempty"`
	Tensors *Tensors    `json:"tensors,omitempty"`
	// These take the place of Difference in a forward, and among decisions.
	Mismatch      *Mismatch      `json:"mismatch,omitempty"`
	Disagreements []Disagreement `json:"disagreements,omitempty"`
}

// A Speed is the verdict on a ratio.
type Speed string

// The speed verdicts.
const (
	Faster       Speed = "faster"
	Slower       Speed = "slower"
	Equivalent   Speed = "equivalent"
	Inconclusive Speed = "inconclusive"
	NotJudged    Speed = "not-judged" // nothing was timed, the times cannot be believed, or the device was simulated
)

// Tokens is the verdict on what two arms said.
type Tokens string

// The token verdicts, from best to worst.
const (
	Identical        Tokens = "identical"
	Close            Tokens = "close"            // tensors or probabilities differ, within their limits
	ExactTie         Tokens = "exact-tie"        // they part only where an arm gave both tokens the same logit
	NearTie          Tokens = "near-tie"         // they part only where both arms found the tokens close
	Unexplained      Tokens = "unexplained"      // they part, and an engine gave no logits to say why
	Divergent        Tokens = "divergent"        // they part anywhere else, or differ in length
	Unproven         Tokens = "unproven"         // an arm gave neither tokens nor text
	Nondeterministic Tokens = "nondeterministic" // an arm disagrees with itself
	Degenerate       Tokens = "degenerate"       // an arm's logits were not finite
)

// A Difference is one place where two generations part.
type Difference struct {
	Workload string `json:"workload"`
	Prompt   int    `json:"prompt"`
	// Step is the index of the first token that differs, or where only text was compared, of the first character.
	Step    int     `json:"step"`
	InText  bool    `json:"in_text,omitempty"`
	Before  string  `json:"before"` // the end of what both said
	Sides   [2]Side `json:"sides"`  // the baseline, then the arm
	Verdict Tokens  `json:"verdict"`
}

// A Side is what one generation did at a [Difference].
type Side struct {
	Arm    string `json:"arm"`
	Leg    int    `json:"leg"`
	Repeat int    `json:"repeat"`
	Token  *int32 `json:"token"` // nil if the generation had ended, or gave no ids
	After  string `json:"after"` // what it said from there
	// Best has its best tokens, and both sides' picks.
	Best []Choice `json:"best,omitempty"`
}

// A Choice is a token that an arm could have picked.
type Choice struct {
	Token     int32    `json:"token"`
	Text      string   `json:"text,omitempty"`
	Logit     float64  `json:"logit"`
	Unrounded *float64 `json:"unrounded,omitempty"`
}

// A Bucket sums up two arms' logits over the prompts up to one length, and longer than the bucket before.
type Bucket struct {
	UpTo int `json:"up_to"`
	// Steps is 0, and the figures nil, if no prompt of this length was compared.
	Steps     int      `json:"steps"`
	MeanKL    *float64 `json:"mean_kl"`
	MaxKL     *float64 `json:"max_kl"`
	Agreement *float64 `json:"agreement"` // the share of steps with the same top choice
}

// A Check is one gate applied to one arm, or to one pair.
type Check struct {
	Gate     Gate    `json:"gate"`
	Arm      string  `json:"arm,omitempty"`
	Baseline string  `json:"baseline,omitempty"`
	Outcome  Outcome `json:"outcome"`
	Detail   string  `json:"detail"`
}

// A Gate is a kind of check.
type Gate string

// The gates. The first four can be waived.
const (
	GateTokens  Gate = "tokens"
	GateReplays Gate = "replays"
	GateLogits  Gate = "logits"
	GateMemory  Gate = "memory"
	GateLegs    Gate = "legs"    // every leg ran to its end
	GateBattery Gate = "battery" // every part of the battery could run
	GateSpeed   Gate = "speed"   // the times and counts behind each speed can be believed
)

// An Outcome is how a check went.
type Outcome string

// The outcomes. Unchecked is never a pass, and Waived is a failure that was allowed.
const (
	Pass      Outcome = "passed"
	Fail      Outcome = "failed"
	Waived    Outcome = "waived"
	Unchecked Outcome = "unchecked"
)

// Failed reports whether the check failed without a waiver.
func (c Check) Failed() bool { return c.Outcome == Fail }
