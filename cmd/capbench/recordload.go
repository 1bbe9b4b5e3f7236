package main

import (
	"errors"
	"slices"

	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
)

// listRecord returns every campaign without its legs, and warns of damaged lines.
func (a *app) listRecord(dir string) ([]*records.Entry, error) {
	entries, damaged, err := records.List(dir)
	recorded.Warn(a.note, damaged)
	return entries, recorded.Explain(dir, err)
}

// loadCampaigns returns the campaigns that names pick, whole. Without names it returns the latest.
func (a *app) loadCampaigns(dir string, names []string) ([]*records.Entry, error) {
	picked, _, err := a.loadPicked(dir, func(all []*records.Entry) ([]*records.Entry, error) { return findCampaigns(all, names, dir) })
	return picked, err
}

// loadPicked returns the campaigns that pick chooses, whole, and all the record's without their legs.
func (a *app) loadPicked(dir string, pick func(all []*records.Entry) ([]*records.Entry, error)) (picked, all []*records.Entry, err error) {
	all, damaged, err := records.List(dir)
	if err != nil {
		return nil, nil, recorded.Explain(dir, err)
	}
	defer func() { recorded.Warn(a.note, damaged) }()
	if picked, err = pick(all); err != nil {
		return nil, nil, err
	}
	ids := make([]string, len(picked))
	for i, entry := range picked {
		ids[i] = entry.ID
	}
	picked, more, err := records.Load(dir, ids...)
	damaged = append(damaged, more...)
	slices.SortStableFunc(damaged, func(a, b records.Damage) int { return a.Line - b.Line })
	damaged = slices.Compact(damaged)
	if err == nil && len(picked) == 0 {
		err = errors.New("it was rewritten while it was being read")
	}
	return picked, all, recorded.Explain(dir, err)
}

func findCampaigns(all []*records.Entry, names []string, dir string) ([]*records.Entry, error) {
	if len(names) == 0 {
		names = []string{recorded.Latest}
	}
	found := make([]*records.Entry, len(names))
	for i, name := range names {
		var err error
		if found[i], err = recorded.Find(all, name, dir); err != nil {
			return nil, err
		}
	}
	return found, nil
}
