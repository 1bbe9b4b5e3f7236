package verdict

import (
	"fmt"

	"github.com/montanaflynn/stats"

	"github.com/capbench/capbench/records"
)

// A server's figure is grossly off if it and ours differ by more than both of these.
const (
	grossRatio   = 1.25
	grossSeconds = 0.005
	// longPrompt is the fewest tokens whose prefill would show in a decode time.
	longPrompt = 512
	// fewestTimedSteps keeps one late token from being most of an answer.
	fewestTimedSteps = 5
)

// A clockTally counts the answers whose time by the server was set against ours.
type clockTally struct {
	compared, off int
	first         string // describes the first that was off
}

// isOff allows for a busy machine, which delays about one answer in fifteen.
func (t clockTally) isOff() bool { return t.off >= 3 && 3*t.off >= t.compared }

// checkServerClock holds a server's own figures to ours in the untimed workloads, where nothing depends on them but
// whatever else its users time with them. Answers to long prompts are counted apart, since only they show a clock that
// starts before the prefill has ended.
func (j *judge) checkServerClock(arm records.Arm) {
	if j.firstRules() || arm.Server == nil {
		return
	}
	var all, long clockTally
	for i := range j.campaign.Workloads {
		workload := &j.campaign.Workloads[i]
		if workload.Timed || workload.Concurrency > 1 {
			continue
		}
		for prompt, samples := range j.allSamples(arm.Name, workload) {
			class := &all
			if workload.Prompts[prompt].Size() >= longPrompt {
				class = &long
			}
			for _, s := range samples {
				ours, can := arrivalSeconds(s.Generation, workload)
				if !can || !s.Stream.ServerTimed || steps(s.Generation, workload) < fewestTimedSteps {
					continue
				}
				class.compared++
				// A pause of capbench's own lengthens the whole, but not the usual wait for a token.
				if grosslyOver(s.DecodeSeconds, ours) || grosslyOver(min(ours, usualSeconds(s.Stream)), s.DecodeSeconds) {
					class.off++
					if class.first == "" {
						class.first = fmt.Sprintf("in %s it reports %.1f ms for tokens that arrived in %.1f ms", s.place(), 1e3*s.DecodeSeconds, 1e3*ours)
					}
				}
			}
		}
	}
	switch check := (records.Check{Gate: records.GateSpeed, Arm: arm.Name}); {
	case all.isOff():
		j.add(check, records.Fail, "the server's decode time disagrees with capbench's clock in %d of %d answers: %s", all.off, all.compared, all.first)
	case long.isOff():
		j.add(check, records.Fail, "the server's decode time disagrees with capbench's clock after %d of %d long prompts, as if it included prefill: %s", long.off, long.compared, long.first)
	case all.compared+long.compared > 0:
		j.add(check, records.Pass, "the server's decode time agrees with capbench's clock in %d of %s", all.compared+long.compared-all.off-long.off, plural(all.compared+long.compared, "answer"))
	}
}

func grosslyOver(more, less float64) bool { return more > grossRatio*less && more > less+grossSeconds }

// usualSeconds returns how long a stream would have taken if every token had come after the median wait.
func usualSeconds(s *records.Stream) float64 {
	if len(s.Gaps) == 0 {
		return s.Last - s.First
	}
	return median(stats.LoadRawData(s.Gaps)) * float64(len(s.Gaps)) / 1e6
}
