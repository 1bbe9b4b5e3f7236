package reports

import (
	"fmt"

	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/capbench/capbench/records"
)

// tokenTime splits each arm's token into the device's work and the rest, which is all that capture can win.
func (p painter) tokenTime() *chart {
	title := "A token's time"
	var rows []string
	var busy, idle []opts.BarData
	for _, arm := range verdictOf(p.Entry).Arms {
		seconds, known := arm.PerToken[records.BusySeconds]
		if arm.PerCall != nil {
			title = "A call's time"
			seconds, known = arm.PerCall[records.BusySeconds]
		}
		if !known || arm.Speed() == nil || *arm.Speed() <= 0 {
			continue
		}
		whole := 1e3 / *arm.Speed()
		working := min(1e3*seconds, whole) // the two may come from different legs
		rows = append(rows, fmt.Sprintf("%s: %.3g ms, idle %.0f%%", p.short(arm.Name, 24), whole, 100*(1-working/whole)))
		busy = append(busy, bar(working, p.look(arm.Name).Colour, arm.Name, fmt.Sprintf("busy for %.3g ms", 1e3*seconds)))
		idle = append(idle, bar(whole-working, "rule", arm.Name, fmt.Sprintf("idle for %.3g ms", whole-working)))
	}
	if rows == nil {
		return nil
	}
	caption := "In milliseconds. The device is busy in the coloured part. In the pale part it waits for the host, which is what capture can win."
	c := rowChart(p.titled(title), caption, rows, opts.XAxis{Type: "value"})
	c.addBars(busy)
	c.addBars(idle)
	return c
}

// workFields has an arm's counts and costs for the CSV. What is unknown is empty.
func workFields(arm records.ArmResult) (fields []fact) {
	for _, counter := range records.StepCounters() {
		field := fact{Label: "per_token." + string(counter)}
		if value, known := arm.PerToken[counter]; known {
			field.Value = exact(&value)
		}
		fields = append(fields, field)
	}
	var capture *float64
	if arm.Capture != nil {
		capture = &arm.Capture.Seconds
	}
	return append(fields, fact{"foretold_tok_s", exact(arm.ForetoldTokensPerSecond)}, fact{"capture_s", exact(capture)})
}
