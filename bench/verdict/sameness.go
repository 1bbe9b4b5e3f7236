package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// warnOfSameness passes on what planning found, and names the arms that did not stay the same, and the pairs of arms that are one arm twice.
func (j *judge) warnOfSameness() {
	for _, arm := range j.campaign.Arms {
		for _, warning := range arm.Warnings {
			j.warn("%s", warning)
		}
		if at := slices.IndexFunc(j.legs, func(leg records.Leg) bool { return leg.Arm == arm.Name && leg.Changed != "" }); at >= 0 {
			j.warn("%s had changed by leg %d, so the legs of %s are not all of the recorded build: run the campaign again, and build elsewhere meanwhile",
				j.legs[at].Changed, j.legs[at].Number, arm.Name)
		}
		if arm.SameAs != "" && !j.campaign.SelfCheck && (!arm.ReadsRequest() || !j.behaveApart(arm.Name, arm.SameAs)) {
			j.warn("%s", arm.SamenessWarning())
		}
	}
}

// behaveApart reports whether two arms show that their engine switches on something: only one of them replayed, or one
// is faster by more than chance makes of an A/A run.
func (j *judge) behaveApart(a, b string) bool {
	replayed := func(arm string) bool {
		return slices.ContainsFunc(j.legs, func(leg records.Leg) bool {
			counts := func(g records.Generation) bool { return g.Replays != nil && *g.Replays > 0 }
			return leg.Arm == arm && (leg.Replays != nil && *leg.Replays > 0 || slices.ContainsFunc(leg.Generations, counts))
		})
	}
	const clearly = 1.1
	return replayed(a) != replayed(b) || slices.ContainsFunc(j.verdict.Comparisons, func(c records.Comparison) bool {
		isPair := c.Arm == a && c.Baseline == b || c.Arm == b && c.Baseline == a
		return isPair && c.Low != nil && c.High != nil && (*c.Low > clearly || *c.High < 1/clearly)
	})
}
