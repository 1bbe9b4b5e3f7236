package records

import (
	"slices"
	"time"
)

// A Campaign is a recipe, and all else that is known before the first leg.
type Campaign struct {
	Name    string    `json:"name,omitempty"`
	Mode    Mode      `json:"mode"`
	Task    Task      `json:"task,omitempty"`
	Started time.Time `json:"started"`
	Version string    `json:"capbench"`
	Rules   int       `json:"rules,omitempty"`   // the [Rules] of its time; 0 before they were recorded
	Command []string  `json:"command,omitempty"` // how capbench was started
	Host    Host      `json:"host"`
	Git     *Git      `json:"git,omitempty"` // of the working folder
	Case    *Case     `json:"case,omitempty"`
	Params  Params    `json:"params,omitempty"` // its point in a sweep
	// LadderHost is set in a ladder's cell.
	LadderHost *LadderHost `json:"ladder_host,omitempty"`

	Model  Model  `json:"model"`
	Device Device `json:"device"`
	Arms   []Arm  `json:"arms"`

	Workloads   []Workload    `json:"workloads"`
	PromptsFrom *PromptSource `json:"prompts_from,omitempty"` // of the first workload
	Reference   *Reference    `json:"reference,omitempty"`    // that every arm is held to
	Skipped     []Skip        `json:"skipped,omitempty"`
	// Battery is set if the workloads include the whole battery.
	Battery *Battery `json:"battery,omitempty"`
	// Order has the arms of each triple, in the order that they run.
	Order          [][]string `json:"order"`
	TimeoutSeconds float64    `json:"timeout_s"`
	Reset          bool       `json:"reset,omitempty"`
	BeforeLeg      []string   `json:"before_leg,omitempty"`
	AfterLeg       []string   `json:"after_leg,omitempty"`
	// Looks, if set, has the numbers of triples after which the campaign may stop. Order is then the most that it runs.
	Looks []int `json:"looks,omitempty"`
	// SelfCheck says that the two arms are one arm twice.
	SelfCheck bool `json:"self_check,omitempty"`

	Limits  Limits   `json:"limits"`
	Waivers []Waiver `json:"waivers,omitempty"`
}

// Battery is what the battery was made from, and the time that it had.
type Battery struct {
	Seed          int     `json:"seed"`
	BudgetSeconds float64 `json:"budget_s"`
}

// A Case places a campaign among those that one run of a file with cases started.
type Case struct {
	Series string `json:"series"` // the same in all of them
	Index  int    `json:"index"`
}

// A Mode is the command that a campaign came from.
type Mode string

// The modes.
const (
	Run     Mode = "run"     // speed, with enough proof to trust it
	Compare Mode = "compare" // proof alone
)

// Host is the machine that a campaign ran on.
type Host struct {
	Name     string `json:"name"`
	Platform string `json:"platform"` // such as linux/amd64
	Cores    int    `json:"cores"`
}

// Git is the state of a checkout.
type Git struct {
	Commit string `json:"commit"`
	Dirty  bool   `json:"dirty,omitempty"` // tracked files had changes
}

// Model identifies weights. Only its name is known if they are not on the host.
type Model struct {
	Name   string `json:"name,omitempty"`
	Digest string `json:"sha256,omitempty"`
	Seeded bool   `json:"seeded,omitempty"`
}

// Device identifies a processor. Only its name is known if capbench could not open it.
type Device struct {
	Name      string `json:"name,omitempty"`
	Model     string `json:"model,omitempty"`
	Driver    string `json:"driver,omitempty"`
	Simulated bool   `json:"simulated,omitempty"`
	// Assumed says that the campaign named no device, and these are the accelerators that the engine could see.
	Assumed bool `json:"assumed,omitempty"`
}

// A Workload is what a leg is asked to do.
type Workload struct {
	Name      string   `json:"name"`
	Purpose   string   `json:"purpose,omitempty"`
	Prompts   []Prompt `json:"prompts"`
	MaxTokens int      `json:"max_tokens"`
	Repeat    int      `json:"repeat"`
	Warmup    int      `json:"warmup,omitempty"` // repeats that count for tokens, but not for speed
	// Concurrency, if over 1, is the most requests that are in flight at once.
	Concurrency int `json:"concurrency,omitempty"`
	// In a forward, each prompt is so many Calls. They take so many different Inputs in turn, and the outputs of the
	// last call on each are kept. The prompt's Seed is that of the first input, and the rest count up from it.
	Calls  int `json:"calls,omitempty"`
	Inputs int `json:"inputs,omitempty"`

	// Timed marks the workload of the triples. Any other runs in Processes legs for each arm.
	Timed       bool `json:"timed,omitempty"`
	Processes   int  `json:"processes,omitempty"`
	BuiltInOnly bool `json:"built_in_only,omitempty"`
	Logits      bool `json:"logits,omitempty"` // the arms' logits are compared too
	Memory      bool `json:"memory,omitempty"` // device memory is sampled after each generation
	Top         int  `json:"top,omitempty"`    // how many of each step's best tokens are asked for
}

// A Skip is a part of the battery that did not run.
type Skip struct {
	Check string `json:"check"`
	Why   string `json:"why"`
}

// Limits are the thresholds of the gates.
type Limits struct {
	// Equivalence is how far from 1 a ratio's whole interval may lie for two arms to be equivalent.
	Equivalence float64 `json:"equivalence"`
	// NearTie is the widest gap between two logits that can excuse different picks, in nats.
	NearTie       float64 `json:"near_tie"`
	MeanKL        float64 `json:"mean_kl"`
	MaxKL         float64 `json:"max_kl"`
	Disagreements int     `json:"disagreements"` // steps of a bucket at which the top choices may differ
	// These stand in for MeanKL and MaxKL between arms that may part at ties, and that show only their best tokens.
	LooseMeanKL float64 `json:"loose_mean_kl,omitempty"`
	LooseMaxKL  float64 `json:"loose_max_kl,omitempty"`
	// These, if set, replace the tolerances that each type of tensor has.
	Absolute *float64 `json:"atol,omitempty"`
	Relative *float64 `json:"rtol,omitempty"`
}

// A Waiver lets one arm fail one gate.
type Waiver struct {
	Arm  string `json:"arm"`
	Gate Gate   `json:"gate"`
	Why  string `json:"why,omitempty"`
}

// With returns the campaign with the workloads that its legs added. It leaves c as it is.
func (c *Campaign) With(legs []Leg) *Campaign {
	whole := *c
	for _, leg := range legs {
		whole.Workloads = append(slices.Clip(whole.Workloads), leg.Adds...)
	}
	return &whole
}

// TimedWorkload returns the workload of the triples, or nil if the campaign has none.
func (c *Campaign) TimedWorkload() *Workload {
	for i := range c.Workloads {
		if c.Workloads[i].Timed {
			return &c.Workloads[i]
		}
	}
	return nil
}

// Runs reports whether arm runs the workload.
func (w *Workload) Runs(arm Arm) bool { return !w.BuiltInOnly || arm.Loop != "" }

// Simulated reports whether any arm ran on a simulator.
func (c *Campaign) Simulated() bool {
	for _, arm := range c.Arms {
		if c.DeviceOf(arm).Simulated {
			return true
		}
	}
	return false
}

// DeviceOf returns the device that arm ran on.
func (c *Campaign) DeviceOf(arm Arm) Device {
	if arm.Device != nil {
		return *arm.Device
	}
	return c.Device
}

// ModelOf returns the model that arm ran.
func (c *Campaign) ModelOf(arm Arm) Model {
	if arm.Model != nil {
		return *arm.Model
	}
	return c.Model
}
