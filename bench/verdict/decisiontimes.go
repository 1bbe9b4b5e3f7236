package verdict

import (
	"github.com/capbench/capbench/records"
)

// timeRequests gives an arm the time of a request in each bucket.
func (r *decisionRules) timeRequests(i int) {
	workload, result := r.campaign.TimedWorkload(), &r.verdict.Arms[i]
	if workload == nil || r.campaign.Simulated() {
		return
	}
	for _, upTo := range Buckets() {
		var times, rates []float64
		for _, leg := range r.soundLegs(result.Name, workload) {
			var legTimes, legRates []float64
			_, warm := byWarmth(leg, workload)
			for _, g := range warm {
				if a := (answer{sample: sample{g, leg, workload}}); g.Calls != nil && bucketOf(a.length()) == upTo {
					legTimes, legRates = append(legTimes, g.DecodeSeconds), append(legRates, float64(g.Calls.InputTokens)/g.DecodeSeconds)
				}
			}
			if legTimes != nil {
				times, rates = append(times, median(legTimes)), append(rates, median(legRates))
			}
		}
		if times != nil {
			result.Requests = append(result.Requests, records.RequestTime{UpTo: upTo, Seconds: median(times), Rate: median(rates)})
		}
	}
}
