package reports

import (
	"time"

	"github.com/capbench/capbench/records"
)

// A Summary is a campaign's result without its legs, as the command line's JSON gives it.
type Summary struct {
	ID      string          `json:"id"`
	Answers records.Answers `json:"answers"`
	*records.Verdict
	// Current is false once the campaign has been superseded or withdrawn.
	Current bool `json:"current"`
	// SupersededBy is nil unless another campaign replaces this one.
	SupersededBy *string               `json:"superseded_by"`
	Superseded   *records.Supersession `json:"superseded,omitempty"`
	Supersedes   []string              `json:"supersedes,omitempty"`
	// Gate is how the campaign fared against a CI job's thresholds, if it was given any.
	Gate *records.Ruling `json:"gate,omitempty"`

	Name        string                `json:"name,omitempty"`
	Params      records.Params        `json:"params,omitempty"` // its point in a sweep
	PromptsFrom *records.PromptSource `json:"prompts_from,omitempty"`
	Task        records.Task          `json:"task,omitempty"`
	Mode        records.Mode          `json:"mode"`
	Started     time.Time             `json:"started"`
	Model       records.Model         `json:"model"`
	Device      records.Device        `json:"device"`
	Host        records.Host          `json:"host"`
	Git         *records.Git          `json:"git,omitempty"`
	Order       [][]string            `json:"order"`
}

// Summarize returns a campaign's summary.
func Summarize(e *records.Entry) Summary {
	c := &e.Campaign
	s := Summary{
		ID: e.ID, Answers: e.Answers(), Verdict: verdictOf(e), Current: e.Superseded == nil, Superseded: e.Superseded, Supersedes: e.Supersedes, Gate: e.Ruling,
		Params: c.Params, PromptsFrom: c.PromptsFrom,
		Name: c.Name, Task: c.Task, Mode: c.Mode, Started: c.Started, Model: c.Model, Device: c.Device, Host: c.Host, Git: c.Git, Order: order(e),
	}
	if e.Superseded != nil && e.Superseded.By != "" {
		s.SupersededBy = &e.Superseded.By
	}
	return s
}
