package records

import "slices"

const (
	// ReferenceWorkload names the workload whose answers are saved as a reference, or held to one.
	ReferenceWorkload = "reference"
	// ReferenceName stands where an arm's name would, in a check's Baseline and a leg's Follows.
	ReferenceName = "the reference"
)

// A Reference is what an earlier comparison saved, as far as this campaign is held to it. The record keeps a copy, so
// that the verdict can be computed again without the file.
type Reference struct {
	File   string `json:"file"`
	Digest string `json:"sha256"`
	// Sayings has one for each prompt of [ReferenceWorkload] or, in a task that makes no tokens, of the first workload.
	Sayings []Saying         `json:"sayings"`
	Pieces  map[int32]string `json:"pieces,omitempty"` // the text of their tokens, if a tokenizer gave it

	// Match is how far an arm's tokens may be from these, unless the arm's own is looser.
	Match Match `json:"match"`
	// Foreign lists the arms on another engine or kind of device than the reference came from. They round in other
	// places and may stop at end-of-text, so they have limits of their own on drift.
	Foreign       []string `json:"foreign,omitempty"`
	ForeignMeanKL float64  `json:"foreign_mean_kl,omitempty"`
	ForeignMaxKL  float64  `json:"foreign_max_kl,omitempty"`
}

// A Saying is what a reference's engine said to one prompt. It has tokens, text or both.
type Saying struct {
	Count  int     `json:"count"` // of its tokens; less than the prompt's max_tokens if the engine stopped by itself
	Tokens []int32 `json:"tokens,omitempty"`
	Text   string  `json:"text,omitempty"`
	// Top has each step's best tokens, with the best one's logit as 0.
	Top [][]Logit `json:"top,omitempty"`
	// Calls stands in for all of those in a task that makes no tokens.
	Calls *Calls `json:"calls,omitempty"`
}

// SameQuestion reports whether two prompts ask the same of a model, by the most exact form that both have.
func (p Prompt) SameQuestion(other Prompt) bool {
	switch {
	case p.Model != other.Model:
		return false
	case len(p.IDs) > 0 && len(other.IDs) > 0:
		return slices.Equal(p.IDs, other.IDs)
	case p.Messages != nil || other.Messages != nil:
		return slices.Equal(p.Messages, other.Messages)
	}
	return p.Text != "" && p.Text == other.Text
}
