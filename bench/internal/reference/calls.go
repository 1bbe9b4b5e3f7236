package reference

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/capbench/capbench/internal/outputs"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/records"
)

// MaxOutputBytes is the most that a forward's saved outputs have together. The file holds them as base64.
const MaxOutputBytes = 40 << 20

// checkCalls is for a task that makes no tokens.
func (f *File) checkCalls() error {
	for i, a := range f.Answers {
		var err error
		switch {
		case a.Calls == nil:
			err = errors.New("it has no calls")
		case f.Task == records.Forward:
			err = a.checkOutputs()
		default:
			err = a.checkDecisions()
		}
		if err != nil {
			return fmt.Errorf("in answer %d, %w", i, err)
		}
	}
	return nil
}

func (a Answer) checkOutputs() error {
	if len(a.Tensors) == 0 || len(a.Tensors) != len(a.Calls.Outputs) {
		return errors.New("outputs and tensors do not agree in length")
	}
	for i, data := range a.Tensors {
		set, err := outputs.Parse(data)
		if err != nil {
			return err
		}
		if set.Digest() != a.Calls.Outputs[i].Digest {
			return fmt.Errorf("output %d does not match its digest", i)
		}
	}
	return outputs.CheckPrecision(a.Calls.Precision)
}

func (a Answer) checkDecisions() error {
	request, err := systemone.Parse([]byte(a.Prompt.Request))
	if err != nil {
		return err
	}
	if len(a.Calls.Decisions) != len(request.Questions) {
		return errors.New("the questions and the decisions do not agree in number")
	}
	for _, question := range request.Questions {
		given := slices.Collect(maps.Values(a.Calls.Decisions[question.ID]))
		if len(given) != len(question.Options) || slices.Min(given) < 0 || slices.Max(given) > 1 {
			return fmt.Errorf("question %.100q lacks a probability for each option", question.ID)
		}
	}
	return nil
}
