// Package relay lets a capbench tell the one that started it how it is going and how it ended, in typed values.
// The ladder hears this way from a campaign, and a campaign from its built-in engine.
package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/capbench/capbench/internal/problem"
)

// Variable names the file in which a capbench that another has started leaves its [Failure].
const Variable = "CAPBENCH_FAILURE_FILE"

// stepMark sets a step apart from the other lines of stderr, which are notes for people.
const stepMark = "capbench-step> "

// A Failure is the error that a command ended with.
type Failure struct {
	Message  string `json:"message"`
	ExitCode int    `json:"exit_code"`
	// LastWords is the end of the log of an engine that gave up by itself, if that was the cause.
	LastWords string `json:"last_words,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Is makes the failure of the kind that its exit code stands for.
func (f *Failure) Is(kind error) bool {
	return f.ExitCode != problem.ExitIncomplete && f.ExitCode == problem.ExitCode(kind)
}

// ReadFailure returns the failure in the file at path and removes the file. It returns nil if there is none.
func ReadFailure(path string) *Failure {
	text, err := os.ReadFile(path)
	failure := &Failure{}
	if err != nil || json.Unmarshal(text, failure) != nil {
		return nil //nolint:nilerr // the result is the other process's failure, not this one's
	}
	_ = os.Remove(path) // its folder is a temporary one
	return failure
}

// ReadStep returns the step that a line of stderr announces, if it is one.
func ReadStep(line string) (step string, isStep bool) { return strings.CutPrefix(line, stepMark) }

// A Parent is the capbench that started this one.
type Parent struct {
	failureFile string
	stderr      io.Writer
}

// FindParent returns nil unless a capbench started this process. Processes started later do not inherit the parent.
func FindParent(stderr io.Writer) *Parent {
	path := os.Getenv(Variable)
	if path == "" {
		return nil
	}
	_ = os.Unsetenv(Variable) // the name is valid
	return &Parent{path, stderr}
}

// Step announces what is about to be done, in one line.
func (p *Parent) Step(text string) { fmt.Fprintln(p.stderr, stepMark+text) }

// Fail hands over the error that this process is about to end with.
func (p *Parent) Fail(err error) error {
	failure := Failure{Message: err.Error(), ExitCode: problem.ExitCode(err)}
	if cause, found := errors.AsType[*Failure](err); found {
		failure.LastWords = cause.LastWords
	}
	text, _ := json.Marshal(failure) // it is plain data
	return os.WriteFile(p.failureFile, text, 0o600)
}
