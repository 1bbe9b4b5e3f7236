package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// incidental are the keys of a campaign that may differ between attempts. A longer timeout is the remedy for a slow
// leg, and committing the record moves git's head.
var incidental = []string{"started", "capbench", "command", "git", "case", "ladder_host", "timeout_s"}

// CanResume reports, as bad input, why the plan could not finish a recorded campaign: its figures would then come
// from two recipes, builds or machines.
func (p *Plan) CanResume(entry *records.Entry) error {
	switch {
	case entry.Campaign.Mode != records.Run:
		return problem.BadInput("%s is a comparison, which cannot be resumed: run it again", entry.ID)
	case entry.Superseded != nil:
		return problem.BadInput("campaign %s was superseded or withdrawn: start a new one", entry.ID)
	}
	change := firstChange("", recipe(&entry.Campaign), recipe(asFarAsKnown(p.Campaign, &entry.Campaign)))
	for _, leg := range entry.Legs {
		if change == "" && leg.Error == "" {
			if path := footprint.Files(leg.Files).Changed(context.Background()); path != "" {
				change = fmt.Sprintf("%s, which arm %q uses, has other contents", path, leg.Arm)
			}
		}
	}
	if change != "" {
		return problem.BadInput("cannot resume %s, since its recipe has changed: %s. Put that back, or start a new campaign", entry.ID, change)
	}
	return nil
}

// asFarAsKnown returns a copy of now without what was not found out then, as by an earlier release, or before an engine
// had downloaded its model. An arm's commit may move too: its files say whether that matters.
func asFarAsKnown(now records.Campaign, then *records.Campaign) *records.Campaign {
	if len(now.Arms) != len(then.Arms) {
		return &now
	}
	whole := now
	now.Arms = slices.Clone(now.Arms)
	alike := true
	for i := range now.Arms {
		is, was := &now.Arms[i], then.Arms[i]
		is.Git, is.Warnings, is.SameAs = was.Git, was.Warnings, was.SameAs
		if was.Files == nil && (was.ScriptDigest == "" || was.ScriptDigest == is.ScriptDigest) {
			is.Files, is.ScriptDigest = nil, was.ScriptDigest
		}
		model, device := whole.ModelOf(whole.Arms[i]), whole.DeviceOf(whole.Arms[i])
		oldModel, oldDevice := then.ModelOf(was), then.DeviceOf(was)
		if oldModel.Digest == "" {
			model.Digest = ""
		}
		if device.Assumed && oldDevice.Name == "" || device.Driver == "" && device.Model == oldDevice.Model && device.Name == oldDevice.Name {
			device = oldDevice
		}
		alike = alike && model == oldModel && device == oldDevice
	}
	if alike {
		now.Model, now.Device = then.Model, then.Device
		for i := range now.Arms {
			now.Arms[i].Model, now.Arms[i].Device = then.Arms[i].Model, then.Arms[i].Device
		}
	}
	return &now
}

// recipe returns a campaign as the record has it, so that a change is named by its key there.
func recipe(c *records.Campaign) (keys map[string]any) {
	text, _ := json.Marshal(c) // it holds only finite numbers and text
	_ = json.Unmarshal(text, &keys)
	maps.DeleteFunc(keys, func(key string, _ any) bool { return slices.Contains(incidental, key) })
	if c.Battery != nil {
		keys["battery"] = map[string]any{"seed": c.Battery.Seed} // its budget may change, as a timeout may
	}
	keys["triples"] = len(c.Order)
	delete(keys, "order")
	return keys
}

// firstChange describes a difference between two JSON values, or returns "" if there is none.
func firstChange(path string, was, is any) string {
	if reflect.DeepEqual(was, is) {
		return ""
	}
	wasMap, _ := was.(map[string]any)
	isMap, _ := is.(map[string]any)
	if wasMap != nil || isMap != nil {
		keys := slices.Concat(slices.Sorted(maps.Keys(wasMap)), slices.Sorted(maps.Keys(isMap)))
		for _, key := range keys {
			if change := firstChange(strings.TrimPrefix(path+"."+key, "."), wasMap[key], isMap[key]); change != "" {
				return change
			}
		}
	}
	wasList, _ := was.([]any)
	isList, _ := is.([]any)
	for i := 0; i < len(wasList) && len(wasList) == len(isList); i++ {
		if change := firstChange(fmt.Sprintf("%s[%d]", path, i), wasList[i], isList[i]); change != "" {
			return change
		}
	}
	return fmt.Sprintf("%s was %s and is now %s", path, quoteValue(was), quoteValue(is))
}

func quoteValue(value any) string {
	if value == nil {
		return "absent"
	}
	text, _ := json.Marshal(value)
	return fmt.Sprintf("%.200s", text)
}
