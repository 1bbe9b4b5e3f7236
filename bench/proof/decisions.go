package proof

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/records"
)

// ofDecisions begins the name of each control whose fault is planted in the built-in Clef.
const ofDecisions = "decide-"

func decisionControlNames() (names []string) {
	for _, fault := range decide.Faults {
		names = append(names, ofDecisions+fault.Name)
	}
	return names
}

// decisionTrial has two requests that fit one graph, and one of two pieces.
func decisionTrial(fault string) Trial {
	const body = `{"state": %q, "questions": {"sky": {"type": "choice", "criteria": {"cloudless": null, "OVERCAST": null, "1234 5678": null}}}}`
	trial := Trial{Fault: fault}
	for _, state := range []string{"rain", "WIND", strings.Repeat("The lamp went out. ", 40)} {
		trial.Prompts = append(trial.Prompts, records.Prompt{Request: fmt.Sprintf(body, state)})
	}
	return trial
}

// decisionControls returns the function that runs one. Its first call runs the trial with nothing planted too.
func decisionControls(ctx context.Context, rig Rig) func(fault string, sound *records.Campaign) (Control, error) {
	unplanted := sync.OnceValues(func() (*records.Entry, error) { return runSound(ctx, rig, decisionTrial("")) })
	return func(fault string, sound *records.Campaign) (Control, error) {
		if sound.Simulated() {
			return Control{NotRun: slow}, nil
		}
		if _, err := unplanted(); err != nil {
			return Control{}, err
		}
		return runPlanted(ctx, rig, decisionTrial(fault))
	}
}
