package gate_test

import (
	"fmt"
	"testing"

	"github.com/capbench/capbench/bench/gate"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// proven is a campaign with nothing left open, whose arms both said the given answers to its prompts.
func proven(id string, answers ...records.Generation) *records.Entry {
	e := campaign(id, 1, 1, 100, 101)
	e.Campaign.Arms[1].Replays = records.ReplaysRequired
	e.Campaign.Workloads[0].Prompts = make([]records.Prompt, len(answers))
	for i := range answers {
		answers[i].Prompt = i
	}
	e.Legs = []records.Leg{{Arm: "old", Generations: answers}, {Arm: "new", Generations: answers}}
	e.Verdict.Checks = []records.Check{
		{Gate: records.GateReplays, Arm: "new", Outcome: records.Pass},
		{Gate: records.GateTokens, Arm: "new", Baseline: "old", Outcome: records.Pass},
	}
	return e
}

func TestStrictFailsWhateverIsLeftOpen(t *testing.T) {
	with := func(gate records.Gate, outcome records.Outcome) func(*records.Entry) {
		return func(e *records.Entry) {
			e.Verdict.Checks = append(e.Verdict.Checks, records.Check{Gate: gate, Outcome: outcome})
		}
	}
	for says, c := range map[string]struct {
		change func(*records.Entry)
		want   records.Outcome
	}{
		"nothing is unchecked":     {with(records.GateTokens, records.Waived), records.Pass},
		"memory gate is unchecked": {with(records.GateMemory, records.Unchecked), records.Fail},
		"is provisional":           {func(e *records.Entry) { e.Verdict.Provisional = true }, records.Fail},
		"no arm is held":           {func(e *records.Entry) { e.Campaign.Arms[1].Replays = records.ReplaysAny }, records.Fail},
		"nothing to compare":       {func(e *records.Entry) { e.Verdict.Checks = e.Verdict.Checks[:1] }, records.Fail},
		"is incomplete":            {func(e *records.Entry) { e.Verdict = nil }, records.Fail},
		"is withdrawn":             {func(e *records.Entry) { e.Superseded = &records.Supersession{} }, records.Fail},
	} {
		e := proven("a")
		c.change(e)
		r := gate.Gate{Strict: true}.Rule(e)
		testkit.WantText(t, fmt.Sprint(r.Checks), says)
		if r.Outcome != c.want {
			t.Errorf("%s: the ruling is %s", says, r.Outcome)
		}
	}
}

func TestAnArmMustStillSayWhatItSaidInTheEarlierCampaign(t *testing.T) {
	ids := func(tokens ...int32) records.Generation { return records.Generation{Tokens: tokens} }
	text := func(said string) records.Generation { return records.Generation{Text: &said} }
	for says, c := range map[string]struct {
		then, now records.Generation
		change    func(*records.Campaign)
		want      records.Answer
	}{
		"on 2 of 2 prompts":                   {ids(1, 2), ids(1, 2), nil, records.AnswerProven},
		"prompt 1 differs from step 1: [3]":   {ids(1, 2), ids(1, 3), nil, records.AnswerFailed},
		`character 1: "!", where it was "éa"`: {text("ééa"), text("é!"), nil, records.AnswerFailed},
		"the other 1 cannot be compared":      {ids(1, 2), text("ab"), nil, records.AnswerUnchecked},
		"under load":                          {ids(1), ids(2), func(c *records.Campaign) { c.Workloads[0].Concurrency = 2 }, records.AnswerUnchecked},
		"allowed by match: any": {ids(1), ids(2), func(c *records.Campaign) {
			c.Arms[0].Match, c.Arms[1].Match = records.MatchAny, records.MatchAny
		}, records.AnswerUnchecked},
	} {
		now := proven("now", ids(7, 8), c.now)
		if c.change != nil {
			c.change(&now.Campaign)
		}
		now.Ruling = gate.Gate{Earlier: proven("then", ids(7, 8), c.then)}.Rule(now)
		testkit.WantText(t, fmt.Sprint(now.Ruling.Checks), says)
		if got := now.Answers().Tokens; got != c.want || now.Ruling.Failed() != (c.want == records.AnswerFailed) {
			t.Errorf("%s: tokens are %s, and the ruling is %s", says, got, now.Ruling.Outcome)
		}
	}
}

func TestASpeedThatIsInDoubtPassesNoThreshold(t *testing.T) {
	e := proven("a")
	e.Verdict.Checks = append(e.Verdict.Checks, records.Check{Gate: records.GateSpeed, Outcome: records.Unchecked})
	if r := (gate.Gate{MaxRegression: new(0.5), Earlier: proven("b")}).Rule(e); !r.Failed() {
		t.Errorf("ruled %+v", r)
	}
	testkit.WantText(t, fmt.Sprint(gate.Comparable(&proven("c").Campaign, e)), "speed gate")
}
