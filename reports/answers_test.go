package reports_test

import (
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestEveryReportOpensWithItsFailureAndThenItsAnswers(t *testing.T) {
	for _, format := range []string{"txt", "md", "html", "svg", "benchstat"} {
		rest := export(t, format, failed())
		if format == "svg" {
			_, rest, _ = strings.Cut(rest, "</title>")
		}
		// The last is the first arm's own figure.
		for _, part := range []string{"Failed", "captured fails the tokens gate", "Speed", "not to be used", "Replay", "unchecked", "Tokens", "divergent", "505"} {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Errorf("%s lacks %q, or has it too early", format, part)
				break
			}
		}
	}
	testkit.WantText(t, export(t, "json", clean()), `"answers": {`, `"replay": "proven"`)
	testkit.WantText(t, export(t, "csv", clean()), "answer_speed,answer_replay,answer_tokens", "faster,proven,proven")
}

func TestTheAnswersNameTheFastestArmAndWhoCounted(t *testing.T) {
	e := campaign(7, "seeded:small", 500, 1200, 1000)
	e.Campaign.Arms[2].Replays = records.ReplaysExpected
	testkit.WantText(t, export(t, "txt", e), "captured ran at 2.00×", "The fastest by its median was opt-out", "the engine's own word", "(3840 tokens an arm)")

	e.Verdict.Arms[2].Replays, e.Verdict.Arms[2].Launches = nil, &records.Launches{Steps: 252, Graphs: 248}
	text := export(t, "txt", e)
	testkit.WantText(t, text, "the witness counted 248 graph launches in 252 warm steps of captured", "248 warm (witness)")
	if strings.Contains(text, "unknown") {
		t.Errorf("a count that the witness has is unknown in:\n%s", text)
	}
}

func TestANewcomerOnACPUIsToldWhatToExpectAndWhatToTry(t *testing.T) {
	e := campaign(7, "seeded:small", 500, 500, 500)
	if text := export(t, "txt", e); strings.Contains(text, "CPU") {
		t.Errorf("a campaign on a GPU speaks of the CPU:\n%s", text)
	}
	e.Campaign.Device = records.Device{Name: "cpu"}
	for i := range e.Campaign.Arms {
		e.Campaign.Arms[i].Loop = e.Campaign.Arms[i].Name
	}
	testkit.WantText(t, export(t, "txt", e), "as expected on a CPU", "little to gain on a CPU", "capbench init")
}

func TestCampaignsWithUnlikeArmsShareATableOfTheirAnswers(t *testing.T) {
	other := campaign(7, "seeded:large", 50, 40, 100)
	other.Verdict.Arms[0].Name, other.Verdict.Arms[1].Name = "eager", "compiled"
	_, table, _ := strings.Cut(export(t, "txt", clean(), other), "2 campaigns: 2 clean\n\n")
	testkit.WantText(t, table, "verdict  replay  tokens  speed\n", "clean    proven  proven  2.000, faster (captured ÷ default)\n")
}

func TestAnArmThatFailsAgainstSeveralIsNamedOnce(t *testing.T) {
	e := failed()
	e.Verdict.Checks = append(e.Verdict.Checks, records.Check{Gate: records.GateTokens, Arm: "captured", Baseline: "opt-out", Outcome: records.Fail})
	testkit.WantText(t, export(t, "txt", e), "Failed: captured fails the tokens gate against default and opt-out.\n")
}

func TestTwoAnswersOfOneRepeatThatPartAtATieAreToldApart(t *testing.T) {
	e := campaign(1, "seeded:small", 500, 400, 600)
	c, side := &e.Verdict.Comparisons[1], records.Side{Arm: "default", Leg: 4}
	c.Tokens, c.Coverage = records.NearTie, "an arm parts from itself under load"
	c.Difference = &records.Difference{Sides: [2]records.Side{side, side}, Verdict: records.NearTie}
	testkit.WantText(t, export(t, "txt", e), "answers part only at ties. For captured against default: an arm parts from itself under load",
		"leg 4, repeat 0, this time", "leg 4, repeat 0, another time")
}
