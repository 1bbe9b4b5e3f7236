package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// Triples returns how many of a campaign's triples are to be run, as far as its legs can tell. That is all of them,
// unless the campaign has looks: then it is the first look that is yet to be reached or that leaves no pair of arms
// inconclusive.
func Triples(campaign *records.Campaign, legs []records.Leg) int {
	for _, look := range campaign.Looks {
		if look < 1 || look >= len(campaign.Order) {
			break
		}
		j := &judge{campaign: campaign, legs: slices.DeleteFunc(slices.Clone(legs), func(leg records.Leg) bool { return leg.Triple > look })}
		if !j.reached(look) || j.settled() {
			return look
		}
	}
	return len(campaign.Order)
}

// reached reports whether every arm has finished a number of triples.
func (j *judge) reached(triples int) bool {
	return len(Paired(j.legs)) >= triples*len(j.campaign.Arms)
}

// settled reports whether no pair's speed is inconclusive.
func (j *judge) settled() bool {
	j.chooseClock()
	speeds := j.speeds()
	for i, arm := range j.campaign.Arms {
		for _, baseline := range j.campaign.Arms[:i] {
			if j.compareSpeed(baseline, arm, speeds).Speed == records.Inconclusive {
				return false
			}
		}
	}
	return true
}

// confidence is that of one look's interval. The looks share the error rate equally, so that all their intervals
// hold together, whichever look a campaign stops at.
func (j *judge) confidence() float64 {
	return 1 - (1-confidence)/float64(max(len(j.campaign.Looks), 1))
}
