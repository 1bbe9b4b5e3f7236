package reports

import (
	"cmp"
	"strings"

	"github.com/capbench/capbench/records"
)

// title is the shortest thing that tells a campaign from the others beside it.
func title(e *records.Entry) string {
	c := &e.Campaign
	name := cmp.Or(c.Name, c.Model.Name, e.ID)
	if c.Name != "" && c.Model.Name != "" {
		name += ": " + c.Model.Name
	}
	return qualified(name, c.Params.String())
}

// deviceName prefers the make to the name that it was opened by.
func deviceName(d records.Device) string { return cmp.Or(d.Model, d.Name) }

// fullTitle says what ran on what.
func fullTitle(e *records.Entry) string {
	if device := deviceName(e.Campaign.Device); device != "" {
		return title(e) + " on " + device
	}
	return title(e)
}

// shownTitle names a campaign that has neither a name nor a model by its arms, for a reader who sees its id too.
func shownTitle(e *records.Entry) string {
	if arms := armNames([]*records.Entry{e}); arms != nil {
		return strings.Replace(title(e), e.ID, strings.Join(arms, ", "), 1)
	}
	return title(e)
}

func seriesTitle(e *records.Entry) string {
	text := shownTitle(e) + strings.TrimPrefix(fullTitle(e), title(e))
	if e.Campaign.Simulated() {
		return qualified(text, "SIMULATED")
	}
	return text
}

func campaignTitle(e *records.Entry) string { return standing(e) + " · " + fullTitle(e) }

func subtitle(e *records.Entry) string {
	c := &e.Campaign
	parts := []string{deviceName(c.Device)}
	if c.Model.Seeded {
		parts = append(parts, "seeded weights")
	}
	for _, f := range setting(e) {
		if f.Label == "except" {
			parts = append(parts, f.Value)
		}
	}
	if w := c.TimedWorkload(); w != nil {
		parts = append(parts, describeRepeat(c.Task, w))
	}
	parts = append(parts, commitTip(e, ""), e.ID)
	return strings.Join(distinct(parts), " · ")
}

// namer chooses the name that has the device only where the campaigns differ in that.
func namer(entries []*records.Entry, plain, withDevice func(*records.Entry) string) func(*records.Entry) string {
	for _, e := range entries {
		if deviceName(e.Campaign.Device) != deviceName(entries[0].Campaign.Device) {
			return withDevice
		}
	}
	return plain
}

// labels names campaigns that are shown together, with as much as it takes to tell them apart.
func labels(entries []*records.Entry) []string {
	all, name := make([]string, len(entries)), namer(entries, title, fullTitle)
	for i, e := range entries {
		all[i] = name(e)
	}
	for _, detail := range []func(*records.Entry) string{tokenCount, func(e *records.Entry) string { return e.ID }} {
		first, differs := map[string]string{}, map[string]bool{}
		for i, e := range entries {
			if other, seen := first[all[i]]; !seen {
				first[all[i]] = detail(e)
			} else if other != detail(e) {
				differs[all[i]] = true
			}
		}
		for i, e := range entries {
			if differs[all[i]] {
				all[i] += ", " + detail(e)
			}
		}
	}
	return all
}

func tokenCount(e *records.Entry) string {
	if w := e.Campaign.TimedWorkload(); w != nil {
		if e.Campaign.Task != records.Generate {
			return describeRepeat(e.Campaign.Task, w)
		}
		return plural(w.MaxTokens, "token")
	}
	return "untimed"
}
