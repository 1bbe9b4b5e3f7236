package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// Comparable says why a campaign cannot be set against an earlier one, or returns nil.
func Comparable(c *records.Campaign, earlier *records.Entry) error {
	then := &earlier.Campaign
	if why := unfit(earlier); why != "" {
		return fmt.Errorf("it is %s", why)
	}
	if c.Simulated() || then.Simulated() {
		return errors.New("a simulated device gives no verdict on speed")
	}
	if hasDoubtfulSpeed(earlier) {
		return errors.New("its speed gate is unchecked")
	}
	if then.SelfCheck {
		return errors.New("it is a self-check")
	}
	if c.Task != then.Task {
		return fmt.Errorf("its task is %s, not %s", then.Task, c.Task)
	}
	if c.Params.String() != then.Params.String() {
		return fmt.Errorf("its params are %q, not %q", then.Params, c.Params)
	}
	shared := 0
	for _, arm := range c.Arms {
		if old, found := namesake(then, arm.Name); found {
			shared++
			if err := cmp.Or(sameModel(c.ModelOf(arm), then.ModelOf(old)), sameDevice(c.DeviceOf(arm), then.DeviceOf(old), c.Host, then.Host)); err != nil {
				return err
			}
		}
	}
	if shared == 0 {
		return errors.New("the two have no arm of the same name")
	}
	return sameWork(c.TimedWorkload(), then.TimedWorkload())
}

// Latest returns the last of the earlier campaigns, which come oldest first, that c can be set against.
func Latest(c *records.Campaign, earlier []*records.Entry) (*records.Entry, error) {
	for _, entry := range slices.Backward(earlier) {
		if Comparable(c, entry) == nil {
			return entry, nil
		}
	}
	if len(earlier) == 0 {
		return nil, errors.New("the record has no earlier campaign")
	}
	last := earlier[len(earlier)-1]
	return nil, fmt.Errorf("no earlier campaign is clean, current and comparable (as for %s, %w)", last.ID, Comparable(c, last))
}

func namesake(c *records.Campaign, name string) (records.Arm, bool) {
	for _, arm := range c.Arms {
		if arm.Name == name {
			return arm, true
		}
	}
	return records.Arm{}, false
}

// sameModel goes by the weights where both are known, since one checkpoint has different paths on different hosts.
func sameModel(now, then records.Model) error {
	switch known := now.Digest != "" && then.Digest != ""; {
	case known && now.Digest == then.Digest:
		return nil
	case now.Name != then.Name:
		return fmt.Errorf("its model is %q, not %q", then.Name, now.Name)
	case known:
		return fmt.Errorf("its model %q had other weights", then.Name)
	}
	return nil
}

// sameDevice lets one card stand in for another of its make. A device that was never opened is known only by its
// name and its host.
func sameDevice(now, then records.Device, host, oldHost records.Host) error {
	if now.Assumed && then.Name == "" { // an earlier release did not look
		now = then
	}
	kind, _, _ := strings.Cut(now.Name, ":")
	oldKind, _, _ := strings.Cut(then.Name, ":")
	switch {
	case kind != oldKind || now.Model != then.Model || (now.Model == "" && now.Name != then.Name):
		return fmt.Errorf("its device is %q, not %q", strings.TrimSpace(then.Name+" "+then.Model), strings.TrimSpace(now.Name+" "+now.Model))
	case now.Model == "" && host.Name != oldHost.Name:
		return fmt.Errorf("it ran on %s, not %s, and neither says what its device was", oldHost.Name, host.Name)
	}
	return nil
}

func sameWork(now, then *records.Workload) error {
	switch {
	case now == nil || then == nil:
		return errors.New("a comparison of tokens has no speed")
	case now.MaxTokens != then.MaxTokens:
		return fmt.Errorf("its workload has max_tokens %d, not %d", then.MaxTokens, now.MaxTokens)
	case now.Calls != then.Calls:
		return fmt.Errorf("its workload has %d calls, not %d", then.Calls, now.Calls)
	case now.Repeat != then.Repeat || now.Warmup != then.Warmup:
		return fmt.Errorf("its workload has repeat %d and warmup %d, not %d and %d", then.Repeat, then.Warmup, now.Repeat, now.Warmup)
	case max(now.Concurrency, 1) != max(then.Concurrency, 1):
		return fmt.Errorf("its workload has concurrency %d, not %d", max(then.Concurrency, 1), max(now.Concurrency, 1))
	case !slices.EqualFunc(now.Prompts, then.Prompts, samePrompt):
		return errors.New("its workload has other prompts")
	}
	return nil
}

func samePrompt(a, b records.Prompt) bool {
	if len(a.IDs) > 0 && len(b.IDs) > 0 {
		return slices.Equal(a.IDs, b.IDs)
	}
	if a.Text+b.Text == "" { // a decision, or a forward's inputs
		return a.Request == b.Request && a.Length == b.Length && a.Variant == b.Variant && a.Seed == b.Seed
	}
	return a.Text == b.Text
}
