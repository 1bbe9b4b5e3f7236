package gate

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/records"
)

// strictly fails whatever a campaign, with its ruling so far, leaves open. A waiver is a decision, and stands.
func strictly(e records.Entry, r *records.Ruling) (checks []records.Check) {
	e.Ruling = r
	fail := func(format string, args ...any) {
		checks = append(checks, records.Check{Gate: records.GateStrict, Outcome: records.Fail, Detail: fmt.Sprintf(format, args...)})
	}
	if why := unfit(&e); why != "" {
		fail("the campaign is %s", why)
		return checks
	}
	var open []records.Gate
	for _, check := range slices.Concat(e.Verdict.Checks, r.Checks) {
		if check.Outcome == records.Unchecked && !slices.Contains(open, check.Gate) {
			open = append(open, check.Gate)
			fail("the %s gate is unchecked", check.Gate)
		}
	}
	answers := e.Answers()
	if answers.Replay == records.AnswerUnchecked && !slices.Contains(open, records.GateReplays) {
		fail("replay is unchecked, since no arm is held to it: set replays: required on the one that should replay")
	}
	if answers.Tokens == records.AnswerUnchecked && !slices.Contains(open, records.GateTokens) {
		fail("the tokens are unchecked, since there is nothing to compare them with: add an arm, or give --against")
	}
	if e.Verdict.Provisional {
		fail("the campaign is provisional: it takes 6 triples in which every arm has a speed")
	}
	if checks == nil {
		return []records.Check{{Gate: records.GateStrict, Outcome: records.Pass, Detail: "nothing is unchecked or provisional"}}
	}
	return checks
}
