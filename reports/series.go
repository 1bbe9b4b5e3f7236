package reports

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// A series is the campaigns that timed the same arms on the same work, model and make of device, in the order of
// their commits.
type series struct {
	Entries []*records.Entry
	// Title says what ran on what, and Variant what tells it from other series with that title.
	Title, Variant string

	key        string // the same in every report that has the series
	settings   []fact
	byAncestry bool // git knew the order of its commits
	lines      []line
	steps      []step
}

func (s *series) latest() *records.Entry { return s.Entries[len(s.Entries)-1] }

// Name tells the series from all others.
func (s *series) Name() string { return qualified(s.Title, s.Variant) }

// settingsOf lists whatever would make a line between two campaigns a lie, if they differed in it. What a commit
// changes, such as a program's digest, is left out.
func settingsOf(e *records.Entry) []fact {
	c := &e.Campaign
	w := c.TimedWorkload()
	prompts := slices.Clone(w.Prompts)
	for i := range prompts {
		if prompts[i].Text != "" {
			prompts[i].IDs = nil // they are known only where a built-in arm ran
		}
	}
	settings := []fact{
		{"name", c.Name}, {"model", modelIdentity(c.Model)}, {"device", deviceIdentity(c.Device, c.Host)},
		{"params", c.Params.String()}, {"work", describeWork(c.Task, w)}, {"prompts", "prompts " + fingerprint(compactJSON(prompts))},
	}
	settings = append(settings, hostSetup(c)...)
	for _, arm := range c.Arms {
		add := func(label, value string) {
			if value != "" {
				settings = append(settings, fact{arm.Name + ", " + label, arm.Name + ": " + value})
			}
		}
		settings = append(settings, fact{arm.Name, arm.Name})
		add("loop", strings.TrimSpace(arm.Loop+" "+arm.Head))
		if arm.Loop != "" {
			arm.Command = nil // it is capbench's own
		}
		if arm.Revision != "" {
			arm.Dir = "" // it is the commit's own
		}
		add("command", ArmCommand(arm))
		add("build", ShellLine(arm.Build...))
		if arm.Server != nil {
			add("server", compactJSON(arm.Server))
		}
		if arm.Patterns != nil && arm.Patterns.IncludesPrefill {
			add("timing", "includes prefill")
		}
		if arm.Model != nil {
			add("model", modelIdentity(*arm.Model))
		}
		if arm.Device != nil {
			add("device", deviceIdentity(*arm.Device, c.Host))
		}
	}
	return settings
}

// modelIdentity goes by the weights where it can, since one checkpoint has different paths on different hosts.
func modelIdentity(m records.Model) string {
	if m.Digest != "" {
		return fmt.Sprintf("weights %.12s", m.Digest)
	}
	return m.Name
}

// deviceIdentity lets one card stand in for another of its make. One that was never opened is known by its host.
func deviceIdentity(d records.Device, host records.Host) string {
	switch {
	case d.Model == "":
		return strings.TrimSpace(d.Name + " on " + host.Name)
	case d.Simulated:
		return qualified(d.Model, "simulated")
	case strings.HasPrefix(d.Name, "cpu"):
		return qualified(d.Model, d.Driver) // which has the number of threads
	}
	return d.Model
}

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

// seriesOf sorts a record's timed campaigns into series, the one with the newest campaign last.
func seriesOf(record []*records.Entry) (all []*series) {
	byKey := map[string]*series{}
	for _, e := range slices.Backward(record) {
		if e.Campaign.TimedWorkload() == nil || e.Campaign.SelfCheck {
			continue
		}
		settings := settingsOf(e)
		key := fingerprint(fmt.Sprintf("%q", settings))
		if byKey[key] == nil {
			byKey[key] = &series{key: key, settings: settings, Title: seriesTitle(e)}
			all = append(all, byKey[key])
		}
		byKey[key].Entries = append(byKey[key].Entries, e)
	}
	slices.Reverse(all)
	namesakes := map[string][]*series{}
	for _, s := range all {
		slices.Reverse(s.Entries)
		s.chooseCommits()
		namesakes[s.Title] = append(namesakes[s.Title], s)
	}
	for _, alike := range namesakes {
		tellApart(alike)
	}
	return all
}

// tellApart gives each of several series the settings that not all of them have.
func tellApart(alike []*series) {
	const mostLetters = 90
	holders := map[fact]int{}
	for _, s := range alike {
		for _, setting := range s.settings {
			holders[setting]++
		}
	}
	variants := make([]string, len(alike))
	for i, s := range alike {
		var own []string
		for _, setting := range s.settings {
			if holders[setting] < len(alike) {
				own = append(own, setting.Value)
			}
		}
		variants[i] = strings.Join(own, "; ")
	}
	short := shortened(variants, mostLetters)
	for i, s := range alike {
		s.Variant = short[variants[i]]
	}
}
