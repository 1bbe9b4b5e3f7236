// Package bench plans a campaign, runs its legs in a balanced order, and records them with the verdict.
//
// Errors for bad input match [io/fs.ErrInvalid], and refusals match [errors.ErrUnsupported].
package bench

import (
	"context"
	"time"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/records"
)

// A Spec is a campaign as its file gives it: the tags are the file's keys. Whatever is left out gets a default,
// which is smaller on a simulator.
type Spec struct {
	Name string `json:"name"`
	// Task is generate, decide or forward. Without it, it is what the preset or the server's API is for.
	Task    records.Task     `json:"task"`
	Model   string           `json:"model"`
	Device  string           `json:"device"`
	Prompts []records.Prompt `json:"prompts"`
	// Chat makes each prompt of text a user's message, in the model's chat template.
	Chat bool `json:"chat"`
	// Seed settles whatever is drawn at random, such as a sample of prompts. It is 1 if nil.
	Seed *int `json:"seed"`

	MaxTokens *int           `json:"max_tokens"`
	Calls     *int           `json:"calls"` // of a forward, in each repeat
	Repeat    *int           `json:"repeat"`
	Warmup    *int           `json:"warmup"`
	Triples   *int           `json:"triples"`
	Timeout   *time.Duration `json:"timeout"` // for one leg
	Reset     bool           `json:"reset"`   // reset the device before each leg
	// Concurrency is how many requests a server has in flight.
	Concurrency *int `json:"concurrency"`

	// These commands run around each leg, under the device's lock and off the clock.
	BeforeLeg []string `json:"before_leg"`
	AfterLeg  []string `json:"after_leg"`

	// AutoTriples, which a file gives as "triples: auto", stops after 6, 12 or 18: as soon as no speed is inconclusive.
	AutoTriples bool `json:"-"`
	// SelfCheck runs one arm against itself: the one that it names, or for "true" the last.
	SelfCheck string `json:"self_check"`
	// Lock is a file of the user's to hold with flock(2), besides the devices' own locks.
	Lock string `json:"lock"`

	// Battery, if false, leaves a comparison with its own prompts alone. Processes and LongestPrompt size it.
	Battery       *bool `json:"battery"`
	Processes     *int  `json:"processes"`
	LongestPrompt *int  `json:"longest_prompt"`
	// Prove adds the battery to a timed campaign.
	Prove bool `json:"prove"`
	// Budget is the time for the battery, and for shrinking a failure. Shrink, if false, leaves a failure as it is found.
	Budget *time.Duration `json:"budget"`
	Shrink *bool          `json:"shrink"`
	// Logits, if false, has a comparison ask for none with its own prompts.
	Logits *bool `json:"logits"`

	// Save is the file in which a clean comparison keeps what was said. Reference is such a file, to hold every arm to.
	Save      string `json:"save"`
	Reference string `json:"reference"`

	// These are the [records.Limits].
	Equivalence   *float64 `json:"equivalence"`
	NearTie       *float64 `json:"near_tie"`
	MeanKL        *float64 `json:"mean_kl"`
	MaxKL         *float64 `json:"max_kl"`
	Disagreements *int     `json:"disagreements"`
	Absolute      *float64 `json:"atol"`
	Relative      *float64 `json:"rtol"`

	Launch                   // holds for every arm that does not say otherwise
	Arms    []Arm            `json:"arms"` // without any, the preset's or the three built-in ones
	Waivers []records.Waiver `json:"waivers"`
}

// An Arm is one way to run the forward. Without a command, a server or a preset, it is the built-in engine.
type Arm struct {
	Name   string `json:"name"`
	Model  string `json:"model"`
	Device string `json:"device"`

	Loop string `json:"loop"` // which of the built-in arms or the preset's it is, if its name does not say
	Head string `json:"head"` // a built-in arm's: f32 or bf16

	Launch
	Replays  records.ReplayRule   `json:"replays"`
	HostFree records.HostFreeRule `json:"host_free"`

	task           records.Task
	matchUnderLoad records.Match
	alias          string // the name that its engine is told, where it stands in for another arm

	acceleratorOnly string // what its preset says that it cannot do on a CPU
}

// A Launch says how to start an engine, read its results and judge them.
type Launch struct {
	Preset  string   `json:"preset"`
	Program Program  `json:"program"` // in place of the preset's
	Command []string `json:"command"`
	Args    []string `json:"args"` // added to the end of the command

	Env   map[string]string `json:"env"`
	Unset []string          `json:"unset"`
	Dir   string            `json:"dir"`

	// Revision is a commit of the repository that holds Dir. The engine then runs in a work tree of that commit,
	// after Build has run there once.
	Revision string   `json:"revision"`
	Build    []string `json:"build"`

	Patterns       *records.Patterns `json:"patterns"`
	Server         *records.Server   `json:"server"`
	VersionCommand []string          `json:"version_command"`
	// Witness says whether to count launches, waits and copies from outside the engine. Without it, they are counted
	// where an outside engine runs on an accelerator.
	Witness *bool         `json:"witness"`
	Match   records.Match `json:"match"`
}

// A Program is a path, or a command that ends in one, such as that of a container.
type Program []string

// An Environment is what the program around this package supplies.
type Environment struct {
	// OpenDevice returns the named device, or for "" the best one present.
	OpenDevice func(name string) (devices.Device, error)
	// DescribeDevice, if not nil, says what the named device is to a process that has these variables, as NAME=value.
	DescribeDevice func(ctx context.Context, name string, variables []string) (devices.Info, error)
	// Engine returns the command that serves the engine protocol with a built-in arm's loop and head.
	Engine func(arm Arm) []string
	// Probe, if not nil, measures how many bytes a second the named device reads. It is called between legs.
	Probe func(ctx context.Context, device string) (float64, error)

	LockDir string   // where the devices' locks are; the system's temporary folder if empty
	Version string   // recorded as capbench's
	Command []string // recorded as how the campaign was started

	Progress Progress // may be nil
	// DryRun makes a plan that is only to be read: nothing is started for it, and its programs need not be installed.
	DryRun bool
}

// Progress is told what is happening.
type Progress interface {
	// Note reports something that the user may be waiting for.
	Note(text string)
	// Download reports a model's file arriving.
	Download(file string, done, total int64)
	// Leg reports that done of total legs have ended, and what is next. Total grows if a difference is looked into.
	Leg(done, total int, next string)
}

type silent struct{}

func (silent) Note(string)                   {}
func (silent) Download(string, int64, int64) {}
func (silent) Leg(int, int, string)          {}
