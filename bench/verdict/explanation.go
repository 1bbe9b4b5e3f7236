package verdict

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

// explanation puts an arm's counts and costs into words.
func (j *judge) explanation(arm records.Arm, result *records.ArmResult) (details []records.Detail) {
	add := func(label, value string) {
		if value != "" {
			details = append(details, records.Detail{Label: label, Value: value})
		}
	}
	add("each "+j.nouns().step, j.tokenWords(arm, result.PerToken))
	if replays(arm, result) {
		add("what is left", j.whatIsLeft(arm, result))
	} else {
		add("foretold", j.foretold(arm, result))
	}
	add("outside the graph", kernelWords(result.OutsideGraph, func(k records.KernelUse) string { return "×" + figure(k.Runs) }))
	if !j.campaign.DeviceOf(arm).Simulated {
		add("longest kernels", kernelWords(result.LongestKernels, func(k records.KernelUse) string { return duration(k.Seconds) }))
	}
	add("capture", j.captureWords(arm, result))
	add("start", startupWords(result))
	return details
}

func (j *judge) processor(arm records.Arm) string {
	switch name := j.campaign.DeviceOf(arm).Name; {
	case strings.HasPrefix(name, "cpu"):
		return "the CPU"
	case strings.HasPrefix(name, "tenstorrent"):
		return "the card"
	}
	return "the GPU"
}

func (j *judge) tokenWords(arm records.Arm, counts records.Counts) string {
	seen := j.profile(arm)
	if counts == nil {
		if arm.Witness || arm.NoWitness != "" {
			return "unknown: " + seen.Unknown
		}
		return ""
	}
	var parts []string
	if graphs, known := counts[records.Graphs]; known {
		parts = append(parts, amount(graphs, "graph launch", "graph launches"))
	}
	if kernels, known := counts[records.Kernels]; known {
		parts = append(parts, amount(kernels, "kernel launch", "kernel launches"))
	}
	words := strings.Join(append(parts, hostWords(counts)), ", ")
	if busy, known := counts[records.BusySeconds]; known {
		words += "; busy for " + duration(busy)
	}
	if seen.Approximate && len(j.ownPerToken(arm)) == 0 {
		words = "about " + words
	}
	if seen.PerToken != nil && seen.Unknown != "" {
		words += " (" + seen.Unknown + ")"
	}
	return words
}

// hostWords says what the host does between launches, such as "14 waits and a 608 kB copy to the host".
func hostWords(counts records.Counts) string {
	var parts []string
	if waits := counts[records.Waits]; waits > 0 {
		parts = append(parts, amount(waits, "wait", "waits"))
	}
	for _, direction := range []struct {
		copies, bytes records.Counter
		to            string
	}{{records.ToHost, records.ToHostBytes, "to the host"}, {records.ToDevice, records.ToDeviceBytes, "to the device"}} {
		copies, bytes := counts[direction.copies], counts[direction.bytes]
		if copies <= 0 {
			continue
		}
		words := amount(copies, "copy", "copies") + " " + direction.to
		if bytes > 0 {
			words += " (" + size(bytes) + ")"
		}
		parts = append(parts, words)
	}
	isUnknown := func(counter records.Counter) bool {
		_, known := counts[counter]
		return !known
	}
	if isUnknown(records.Waits) {
		parts = append(parts, "unknown waits")
	}
	if slices.ContainsFunc([]records.Counter{records.ToHost, records.ToDevice}, isUnknown) {
		parts = append(parts, "unknown copies")
	}
	if parts == nil {
		return "no wait and no copy"
	}
	return listed(parts)
}

func listed(parts []string) string {
	last := len(parts) - 1
	if last == 0 {
		return parts[0]
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

func (j *judge) whatIsLeft(arm records.Arm, result *records.ArmResult) string {
	idle, known := idleShare(result)
	if !known {
		return ""
	}
	verb := "remain"
	host := hostWords(result.PerToken)
	if strings.HasPrefix(host, "1 ") && !strings.Contains(host, " and ") {
		verb = "remains"
	}
	return fmt.Sprintf("%s; %s %s", j.idleWords(arm, idle), host, verb)
}

func (j *judge) idleWords(arm records.Arm, idle float64) string {
	if idle < -0.1 {
		return j.processor(arm) + " was busy for longer under the witness than a timed " + j.nouns().step + " takes"
	}
	idle = max(idle, 0)
	if j.includesPrefill(arm) {
		return fmt.Sprintf("%s is idle or reading the prompt for %.0f%% of the time", j.processor(arm), 100*idle)
	}
	return fmt.Sprintf("%s is idle %.0f%% of each %s", j.processor(arm), 100*idle, j.nouns().step)
}

func (j *judge) foretold(arm records.Arm, result *records.ArmResult) string {
	if result.ForetoldTokensPerSecond == nil {
		return ""
	}
	words := fmt.Sprintf("about %s %s with capture", figure(*result.ForetoldTokensPerSecond), j.campaign.Task.Unit())
	if idle, known := idleShare(result); known {
		words += fmt.Sprintf(" (%.2f×), since %s", *result.ForetoldTokensPerSecond / *result.TokensPerSecond, j.idleWords(arm, idle))
	}
	return words + ": an estimate, not a bound"
}

func kernelWords(kernels []records.KernelUse, describe func(records.KernelUse) string) string {
	var parts []string
	for _, k := range kernels {
		parts = append(parts, k.Name+" "+describe(k))
	}
	return strings.Join(parts, ", ")
}

func (j *judge) captureWords(arm records.Arm, result *records.ArmResult) string {
	cost := result.Capture
	if cost == nil {
		return ""
	}
	words := plural(cost.Graphs, "graph")
	if !j.campaign.DeviceOf(arm).Simulated {
		words += " in " + duration(cost.Seconds)
	}
	if cost.Bytes != nil {
		words += ", taking " + size(float64(*cost.Bytes))
	}
	if cost.AfterWarmup > 0 {
		words += fmt.Sprintf("; %s after the warm-up", plural(cost.AfterWarmup, "capture"))
	}
	if eager := j.fastestEager(arm); cost.BreakEvenTokens != nil {
		words += fmt.Sprintf("; paid for after %s, against %s", plural(*cost.BreakEvenTokens, j.nouns().unit), eager.Name)
		if !j.differ(arm.Name, eager.Name) {
			words += ", if the gain is real"
		}
	} else if eager != nil && result.TokensPerSecond != nil && !j.campaign.DeviceOf(arm).Simulated {
		words += fmt.Sprintf("; no gain on %s pays for it", eager.Name)
	}
	return words
}

// differ reports whether two arms' speeds were shown to differ.
func (j *judge) differ(one, other string) bool {
	return slices.ContainsFunc(j.verdict.Comparisons, func(c records.Comparison) bool {
		isPair := c.Arm == one && c.Baseline == other || c.Arm == other && c.Baseline == one
		return isPair && (c.Speed == records.Faster || c.Speed == records.Slower)
	})
}

func startupWords(result *records.ArmResult) string {
	s := result.Startup
	if s == nil {
		return ""
	}
	var parts []string
	if s.ReadySeconds != nil {
		parts = append(parts, "ready in "+duration(*s.ReadySeconds))
	}
	if s.ColdFirstTokenSeconds != nil {
		parts = append(parts, "first token in "+duration(*s.ColdFirstTokenSeconds)+" when cold")
	}
	if s.FirstTokenSeconds != nil {
		parts = append(parts, "first token in "+duration(*s.FirstTokenSeconds)+" when warm")
	}
	return strings.Replace(strings.Join(parts, ", "), "cold, first token in", "cold and", 1)
}

// figure writes three significant digits, or all of a larger whole number.
func figure(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(math.Round(value), 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func amount(value float64, one, many string) string {
	if figure(value) == "1" {
		return "1 " + one
	}
	return figure(value) + " " + many
}

// scaled writes value in the largest of the units that it fills, each a thousand times the one before.
func scaled(value float64, units ...string) string {
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return figure(value) + " " + units[0]
}

func size(bytes float64) string { return scaled(bytes, "B", "kB", "MB", "GB") }

func duration(seconds float64) string { return scaled(seconds*1e6, "µs", "ms", "s") }
