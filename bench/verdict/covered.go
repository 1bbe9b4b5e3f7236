package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// covered says which requests every arm that runs them has answered.
func (j *judge) covered() string {
	requests, inFlight, longestAnswer, lengths, kinds := 0, 0, 0, map[int]bool{}, []string{}
	note := func(kind string, tried bool) {
		if tried && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	shortest, longest := 0, 0
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		answered, refused := j.answeredByAll(workload), j.refused(workload)
		for _, wave := range workload.Waves() {
			for at := wave.From; at < min(wave.To, answered); at++ {
				if refused[at] {
					continue
				}
				prompt := workload.Prompts[at]
				requests++
				if requests == 1 {
					shortest = prompt.Size()
				}
				shortest, longest, lengths[prompt.Size()] = min(shortest, prompt.Size()), max(longest, prompt.Size()), true
				inFlight, longestAnswer = max(inFlight, wave.InFlight), max(longestAnswer, workload.TokensFor(at))
				note("the prefix cache", prompt.Cache)
				note("sampling", prompt.Temperature > 0)
				note("other models", prompt.Model != "")
			}
		}
	}
	if requests == 0 {
		return ""
	}
	parts := []string{fmt.Sprintf("%s of about %s", plural(requests, "prompt"), plural(longest, "token"))}
	if shortest < longest {
		parts[0] = fmt.Sprintf("%s of %d lengths, from %d to %d tokens", plural(requests, "prompt"), len(lengths), shortest, longest)
	}
	parts = append(parts, "answers of up to "+plural(longestAnswer, "token"), fmt.Sprintf("up to %d in flight", inFlight))
	if inFlight == 1 {
		parts[2] = "one at a time"
	} else if most := j.mostDecoding(); most > 0 && 4*most < 3*inFlight {
		parts[2] += fmt.Sprintf(", though no more than %d were seen to decode at once", most)
	}
	text := strings.Join(append(parts, kinds...), "; ")
	if j.campaign.Battery == nil && j.campaign.Mode == records.Run {
		return text + ". Capture mostly goes wrong at other lengths and batch sizes: --prove tries them."
	}
	return text + "."
}

// refused returns the prompts of a workload for which some arm's context had no room at all.
func (j *judge) refused(workload *records.Workload) map[int]bool {
	prompts := map[int]bool{}
	for _, arm := range j.campaign.Arms {
		for _, s := range slices.Concat(j.allSamples(arm.Name, workload)...) {
			prompts[s.Prompt] = prompts[s.Prompt] || wasRefused(s.Generation)
		}
	}
	return prompts
}

// mostDecoding returns the most requests of one leg that were between their first token and their last, or 0 if no
// stream shows that.
func (j *judge) mostDecoding() (most int) {
	for i := range j.legs {
		var firsts, lasts []float64
		for _, g := range j.legs[i].Generations {
			if g.Stream != nil && g.Stream.Last > g.Stream.First {
				firsts, lasts = append(firsts, g.Stream.First), append(lasts, g.Stream.Last)
			}
		}
		slices.Sort(firsts)
		slices.Sort(lasts)
		for begun, first := range firsts {
			ended, _ := slices.BinarySearch(lasts, first)
			most = max(most, begun+1-ended)
		}
	}
	return most
}

// answeredByAll returns how many of a workload's first prompts each of its arms has answered.
func (j *judge) answeredByAll(workload *records.Workload) int {
	answered := len(workload.Prompts)
	for _, arm := range j.campaign.Arms {
		unanswered := slices.IndexFunc(j.allSamples(arm.Name, workload), func(samples []sample) bool { return samples == nil })
		if workload.Runs(arm) && unanswered >= 0 {
			answered = min(answered, unanswered)
		}
	}
	return answered
}
