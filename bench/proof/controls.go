package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/check/faults"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// ErrFalseAlarm means that a comparison with nothing planted failed, so that catching a fault would prove nothing.
var ErrFalseAlarm = errors.New("the run with nothing planted did not pass")

// A Control is one planted fault, and what became of it.
type Control struct {
	Name   string `json:"control"`
	Caught bool   `json:"caught"`
	By     string `json:"by"` // the first gate that failed, and what it found
	// NotRun says why the fault could not be planted on this device. It then counts as neither caught nor missed.
	NotRun string `json:"not_run,omitempty"`
}

// A Trial is a comparison of the built-in default and captured arms, which stops at the first failed gate.
type Trial struct {
	// Fault is planted in the captured arm's engine. The gates never see it.
	Fault string
	// RoundHead gives the captured arm a BF16 head, and so the right to part at ties.
	RoundHead bool
	// Prompts, if set, are all that is run, for MaxTokens tokens: the battery is left out. Requests are decided.
	Prompts   []records.Prompt
	MaxTokens int
	// Recurrent asks for a model that has recurrent state.
	Recurrent bool
}

// A Rig runs trials on one device.
type Rig func(ctx context.Context, trial Trial) (*records.Entry, error)

// ControlNames lists the controls.
func ControlNames() []string {
	var names []string
	for _, fault := range faults.All() {
		names = append(names, string(fault))
	}
	return append(names, decisionControlNames()...)
}

// RunControls runs a trial with nothing planted, and then one for each of the named controls.
func RunControls(ctx context.Context, rig Rig, names []string) ([]Control, error) {
	for _, name := range names {
		if !slices.Contains(ControlNames(), name) {
			return nil, problem.BadInput("there is no control %q: did you mean %s?", name, problem.Nearest(name, ControlNames()))
		}
	}
	sound, err := runSound(ctx, rig, Trial{})
	if err != nil {
		return nil, err
	}
	var controls []Control
	runDecisionControl := decisionControls(ctx, rig)
	for _, name := range names {
		var control Control
		if fault, decides := strings.CutPrefix(name, ofDecisions); decides {
			control, err = runDecisionControl(fault, &sound.Campaign)
		} else {
			control, err = runControl(ctx, rig, faults.Fault(name), &sound.Campaign)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			control.NotRun, err = err.Error(), nil
		}
		if err != nil {
			return controls, fmt.Errorf("control %s: %w", name, err)
		}
		control.Name = name
		controls = append(controls, control)
	}
	return controls, nil
}

// runSound runs a trial with nothing planted, which must pass.
func runSound(ctx context.Context, rig Rig, trial Trial) (*records.Entry, error) {
	entry, err := rig(ctx, trial)
	if err == nil && entry.Status() != records.Clean {
		return nil, fmt.Errorf("%w: %s", ErrFalseAlarm, firstFailure(entry))
	}
	return entry, err
}

func runControl(ctx context.Context, rig Rig, fault faults.Fault, sound *records.Campaign) (Control, error) {
	needLongRuns := []faults.Fault{faults.PastBlockEdge, faults.BadProcess, faults.Leak, faults.FaultAfterTie}
	if sound.Simulated() && slices.Contains(needLongRuns, fault) {
		return Control{NotRun: slow}, nil
	}
	isBatched := func(w records.Workload) bool { return w.Concurrency > 1 }
	if slices.Contains(faults.OfBatches(), fault) && !slices.ContainsFunc(sound.Workloads, isBatched) {
		return Control{NotRun: "the battery runs no batch on this device"}, nil
	}
	trial := Trial{Fault: string(fault)}
	if fault == faults.FaultAfterTie {
		prompt, err := findEarlyTie(ctx, rig)
		if err != nil {
			return Control{}, err
		}
		trial.RoundHead, trial.Prompts, trial.MaxTokens = true, []records.Prompt{prompt}, 4*faults.LateStep
	}
	if slices.Contains(faults.OfRecurrence(), fault) {
		trial.Recurrent, trial.Prompts, trial.MaxTokens = true, []records.Prompt{{IDs: []int32{1, 2, 3}}, {IDs: []int32{4, 5}}}, 8
		unplanted := trial
		unplanted.Fault = ""
		if _, err := runSound(ctx, rig, unplanted); err != nil {
			return Control{}, err
		}
	}
	return runPlanted(ctx, rig, trial)
}

func runPlanted(ctx context.Context, rig Rig, trial Trial) (Control, error) {
	entry, err := rig(ctx, trial)
	if err != nil {
		return Control{}, err
	}
	by := firstFailure(entry)
	return Control{Caught: by != "", By: by}, nil
}

// findEarlyTie returns a prompt on which a BF16 head really does part from a float32 one before the late fault
// begins. The search is itself a trial, in which the gates must excuse every such tie.
func findEarlyTie(ctx context.Context, rig Rig) (records.Prompt, error) {
	const candidates = 200 // about one step in a hundred is such a tie
	search := Trial{RoundHead: true, MaxTokens: faults.LateStep - 1}
	for i := range int32(candidates) {
		search.Prompts = append(search.Prompts, records.Prompt{IDs: []int32{i, i / 2, i / 3}})
	}
	entry, err := runSound(ctx, rig, search)
	if err != nil {
		return records.Prompt{}, err
	}
	tie := entry.Verdict.Comparisons[0].Difference
	if tie == nil {
		return records.Prompt{}, problem.Refused("a BF16 head made no tie on %d prompts", candidates)
	}
	return search.Prompts[tie.Prompt], nil
}

// firstFailure describes the first gate that failed, with the step where there is one. It is "" if none did.
func firstFailure(entry *records.Entry) string {
	at := slices.IndexFunc(entry.Verdict.Checks, records.Check.Failed)
	if at < 0 {
		return ""
	}
	check, pair := entry.Verdict.Checks[at], entry.Verdict.Comparisons[0]
	if check.Gate != records.GateTokens || entry.Campaign.Task != records.Generate {
		return fmt.Sprintf("%s: %s", check.Gate, check.Detail)
	}
	by := []string{fmt.Sprintf("%s: %s", check.Gate, pair.Tokens)}
	switch d := pair.Difference; {
	case pair.Fault != nil:
		by = append(by, fmt.Sprintf("at step %d, behind the %s at step %d", pair.Fault.Step, d.Verdict, d.Step))
	case d != nil:
		by = append(by, fmt.Sprintf("at step %d of %s", d.Step, d.Workload))
	}
	if pair.Tensors != nil && pair.Tensors.Name != "" {
		by = append(by, "(first in "+pair.Tensors.Name+")")
	}
	return strings.Join(by, " ")
}
