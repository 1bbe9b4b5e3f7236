package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/records"
)

// rule holds each campaign to the thresholds. Among several, one that has nothing to be set against goes unchecked,
// as the first of a record must. That is an error only if it is so for all of them.
func (call reportCall) rule(picked, record []*records.Entry) (firstErr error) {
	ruled := false
	for _, entry := range picked {
		g, err := call.asked.Gate(entry, record, call.dir)
		if err == nil {
			entry.Ruling, ruled = g.Rule(entry), true
			continue
		}
		firstErr = cmp.Or(firstErr, err)
		entry.Ruling = g.Rule(entry)
		why := records.Check{Gate: records.GateAgainst, Detail: problem.Cause(err)}
		switch {
		case g.Strict:
			why.Outcome, entry.Ruling.Outcome = records.Fail, records.Fail
			entry.Ruling.Checks = append(entry.Ruling.Checks, why)
		case entry.Ruling == nil || entry.Status() == records.Clean && entry.Superseded == nil:
			why.Outcome = records.Unchecked
			entry.Ruling = &records.Ruling{Outcome: records.Unchecked, Ratios: []records.Ratio{}, Checks: []records.Check{why}}
		}
	}
	if ruled {
		return call.failIfOneIsLost(picked, record)
	}
	return firstErr
}

// failIfOneIsLost keeps a gate from passing on older campaigns because the one that it was meant for cannot be read.
func (call reportCall) failIfOneIsLost(picked, record []*records.Entry) error {
	last := picked[len(picked)-1]
	byID := len(call.names) > 0 && !slices.ContainsFunc(call.names, func(name string) bool { return strings.EqualFold(name, recorded.Latest) })
	if last.Ruling == nil || byID {
		return nil
	}
	since := picked[0].ID
	if last.Campaign.Case != nil {
		since = min(since, last.Campaign.Case.Series)
	}
	lost, err := recorded.LostSince(call.dir, since, record)
	for _, id := range lost {
		detail := "campaign " + id + " is no older than those reported, but its first line is damaged or gone: restore the record from git, or name a campaign by its id"
		last.Ruling.Outcome = records.Fail
		last.Ruling.Checks = append(last.Ruling.Checks, records.Check{Gate: records.GateVerdict, Outcome: records.Fail, Detail: detail})
	}
	return err
}

// rulingError also says what failed on stderr, since the report may have gone to a file.
func (a *app) rulingError(entries []*records.Entry) (err error) {
	for _, entry := range entries {
		if !entry.Ruling.Failed() {
			continue
		}
		err = errGateFailed
		for _, check := range entry.Ruling.Checks {
			if check.Failed() {
				a.note(fmt.Sprintf("capbench: %s fails %s: %s", strings.TrimSpace(entry.ID+" "+check.Arm), check.Gate, check.Detail))
			}
		}
	}
	return err
}
