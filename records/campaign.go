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

// An Arm is one way to run the forward.
type Arm struct {
	Name string `json:"name"`
	Loop string `json:"loop,omitempty"` // set in a built-in arm
	Head string `json:"head,omitempty"`
	// BytesPerToken is what a built-in arm reads in a mean step of the timed workload: weights and KV cache.
	BytesPerToken int64 `json:"bytes_per_token,omitempty"`

	Command []string          `json:"command,omitempty"`
	Env     map[string]string `json:"env,omitempty"` // a secret's value is left out
	Unset   []string          `json:"unset,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	Digest  string            `json:"executable_sha256,omitempty"`
	// ScriptDigest is that of the script, where the executable is only its interpreter.
	ScriptDigest string `json:"script_sha256,omitempty"`
	// Files has the SHA-256 of each further script and library of an outside engine, as far as they show before it starts. A path
	// is from the campaign's working folder, if it lies there. [Leg.Files] has the rest.
	Files map[string]string `json:"files,omitempty"`
	Git   *Git              `json:"git,omitempty"` // of the checkout that an outside engine lies in

	// Revision is how the file named the commit whose work tree Dir is, and Build what was run there first.
	Revision string   `json:"revision,omitempty"`
	Build    []string `json:"build,omitempty"`

	Preset         string    `json:"preset,omitempty"` // where the rest came from
	Patterns       *Patterns `json:"patterns,omitempty"`
	Server         *Server   `json:"server,omitempty"`
	VersionCommand []string  `json:"version_command,omitempty"`
	Version        string    `json:"version,omitempty"` // what that printed
	// SameAs names an earlier arm that is started in exactly the same way.
	SameAs string `json:"same_as,omitempty"`
	// Warnings are about how the arm is set up, such as a key that can have no effect.
	Warnings []string `json:"warnings,omitempty"`
	// Witness is set if a further leg or two count the arm's work. NoWitness says why they cannot, if they were wanted.
	Witness   bool   `json:"witness,omitempty"`
	NoWitness string `json:"no_witness,omitempty"`

	// Model and Device are set where they are not the campaign's.
	Model  *Model  `json:"model,omitempty"`
	Device *Device `json:"device,omitempty"`

	Match Match `json:"match"`
	// MatchUnderLoad is for answers that shared a batch or hit the prefix cache. If it is empty, Match is.
	MatchUnderLoad Match        `json:"match_under_load,omitempty"`
	Replays        ReplayRule   `json:"replays,omitempty"`
	HostFree       HostFreeRule `json:"host_free,omitempty"`
}

// Patterns are regular expressions that find results in the lines of an engine's output. Each gives its first group.
type Patterns struct {
	// One of these two times each generation.
	TokensPerSecond string `json:"tok_s,omitempty"`
	Seconds         string `json:"seconds,omitempty"`
	// IncludesPrefill says that the timing starts before the prompt, not at the first token.
	IncludesPrefill bool `json:"includes_prefill,omitempty"`

	Tokens       string `json:"tokens,omitempty"`
	Text         string `json:"text,omitempty"` // or [WholeStdout]
	Skip         string `json:"skip,omitempty"` // lines of stdout that are not part of the text
	TokenCount   string `json:"token_count,omitempty"`
	FinishReason string `json:"finish_reason,omitempty"`

	Replays string `json:"replays,omitempty"`
	Fatal   string `json:"fatal,omitempty"`
}

// WholeStdout is the pattern for text that takes all that the engine prints to stdout.
const WholeStdout = "stdout"

// A Server says how to reach an engine over HTTP.
type Server struct {
	API API    `json:"api"`
	URL string `json:"url,omitempty"` // of a server that is already up
	// KeyVariable names the variable that holds its API key.
	KeyVariable string `json:"key_variable,omitempty"`
	Model       string `json:"model,omitempty"`  // the name to ask for, if the server has several
	Health      string `json:"health,omitempty"` // the path that answers once it is ready, if not /health
	// ReplayMetric is a Prometheus counter of replays, such as passes_total{mode="graph"}.
	ReplayMetric string `json:"replay_metric,omitempty"`
	// CaptureMetric is a counter of captures, and MemoryMetric a gauge of the bytes in use on the device.
	CaptureMetric string `json:"capture_metric,omitempty"`
	MemoryMetric  string `json:"memory_metric,omitempty"`

	TextOnly bool `json:"text_only,omitempty"` // it takes no prompt as token ids
	// Request is laid over the body of each request, Omit lists fields to leave out of it, and Headers go with it. In
	// a header, $NAME stands for a variable. See [Server.Changes].
	Request *map[string]any    `json:"request,omitempty"`
	Omit    *[]string          `json:"omit,omitempty"`
	Headers *map[string]string `json:"headers,omitempty"`
}

// An API is a way to ask a server for completions.
type API string

// The APIs.
const (
	LlamaAPI  API = "llama.cpp" // llama-server's /completion
	SGLangAPI API = "sglang"    // /generate
	OllamaAPI API = "ollama"    // /api/generate
	OpenAIAPI API = "openai"    // /v1/completions
	// SystemOneAPI is /v1/systemone, for [Decide].
	SystemOneAPI API = "systemone"
)

// A Match says how far an arm's tokens may be from another's. A pair of arms is held to the looser of their two.
type Match string

// The settings, from strict to loose.
const (
	MatchIdentical Match = "identical"
	MatchNearTie   Match = "near-tie"
	MatchClose     Match = "close" // where there are no tokens: within the tolerances, or the limits on KL
	MatchAny       Match = "any"
)

// A ReplayRule says whether an arm must replay a graph. The empty rule says nothing.
type ReplayRule string

// The rules.
const (
	ReplaysRequired  ReplayRule = "required"
	ReplaysForbidden ReplayRule = "forbidden"
	ReplaysExpected  ReplayRule = "expected" // required where there is a count, and else unchecked
	ReplaysAny       ReplayRule = "any"      // no rule, whatever the arm's name
)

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
