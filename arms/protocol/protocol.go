// Package protocol is how capbench talks to an engine, its own or anyone's.
//
// The engine reads a [Request] from the JSON file named in CAPBENCH_REQUEST, and appends one [Result] for each repeat
// and prompt, as a line of JSON, to the file named in CAPBENCH_RESULTS. An engine written in Go can use [Accept].
package protocol

import (
	"encoding/json"
	"os"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// The variables that name the two files.
const (
	RequestVariable = "CAPBENCH_REQUEST"
	ResultsVariable = "CAPBENCH_RESULTS"
)

const maxRequestBytes = 256 << 20

// A Request is the work of one leg: every prompt in order, Repeat times over.
type Request struct {
	Task      records.Task `json:"task,omitempty"`
	Arm       string       `json:"arm"`
	Model     string       `json:"model"`
	Device    string       `json:"device"`
	MaxTokens int          `json:"max_tokens"`
	Repeat    int          `json:"repeat"`
	Prompts   []Prompt     `json:"prompts"`
	Leg       int          `json:"leg"` // its place in the campaign, from 1
	// Concurrency, if over 1, is the most prompts to have in flight. They start in order, each once a slot is free
	// and its own Wait and After allow. An engine that does so echoes it in each result, and fills in Stream.
	Concurrency int `json:"concurrency,omitempty"`
	// OutputsDir is where a forward may write its outputs as files.
	OutputsDir string `json:"outputs_dir,omitempty"`

	// Timed and Warmup are the workload's. They are for capbench's own client of a server, and no engine is told.
	Timed  bool `json:"-"`
	Warmup int  `json:"-"`

	// Only untimed legs ask for the rest. An engine may ignore any of it, and that check then reads as unchecked.

	// Top is how many of each step's best tokens to report.
	Top int `json:"top,omitempty"`
	// LogitsFile is where to write every step's logits as little-endian float32, in the order of the results.
	LogitsFile string `json:"logits_file,omitempty"`
	// Memory asks for the device memory in use after each generation.
	Memory bool  `json:"memory,omitempty"`
	Dump   *Dump `json:"dump,omitempty"`
}

// A Prompt has text, ids or both. Where it has ids, they are what must be fed.
type Prompt struct {
	Text string  `json:"text"`
	IDs  []int32 `json:"ids,omitempty"`
	// Messages are those of a chat. Without IDs, Text is only their bare contents, and the engine applies its template.
	Messages []records.Message `json:"messages,omitempty"`
	// Force has the token to feed after each step, whatever the engine picked there.
	Force []int32 `json:"force,omitempty"`

	// An engine that honours one of these echoes it in the result. Without the echo, the workload is unchecked.
	MaxTokens   int     `json:"max_tokens,omitempty"`  // in place of the request's, and never more
	Temperature float64 `json:"temperature,omitempty"` // 0 is greedy
	Seed        int64   `json:"seed,omitempty"`        // of this prompt's draws
	Model       string  `json:"model,omitempty"`       // another of the engine's models or adapters

	// Cache allows a prefix cache, which must otherwise be off.
	Cache bool `json:"cache,omitempty"`
	// Wait holds the prompt back until all before it have ended, and After until the one before it has made so many
	// tokens or has ended.
	Wait  bool `json:"wait,omitempty"`
	After int  `json:"after,omitempty"`

	// Request is the System One body to decide on. With Leave, the engine gives it up halfway, as if its client had gone.
	Request json.RawMessage `json:"request,omitempty"`
	Leave   bool            `json:"leave,omitempty"`

	// Seeds has that of the inputs of each call of a forward. The engine holds on to what the last Keep calls return,
	// as any caller might, and reads it only once all the calls have ended.
	Seeds []int64 `json:"seeds,omitempty"`
	Keep  int     `json:"keep,omitempty"`
}

// A Dump asks for the tensors of one step of the first repeat, in the order computed, as float32 safetensors.
type Dump struct {
	File   string `json:"file"`
	Prompt int    `json:"prompt"`
	Step   int    `json:"step"` // the step that picks token number Step; the prefill is step 0
}

// A Result is one generation.
type Result = records.Generation

// A TaskResult is a result in a task that makes no tokens.
type TaskResult struct {
	Result
	// Seconds runs from the first call, or the request's arrival, until the device has finished.
	Seconds float64 `json:"seconds"`

	// Outputs has one for each call that was kept: its tensors by name, or the name of a safetensors file in OutputsDir.
	Outputs []json.RawMessage `json:"outputs,omitempty"`
	// Precision names the type that the engine computes in, if that is coarser than its outputs'.
	Precision string `json:"precision,omitempty"`

	// Response is the System One response. There is none if the request was Left.
	Response json.RawMessage `json:"response,omitempty"`
	Left     bool            `json:"left,omitempty"`
}

// A Leg is an engine's end of the protocol.
type Leg struct {
	Request Request
	results *os.File
}

// Accept reads the request that capbench started this process with.
func Accept() (*Leg, error) {
	requestPath, resultsPath := os.Getenv(RequestVariable), os.Getenv(ResultsVariable)
	if requestPath == "" || resultsPath == "" {
		return nil, problem.BadInput("%s and %s are not set: this program is meant to be started by capbench run", RequestVariable, ResultsVariable)
	}
	leg := &Leg{}
	err := textfile.ReadJSON(requestPath, maxRequestBytes, &leg.Request)
	if err != nil {
		return nil, err
	}
	if leg.results, err = os.OpenFile(resultsPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, err
	}
	return leg, nil
}

// Report appends one result.
func (l *Leg) Report(result Result) error { return json.NewEncoder(l.results).Encode(result) }

// ReportTask appends one result of a task that makes no tokens.
func (l *Leg) ReportTask(result TaskResult) error { return json.NewEncoder(l.results).Encode(result) }

// Close closes the results file.
func (l *Leg) Close() error { return l.results.Close() }
