package reports

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/capbench/capbench/records"
)

// A caveat is one line that must stand beside the figures.
type caveat struct {
	Tone tone
	Text string
}

// caveats returns all of a campaign's but its retraction, the gravest first.
func caveats(e *records.Entry) []caveat {
	v := verdictOf(e)
	var all []caveat
	if e.Verdict == nil {
		all = append(all, caveat{toneBad, "The campaign has no verdict: it was killed, or is still running."})
	}
	checks := checksWith(v, records.Fail, records.Waived, records.Unchecked)
	if e.Ruling != nil {
		checks = append(checks, e.Ruling.Checks...)
	}
	for _, check := range checks {
		shade := cmp.Or(map[records.Outcome]tone{records.Fail: toneBad, records.Pass: toneGood}[check.Outcome], toneWarn)
		all = append(all, caveat{shade, fmt.Sprintf("%s %s: %s", strings.ToUpper(string(check.Outcome)), subject(e, check), detailOf(check))})
	}
	if r := e.Ruling; r != nil && r.Against != "" && !r.Paired {
		const unpaired = "The comparison with %s is not paired: whatever else changed between the two campaigns is in its ratios too."
		all = append(all, caveat{toneWarn, strings.Join(append([]string{fmt.Sprintf(unpaired, r.Against)}, r.Notes...), " ")})
	}
	if e.Campaign.Simulated() {
		all = append(all, caveat{toneWarn, "The device was simulated: " + saidIn(e) + " and replays count, but there is no verdict on speed."})
	} else if v.Provisional && v.Status != records.Incomplete {
		all = append(all, caveat{toneWarn, "Provisional: with fewer than 6 triples, neither the order nor the intervals can be relied on."})
	}
	for _, warning := range v.Warnings {
		all = append(all, caveat{toneWarn, "Warning: " + warning})
	}
	return all
}

// notices is a campaign's caveats, after its retraction if it has one.
func notices(e *records.Entry) []caveat {
	if e.Superseded == nil {
		return caveats(e)
	}
	return append([]caveat{{toneBad, retraction(e)}}, caveats(e)...)
}

// demandedMatch is how a check of tokens ends in an older record, where it reads as if the tokens had matched.
var demandedMatch = regexp.MustCompile(` \(match: (identical|near-tie)\)`)

func detailOf(check records.Check) string {
	return demandedMatch.ReplaceAllStringFunc(check.Detail, func(found string) string {
		if strings.Contains(found, string(records.MatchNearTie)) {
			return ", where the arms may part only at near-ties"
		}
		return ", where the arms must not differ at all"
	})
}

func subject(e *records.Entry, check records.Check) string {
	switch gate := gateName(e, check.Gate); {
	case check.Baseline != "":
		return fmt.Sprintf("%s, %s against %s", gate, check.Arm, check.Baseline)
	case check.Arm != "":
		return fmt.Sprintf("%s, %s", gate, check.Arm)
	default:
		return gate
	}
}
