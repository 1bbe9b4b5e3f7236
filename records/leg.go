package records

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"time"
)

// A Leg is one arm on one workload. It has a fresh process, but for a server's legs of the battery, which share one.
type Leg struct {
	Number   int       `json:"number"` // its place in the campaign, from 1
	Arm      string    `json:"arm"`
	Workload string    `json:"workload"`         // names one of the campaign's workloads
	Triple   int       `json:"triple,omitempty"` // from 1; 0 in an untimed leg
	Attempt  int       `json:"attempt"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"` // the life of the process

	// Bandwidth is how many bytes a second the device read in a probe just before the leg, if there was one.
	Bandwidth float64 `json:"read_bytes_per_s,omitempty"`

	Log       string `json:"log"` // relative to the record's folder
	LogDigest string `json:"log_sha256,omitempty"`
	Fatals    int    `json:"fatals,omitempty"` // lines of the log that report a fatal error
	// Error says why the leg is spoiled. Its generations then count for tokens, but never for speed.
	Error string `json:"error,omitempty"`
	// LastLines is the end of a spoiled leg's log.
	LastLines []string `json:"last_lines,omitempty"`
	// Interrupted says that it was spoiled by capbench being stopped, and not by any fault of the engine's.
	Interrupted bool `json:"interrupted,omitempty"`
	// LeftOut says why the arm did only the first part of the workload, or none, through no fault of the engine's.
	// With an Error too, it holds only if no arm got further.
	LeftOut string `json:"left_out,omitempty"`
	// ProcessOf, if set, is the earlier leg whose server this one went on with.
	ProcessOf int `json:"process_of,omitempty"`
	// Adds has workloads that could not be planned before the engine was up: those for the models that it lists.
	Adds []Workload `json:"adds,omitempty"`
	// RoughMemory names what its generations' MemoryBytes count, if that is more than the engine's own device memory.
	RoughMemory string `json:"rough_memory,omitempty"`

	Conditions *Conditions `json:"conditions,omitempty"`
	// Files, in an arm's first legs, has the SHA-256 of what the engine was seen to load besides [Arm.Files], and of the
	// files that its arguments name and that it left as they were.
	Files map[string]string `json:"files,omitempty"`
	// Changed names a file of its engine's that no longer had the recorded contents when the leg began.
	Changed string `json:"changed,omitempty"`

	// Follows is set in a leg that looks into a difference: it names the arm whose tokens this one was fed.
	Follows string `json:"follows,omitempty"`
	// Forced holds those tokens, for each prompt.
	Forced [][]int32 `json:"forced,omitempty"`

	// Audits is set in a leg that was fed every answer that arms gave under concurrency. It has the prompt of each
	// of Forced, and a generation's Prompt is an index into both.
	Audits []int `json:"audits,omitempty"`
	// Witness is set in a leg whose only purpose is to have its launches counted.
	Witness *Witness `json:"witness,omitempty"`

	// Replays is the engine's total, where it gives none for each generation.
	Replays *int `json:"replays,omitempty"`
	// WarmupReplays is how many of that total came before the warm repeats, if that is known.
	WarmupReplays *int `json:"warmup_replays,omitempty"`
	// OtherReplays is the most that the engine reported in a count that is not kept here, being partial or a second one.
	OtherReplays int `json:"other_replays,omitempty"`

	Generations []Generation `json:"generations"`
	// Pieces has the text of each token that appears here and in no earlier leg, if there is a tokenizer.
	Pieces  map[int32]string `json:"pieces,omitempty"`
	Drifts  []Drift          `json:"drifts,omitempty"`
	Tensors *Tensors         `json:"tensors,omitempty"`
	// Deviations has each pair of a forward's outputs that could first be compared once this leg had ended.
	Deviations []Deviation `json:"deviations,omitempty"`
}

// Ordinary reports whether the leg is one of its workload's own, and not one that looks into them.
func (l *Leg) Ordinary() bool { return l.Follows == "" && l.Audits == nil && l.Witness == nil }

// A Witness is what the accelerator was asked for during a leg, by the engine and all its children.
type Witness struct {
	Graphs   int `json:"graph_launches"`
	Kernels  int `json:"kernel_launches"` // outside graphs
	Captures int `json:"captures"`
	// Unknown says why nothing could be counted.
	Unknown string `json:"unknown,omitempty"`

	// Warm has the counts of the warm repeats alone, prefill included, if the engine showed where they began.
	Warm    *WarmLaunches `json:"warm,omitempty"`
	Profile *Profile      `json:"profile,omitempty"`
	// Final says that the arm needs no further leg under the witness.
	Final bool `json:"final,omitempty"`
}

// A Generation is one prompt decoded once. It is also one line of the engine protocol's results.
type Generation struct {
	Repeat int     `json:"repeat"`
	Prompt int     `json:"prompt"`
	Tokens []int32 `json:"tokens,omitempty"`
	// TokenCount is how many tokens there were, if the engine gave no ids. Without it, there were max_tokens.
	TokenCount int `json:"token_count,omitempty"`
	// PromptTokens is how many tokens the engine made of the prompt, if it says.
	PromptTokens *int `json:"prompt_tokens,omitempty"`
	// DecodeSeconds runs from the first token to the last, both finished on the device.
	DecodeSeconds  float64 `json:"decode_s"`
	PrefillSeconds float64 `json:"prefill_s,omitempty"`
	// IncludesPrefill says that DecodeSeconds starts before the prompt, and so covers the first token too.
	IncludesPrefill bool    `json:"includes_prefill,omitempty"`
	Stream          *Stream `json:"stream,omitempty"`
	// WallSeconds is how long after its process's previous result this one came, by capbench's clock, or 0.
	WallSeconds float64 `json:"wall_s,omitempty"`
	// LoadSeconds, in a leg's first generation, is how long the engine took to become ready.
	LoadSeconds float64 `json:"load_s,omitempty"`

	Replays   *int    `json:"replays,omitempty"` // nil if unknown, which is not zero
	Text      *string `json:"text,omitempty"`
	NonFinite bool    `json:"nonfinite,omitempty"`
	// Passes is how many forward passes made the tokens after the first, from an engine that makes several in one.
	Passes int `json:"passes,omitempty"`
	// OutputOmitted says that the engine shows its tokens or text for the first repeat alone.
	OutputOmitted bool `json:"output_omitted,omitempty"`
	// FinishReason says why an engine could not go on to max_tokens, such as "stop" at end-of-text, or [FullContext].
	FinishReason string `json:"finish_reason,omitempty"`

	Top [][]Logit `json:"top,omitempty"` // each step's best tokens
	// Forced confirms that the engine was fed the forced tokens. Tokens are still what it would have picked.
	Forced      bool   `json:"forced,omitempty"`
	MemoryBytes *int64 `json:"memory_bytes,omitempty"` // in use on the device afterwards
	Captures    *int   `json:"captures,omitempty"`     // graphs captured during it; nil if unknown

	// CaptureSeconds and CaptureBytes are what those captures took, of time and of device memory.
	CaptureSeconds float64 `json:"capture_s,omitempty"`
	CaptureBytes   *int64  `json:"capture_bytes,omitempty"`
	// DecodeCounts are the engine's own totals for the steps after the first token, without collecting the result.
	DecodeCounts Counts `json:"decode_counts,omitempty"`
	// Asked is when capbench asked for this generation alone, if it did. It is not recorded.
	Asked time.Time `json:"-"`
	// WaveReplays is a server's count for requests that overlapped. It stands in the last of them, as do their captures.
	WaveReplays *int `json:"wave_replays,omitempty"`

	// An engine echoes these where it honoured the request's or the prompt's key of the same name.
	Concurrency int     `json:"concurrency,omitempty"`
	MaxTokens   int     `json:"max_tokens,omitempty"`
	Temperature float64 `json:"temperature,omitempty"`
	Seed        int64   `json:"seed,omitempty"`
	Model       string  `json:"model,omitempty"`

	// Buckets, in one generation of a repeat, is how the engine batched all of that repeat.
	Buckets []BatchBucket `json:"buckets,omitempty"`

	// Calls is set in a task that makes no tokens. capbench fills it in from the engine's outputs or response.
	Calls *Calls `json:"calls,omitempty"`

	Notes map[string]string `json:"notes,omitempty"` // whatever else the engine wants recorded
}

// FullContext is the finish reason of a generation that was cut short or refused for want of room in the context.
const FullContext = "context"

var endOfText = regexp.MustCompile(`(?i)^(stop|eos|eog|eot|end)`)

// AtEndOfText reports whether the finish reason is one of the names that engines give to the end of the text.
func (g *Generation) AtEndOfText() bool { return endOfText.MatchString(g.FinishReason) }

// A Stream is when an answer arrived, in seconds since the leg's first request.
type Stream struct {
	Sent  float64 `json:"sent_s"`
	First float64 `json:"first_s"`
	Last  float64 `json:"last_s"`
	// Gaps has the wait for each later token, in microseconds. Tokens that came together share theirs.
	Gaps []int `json:"gaps_us,omitempty"`
	// Events is how many times tokens arrived. FirstCount is how many came the first time, or 0 if that is not known.
	Events     int `json:"events,omitempty"`
	FirstCount int `json:"first_count,omitempty"`
	// ServerTimed says that DecodeSeconds is the server's own figure.
	ServerTimed bool `json:"server_timed,omitempty"`
}

// A Logit is a token's score at one step. Its JSON is [id, logit], or [id, logit, unrounded].
type Logit struct {
	Token     int32
	Value     float64
	Unrounded *float64 // the value before a 16-bit head rounded it
}

// MarshalJSON implements [json.Marshaler].
func (l Logit) MarshalJSON() ([]byte, error) {
	if l.Unrounded != nil {
		return json.Marshal([]any{l.Token, l.Value, l.Unrounded})
	}
	return json.Marshal([]any{l.Token, l.Value})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Logit) UnmarshalJSON(data []byte) error {
	var parts []float64
	if json.Unmarshal(data, &parts) != nil || len(parts) < 2 || parts[0] != math.Trunc(parts[0]) || math.Abs(parts[0]) > math.MaxInt32 {
		return errors.New("an entry of top must be [id, logit]")
	}
	*l = Logit{Token: int32(parts[0]), Value: parts[1]}
	if len(parts) > 2 {
		l.Unrounded = &parts[2]
	}
	return nil
}

// A Drift is how far a leg's logits were from a baseline arm's on one prompt, while both had the same input.
type Drift struct {
	Baseline string    `json:"baseline"`
	Prompt   int       `json:"prompt"`
	KL       []float64 `json:"kl"` // for each step, in nats, with the baseline as the reference
	// FirstUnequal is the first step whose logits differ in any bit, or -1.
	FirstUnequal int `json:"first_unequal"`
}

// Tensors is where, inside one step's forward, a leg first differs from a baseline arm.
type Tensors struct {
	Baseline string `json:"baseline"`
	Prompt   int    `json:"prompt"`
	Step     int    `json:"step"`
	// Name is the first tensor that differs, or "" if none does.
	Name      string `json:"name"`
	Layer     *int   `json:"layer"` // nil outside the layers
	Operation string `json:"operation"`
	// LargestError is the largest difference between finite values, and Scale the baseline's largest magnitude.
	LargestError float64  `json:"largest_error"`
	Scale        float64  `json:"scale"`
	NonFinite    bool     `json:"nonfinite,omitempty"`
	Files        []string `json:"files,omitempty"` // the dumps of both arms, if they were kept
}

// A BatchBucket is the steps that an engine ran at one batch size, to which it padded the requests in flight.
type BatchBucket struct {
	Rows    int `json:"rows"`
	Steps   int `json:"steps"`
	Replays int `json:"replays"`
	Padding int `json:"padding_rows"` // over all those steps
}
