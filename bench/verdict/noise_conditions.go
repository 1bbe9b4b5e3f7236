package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// What draws a warning, as shares.
const (
	throttledShare  = 0.01 // of a leg
	othersShare     = 0.05 // of the cores' time, where they are the device
	othersHostShare = 0.5  // of the cores' time, where they only drive the device
	stolenShare     = 0.02 // of the cores' time
	clockSpread     = 0.05 // between the slowest and the fastest clock after a leg

	// leastSeconds is the least processor time worth a word, since the kernel counts it in hundredths.
	leastSeconds = 0.3
)

// A watched is one processor's readings around the legs that count for speed.
type watched struct {
	name string
	legs []watchedLeg
}

type watchedLeg struct {
	*records.Leg
	*records.Sensors
}

// judgeConditions warns of what may have moved the speeds. Unsteady clocks are so common that they are mentioned only
// if a comparison is undecided.
func (j *judge) judgeConditions(undecided bool) {
	host, accelerators := &watched{name: "the CPU"}, map[string]*watched{}
	paired := slices.DeleteFunc(Paired(j.legs), func(leg *records.Leg) bool { return leg.Conditions == nil })
	for i, arm := range j.campaign.Arms {
		var own []watchedLeg
		for _, leg := range paired {
			if leg.Arm != arm.Name {
				continue
			}
			if cpu := leg.Conditions.CPU; cpu != nil {
				host.legs = append(host.legs, watchedLeg{leg, cpu})
			}
			if name := j.campaign.DeviceOf(arm).Name; leg.Conditions.Device != nil {
				accelerators[name] = cmp.Or(accelerators[name], &watched{name: name})
				own = append(own, watchedLeg{leg, leg.Conditions.Device})
				accelerators[name].legs = append(accelerators[name].legs, own[len(own)-1])
			} else if name == "cpu" && leg.Conditions.CPU != nil {
				own = append(own, watchedLeg{leg, leg.Conditions.CPU})
			}
		}
		if words := describeSensors(own); words != "" {
			j.verdict.Arms[i].Details = append(j.verdict.Arms[i].Details, records.Detail{Label: "conditions", Value: words})
		}
	}

	// A server that was already up is another process by every sign, and is meant to be there.
	served := slices.ContainsFunc(j.campaign.Arms, func(arm records.Arm) bool { return arm.Server != nil && arm.Server.URL != "" })
	for _, name := range slices.Sorted(maps.Keys(accelerators)) {
		w := accelerators[name]
		j.warnOfThrottling(w)
		if others, legs := w.others(); legs > 0 && !served {
			j.warn("%s was shared with %s around %d of %d timed legs: stop that, choose another --device, or take turns by its lock file (--lock)", w.name, others, legs, len(w.legs))
		}
		if undecided {
			j.warnOfUnsteadyClocks(w)
		}
	}
	j.warnOfThrottling(host)
	j.warnOfLoad(paired, host, served)
	if undecided && len(host.legs) > 0 && !slices.Contains([]string{"", "performance"}, host.legs[0].After.Governor) {
		j.warn("the CPU's governor is %s, which varies its clock: try cpupower frequency-set -g performance", host.legs[0].After.Governor)
	}
}

// throttled reports whether a cause slowed the leg. A count decides where there is one: a flag is of one moment only.
func (l watchedLeg) throttled(cause records.Throttle) bool {
	if seconds, counted := l.ThrottledSeconds[cause]; counted {
		return seconds > throttledShare*l.Conditions.Seconds
	}
	return slices.Contains(l.After.Throttles, cause)
}

var causes = []records.Throttle{records.ThrottlePower, records.ThrottleThermal, records.ThrottleHardware, records.ThrottleQuota}

// lockClocks has each driver's way to steady its clocks.
var lockClocks = map[string]string{
	"nvml":   "nvidia-smi --lock-gpu-clocks",
	"amdgpu": "rocm-smi --setperfdeterminism",
	"linux":  "cpupower frequency-set --max",
}

func (j *judge) warnOfThrottling(w *watched) {
	for _, cause := range causes {
		slowed := slices.DeleteFunc(slices.Clone(w.legs), func(leg watchedLeg) bool { return !leg.throttled(cause) })
		if len(slowed) == 0 {
			continue
		}
		lower := "hold the clocks lower (" + lockClocks[slowed[0].Source] + ")"
		words := map[records.Throttle][2]string{
			records.ThrottlePower:    {"its power limit", "raise the limit, or " + lower},
			records.ThrottleThermal:  {"heat", "cool it better, pause with before_leg, or " + lower},
			records.ThrottleHardware: {"a hardware brake", "check its power supply and cooling"},
			records.ThrottleQuota:    {"its control group's quota", "raise the container's CPU limit, or use fewer threads"},
		}[cause]
		j.warn("%s was throttled by %s in %d of %d timed legs: %s", w.name, words[0], len(slowed), len(w.legs), words[1])
	}
}

func (j *judge) warnOfUnsteadyClocks(w *watched) {
	if clocks := readings(w.legs, func(r records.Reading) *float64 { return r.ClockMHz }); clocks != nil && slices.Min(clocks) < (1-clockSpread)*slices.Max(clocks) {
		j.warn("the clock of %s was %s MHz after its legs: steady it (%s)", w.name, span(clocks), lockClocks[w.legs[0].Source])
	}
}

func (j *judge) warnOfLoad(legs []*records.Leg, host *watched, served bool) {
	var available, others, stolen float64
	cores := 0
	for _, leg := range legs {
		if load := leg.Conditions.Load; load != nil {
			available, cores = available+float64(load.Cores)*leg.Conditions.Seconds, load.Cores
			others, stolen = others+load.OtherSeconds, stolen+load.StolenSeconds
		}
	}
	if available <= 0 {
		return
	}
	limit := othersHostShare
	if slices.ContainsFunc(j.campaign.Arms, func(arm records.Arm) bool { return slices.Contains([]string{"", "cpu"}, j.campaign.DeviceOf(arm).Name) }) {
		limit = othersShare
	}
	// An outside engine's workers count as others if it does not wait for them, so it takes a culprit to be sure.
	names, seen := host.others()
	certain := seen > 0 || !slices.ContainsFunc(j.campaign.Arms, func(arm records.Arm) bool { return arm.Loop == "" })
	if others > max(limit*available, leastSeconds) && certain && !served {
		if seen > 0 {
			names = ", such as " + names + ","
		}
		j.warn("other processes%s took %.0f%% of %s during the timed legs: stop them, or give the campaign cores of its own (taskset)", names, 100*min(others/available, 1), plural(cores, "core"))
	}
	if stolen > max(stolenShare*available, leastSeconds) {
		j.warn("the hypervisor took %.0f%% of the cores' time during the timed legs: use a machine with dedicated cores, or --triples auto", 100*min(stolen/available, 1))
	}
}

// others names the first few other processes, and counts the legs around which there were any.
func (w *watched) others() (names string, legs int) {
	const most = 3
	var found []string
	for _, leg := range w.legs {
		processes := slices.Concat(leg.Before.Others, leg.After.Others)
		if len(processes) > 0 {
			legs++
		}
		for _, p := range processes {
			if name := fmt.Sprintf("%s (pid %d)", cmp.Or(p.Name, "a process"), p.PID); len(found) <= most && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	if len(found) > most {
		found[most] = "more"
	}
	if last := len(found) - 1; last > 0 {
		return strings.Join(found[:last], ", ") + " and " + found[last], legs
	}
	return strings.Join(found, ""), legs
}

// describeSensors sums up the readings after an arm's legs, or returns "" if they say nothing of clocks, heat or power.
func describeSensors(legs []watchedLeg) string {
	var parts []string
	add := func(unit string, get func(records.Reading) *float64) {
		if values := readings(legs, get); values != nil {
			parts = append(parts, span(values)+" "+unit)
		}
	}
	add("MHz", func(r records.Reading) *float64 { return r.ClockMHz })
	add("°C", func(r records.Reading) *float64 { return r.Celsius })
	add("W", func(r records.Reading) *float64 { return r.Watts })
	if parts == nil {
		return ""
	}
	known, slowed := false, 0
	for _, leg := range legs {
		known = known || leg.After.Throttles != nil || len(leg.ThrottledSeconds) > 0
		if slices.ContainsFunc(causes, leg.throttled) {
			slowed++
		}
	}
	throttling := "throttling unknown"
	if known {
		throttling = fmt.Sprintf("throttled in %d of %d", slowed, len(legs))
	}
	return strings.Join(parts, ", ") + " after its legs; " + throttling
}

func readings(legs []watchedLeg, get func(records.Reading) *float64) (values []float64) {
	for _, leg := range legs {
		if value := get(leg.After); value != nil {
			values = append(values, *value)
		}
	}
	return values
}

func span(values []float64) string {
	least, most := fmt.Sprintf("%.0f", slices.Min(values)), fmt.Sprintf("%.0f", slices.Max(values))
	if least == most {
		return most
	}
	return least + " to " + most
}
