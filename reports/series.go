package reports

import (
	"cmp"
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

// commitOf returns the commit that an arm ran, or nil. For "" it is that of the last arm, which is the one at stake.
func commitOf(e *records.Entry, name string) *records.Git {
	for _, arm := range slices.Backward(e.Campaign.Arms) {
		if name == "" || arm.Name == name {
			return cmp.Or(arm.Git, e.Campaign.Git)
		}
	}
	return e.Campaign.Git
}

// chooseCommits goes by the working folder's commits where only those change. The arms' checkout then holds just a
// wrapper or an interpreter, and says nothing of what was measured.
func (s *series) chooseCommits() {
	ofArms, ofFolder := map[string]bool{}, map[string]bool{}
	for _, e := range s.Entries {
		ofArms[cmp.Or(commitOf(e, ""), &records.Git{}).Commit] = true
		ofFolder[cmp.Or(e.Campaign.Git, &records.Git{}).Commit] = true
	}
	if len(ofArms) > 1 || len(ofFolder) == 1 {
		return
	}
	for i, e := range s.Entries {
		bare := *e
		bare.Campaign.Arms = slices.Clone(e.Campaign.Arms)
		for k := range bare.Campaign.Arms {
			bare.Campaign.Arms[k].Git = nil
		}
		s.Entries[i] = &bare
	}
}

// sortByCommit takes campaigns that are in the order of time. Each commit's campaigns go where its first was, so
// that running an old commit again is no recovery. Then the commits that have a rank trade places to follow it.
func (s *series) sortByCommit(ranks map[string]int) {
	var groups [][]*records.Entry
	var ranked []int
	groupOf := map[string]int{}
	for _, e := range s.Entries {
		git := commitOf(e, "")
		if git == nil {
			groups = append(groups, []*records.Entry{e})
			continue
		}
		if _, seen := groupOf[git.Commit]; !seen {
			if _, known := ranks[git.Commit]; known {
				ranked = append(ranked, len(groups))
			}
			groupOf[git.Commit] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[git.Commit]] = append(groups[groupOf[git.Commit]], e)
	}
	rank := func(group int) int { return ranks[commitOf(groups[group][0], "").Commit] }
	inOrder := slices.SortedFunc(slices.Values(ranked), func(a, b int) int { return rank(a) - rank(b) })
	sorted := slices.Clone(groups)
	for i, place := range ranked {
		sorted[place] = groups[inOrder[i]]
	}
	s.Entries, s.byAncestry = slices.Concat(sorted...), len(ranked) == len(groups)
}
