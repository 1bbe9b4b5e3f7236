package witness

import (
	"cmp"
	"math"

	"github.com/capbench/capbench/records"
)

// Totals returns the counts of the whole leg.
func (l *Log) Totals() *records.Witness {
	total := l.launches(0, forever)
	return &records.Witness{Graphs: total.Graphs, Kernels: total.Kernels, Captures: total.Captures}
}

func (l *Log) launches(from, to int64) (total records.WarmLaunches) {
	for _, p := range l.processes {
		calls := between(p.calls, from, to)
		total.Graphs += count(calls, graph)
		total.Kernels += count(calls, kernel)
		total.Captures += count(calls, capture)
	}
	return total
}

// A Decode is the warm decode steps that were found in a leg.
type Decode struct {
	requests [][]stretch // for each request, the processes that worked on it
	turns    int         // how many of those worked one after another, each on a prompt of its own
	capture  *records.CaptureCost
}

// Warm returns the launches of a leg's warm requests, prefill included, and their decode steps. It returns nil if the
// engine shows no boundaries between requests: see [Log.Beyond].
func (l *Log) Warm(leg Leg) (*records.WarmLaunches, *Decode) {
	requests := l.warmRequests(leg)
	if len(requests) == 0 {
		return nil, nil
	}
	var from, to int64 = forever, 0
	for _, r := range requests {
		from, to = min(from, r.from), max(to, r.to)
	}
	d := &Decode{turns: 1, capture: l.captureCost(from)}
	if leg.Concurrent {
		d.add(l.processes, func(_ int, p *process) (stretch, bool) { return p.byTheClock(requests) })
	} else {
		for _, r := range requests {
			d.add(l.processes, func(_ int, p *process) (stretch, bool) { return p.decodeSteps(r) })
		}
	}
	return new(l.launches(from, to)), d
}

// Beyond returns the decode steps of the last request, given the log of a leg that only warmed up. Each leg started
// its engine so many times.
func (l *Log) Beyond(warmup *Log, leg Leg, starts int) *Decode {
	d := &Decode{turns: starts, capture: warmup.captureCost(forever)}
	warm := leg.Generations[leg.firstWarm():]
	if len(warm) < starts || len(l.processes) != len(warmup.processes) {
		return d
	}
	d.add(l.processes, func(i int, p *process) (stretch, bool) {
		from, found := lastRequest(p, warmup.processes[i], len(warm)/starts)
		if !found {
			return stretch{}, false
		}
		r := leg.request(&warm[len(warm)-starts+i*starts/len(l.processes)], from, forever)
		if prompts := warm[len(warm)-1].Prompt + 1; prompts > starts { // they differ in their launches
			return p.byTheClock([]request{r})
		}
		return p.decodeSteps(r)
	})
	return d
}

func (d *Decode) add(processes []*process, find func(int, *process) (stretch, bool)) {
	var found []stretch
	for i, p := range processes {
		if s, ok := find(i, p); ok {
			found = append(found, s)
		}
	}
	if found != nil {
		d.requests = append(d.requests, found)
	}
}

// captureCost is that of the process that spent longest on capture, before the given time.
func (l *Log) captureCost(before int64) (most *records.CaptureCost) {
	for _, p := range l.processes {
		calls := between(p.calls, 0, before)
		cost := &records.CaptureCost{Graphs: max(count(calls, capture), count(calls, instantiate))}
		var bytes int64
		for _, call := range calls {
			if call.kind == capture || call.kind == instantiate || call.kind == update {
				cost.Seconds += call.seconds()
				bytes += int64(call.what)
			}
		}
		if p.sees&seesMemory != 0 {
			cost.Bytes = &bytes
		}
		if cost.Graphs > 0 && (most == nil || cost.Seconds > most.Seconds) {
			most = cost
		}
	}
	return most
}

// Profile sums up the steps: each figure is the mean of the requests in which it is known.
func (d *Decode) Profile() *records.Profile {
	profile := &records.Profile{Capture: d.capture}
	if len(d.requests) == 0 {
		profile.Unknown = "no decode step could be told from the rest"
		return profile
	}
	sums, requests := records.Counts{}, records.Counts{}
	for _, stretches := range d.requests {
		for counter, value := range d.perToken(stretches) {
			sums[counter] += value
			requests[counter]++
		}
		for _, s := range stretches {
			profile.Approximate = profile.Approximate || !s.exact
			profile.Unknown = cmp.Or(profile.Unknown, s.problem)
		}
	}
	profile.PerToken = records.Counts{}
	for counter, sum := range sums {
		profile.PerToken[counter] = round(sum / requests[counter])
	}
	if _, known := sums[records.ToHost]; !known {
		profile.Unknown = cmp.Or(profile.Unknown, "the engine ended before the device's records were delivered")
	}
	profile.Longest, profile.Outside = d.kernels()
	if profile.PerToken[records.Graphs] == 0 {
		profile.Outside = nil
	}
	return profile
}

// round removes the dust that division leaves.
func round(value float64) float64 { return math.Round(value*1e9) / 1e9 }

// perToken adds up the processes of one request. What one of them does not know is unknown.
func (d *Decode) perToken(stretches []stretch) records.Counts {
	total := records.Counts{}
	for _, counter := range records.StepCounters() {
		total[counter] = 0
	}
	for _, s := range stretches {
		own := s.counts()
		for counter, sum := range total {
			value, known := own[counter]
			value /= float64(s.steps)
			switch {
			case !known:
				delete(total, counter)
			case counter == records.BusySeconds:
				total[counter] = max(sum, value)
			default:
				total[counter] = sum + value/float64(d.turns)
			}
		}
	}
	return total
}

func (s stretch) counts() records.Counts {
	counts := records.Counts{records.Graphs: float64(count(s.inside, graph)), records.Kernels: float64(count(s.inside, kernel))}
	if s.sees&seesWaits != 0 {
		counts[records.Waits] = float64(count(s.inside, wait))
	}
	work, whole := s.deviceWork()
	if whole && s.sees&seesCopies != 0 {
		counts[records.ToHost], counts[records.ToHostBytes] = copies(work, toHost)
		counts[records.ToDevice], counts[records.ToDeviceBytes] = copies(work, toDevice)
	}
	if whole && s.sees&seesTimes != 0 {
		counts[records.BusySeconds] = busiest(work)
	}
	return counts
}

func copies(work []event, direction kind) (number, bytes float64) {
	for _, e := range work {
		if e.kind == direction {
			number++
			bytes += float64(e.what)
		}
	}
	return number, bytes
}

// busiest returns for how many seconds the busiest device had something to do.
func busiest(work []event) (most float64) {
	for _, own := range byDevice(work) {
		var busy float64
		for _, span := range union(own) {
			busy += span.seconds()
		}
		most = max(most, busy)
	}
	return most
}

func byDevice(work []event) map[uint16][]event {
	devices := map[uint16][]event{}
	for _, e := range work {
		devices[e.device] = append(devices[e.device], e)
	}
	return devices
}
