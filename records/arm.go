package records

import "fmt"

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

// MustReplay reports whether an arm with this rule fails if it is seen not to replay.
func (r ReplayRule) MustReplay() bool { return r == ReplaysRequired || r == ReplaysExpected }

// ReadsRequest reports whether the arm is an outside engine that speaks the engine protocol, and so is told its name.
func (a Arm) ReadsRequest() bool {
	scraped := a.Patterns != nil && a.Patterns.TokensPerSecond+a.Patterns.Seconds != ""
	return a.Loop == "" && a.Server == nil && !scraped
}

// SamenessWarning says what it means that the arm has a SameAs.
func (a Arm) SamenessWarning() string {
	why := "they are started with the same command and variables"
	switch {
	case a.Server != nil && a.Server.URL != "":
		why = "they ask the same server for the same thing"
	case a.ReadsRequest():
		why += ", so they differ only if the engine switches on the request's arm"
	}
	return fmt.Sprintf("%s against %s is an A/A run: %s. Check the switch between them", a.Name, a.SameAs, why)
}
