// Package problem marks the two kinds of error that are the user's to fix, so that the command line can choose
// an exit code. Both match standard sentinels, which lets callers outside this module tell them apart too.
package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/agnivade/levenshtein"
)

// The exit codes of capbench and of its built-in engine.
const (
	ExitFailed     = 1
	ExitBadInput   = 2
	ExitRefused    = 3
	ExitIncomplete = 4
)

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// BadInput reports input that is wrong. The error matches [fs.ErrInvalid].
func BadInput(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), fs.ErrInvalid}
}

// Refused reports sound input that this build or machine cannot run. The error matches [errors.ErrUnsupported].
func Refused(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), errors.ErrUnsupported}
}

// ExitCode returns the exit code for a run that ended with err.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errors.ErrUnsupported):
		return ExitRefused
	case errors.Is(err, fs.ErrInvalid):
		return ExitBadInput
	}
	return ExitIncomplete
}

// Nearest returns the choice that word is most likely a misspelling of.
func Nearest(word string, choices []string) string {
	word = word[:min(len(word), 64)] // the distance takes quadratic time
	nearest, least := "", 0
	for i, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, choice); i == 0 || distance < least {
			nearest, least = choice, distance
		}
	}
	return nearest
}

type remedied struct {
	error
	remedy string
}

func (r remedied) Error() string { return r.error.Error() + ": " + r.remedy }

func (r remedied) Unwrap() error { return r.error }

// WithRemedy adds what to do about err to its message, in a way that [Cause] can take off again.
func WithRemedy(err error, remedy string) error { return remedied{err, remedy} }

// Cause returns err's message without its remedy, for a reader whom the remedy is not meant for.
func Cause(err error) string {
	if r, found := errors.AsType[remedied](err); found {
		return strings.TrimSuffix(err.Error(), ": "+r.remedy)
	}
	return err.Error()
}
