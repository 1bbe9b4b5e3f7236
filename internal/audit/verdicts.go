package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// tolerance allows for processors that fuse a multiplication with an addition, and so round differently.
const tolerance = 1e-9

// A claim is one thing that a verdict says: a word, a count, or a *float64.
type claim struct {
	name  string
	value any
	// further marks a figure that has no wording of its own here, and that an earlier release may not have recorded.
	further bool
}

// discrepancies compares what two verdicts say, and not how they word it, which a later release may change. Such a
// release may also add checks, so one that the record lacks counts only if it did not pass.
func discrepancies(recorded, computed records.Verdict) (found []string) {
	stated := map[string]any{}
	for _, c := range claimsOf(recorded) {
		stated[c.name] = c.value
	}
	for _, c := range claimsOf(computed) {
		value, isStated := stated[c.name]
		delete(stated, c.name)
		if !agree(value, c.value) && (isStated || (c.value != records.Pass && !c.further)) {
			found = append(found, fmt.Sprintf("%s is recorded as %s, but the legs give %s", c.name, show(value), show(c.value)))
		}
	}
	for _, c := range claimsOf(recorded) {
		if _, left := stated[c.name]; left {
			found = append(found, fmt.Sprintf("%s is recorded as %s, but the legs give none", c.name, show(c.value)))
		}
	}
	return found
}

func claimsOf(v records.Verdict) (claims []claim) {
	seen := map[string]int{}
	add := func(value any, format string, args ...any) {
		name := fmt.Sprintf(format, args...)
		seen[name]++
		if seen[name] > 1 {
			name += fmt.Sprintf(" (number %d)", seen[name])
		}
		claims = append(claims, claim{name: name, value: value})
	}
	add(v.Status, "the verdict")
	add(v.Provisional, "provisional")
	for i, arm := range v.Arms {
		add(arm.Name, "arm %d", i+1)
		add(arm.TokensPerSecond, "the tok/s of %s", arm.Name)
		add(arm.Text, "the text of %s", arm.Name)
		add(arm.Timing != "", "whether the timing of %s is qualified", arm.Name)
		if arm.Replays != nil {
			add(*arm.Replays, "the replay count of %s", arm.Name)
		}
		for _, leg := range arm.Legs {
			add(new(leg.Speed()), "the %s of leg %d (%s, triple %d)", cmp.Or(v.Unit, "tok/s"), leg.Leg, arm.Name, leg.Triple)
		}
	}
	for _, c := range v.Comparisons {
		pair := c.Arm + " ÷ " + c.Baseline
		add(c.Ratio, "the ratio %s", pair)
		add(c.Low, "the lower bound of %s", pair)
		add(c.High, "the upper bound of %s", pair)
		add(c.Speed, "the speed of %s", pair)
		add(c.Tokens, "the token verdict of %s", pair)
		for _, d := range []*records.Difference{c.Difference, c.Fault} {
			if d != nil {
				add(fmt.Sprintf("step %d of prompt %d of %s", d.Step, d.Prompt, d.Workload), "the parting of %s", pair)
			}
		}
		for _, b := range c.Buckets {
			add(b.MeanKL, "the mean KL of %s up to %d tokens", pair, b.UpTo)
			add(b.MaxKL, "the max KL of %s up to %d tokens", pair, b.UpTo)
			add(b.Agreement, "the agreement of %s up to %d tokens", pair, b.UpTo)
		}
	}
	for _, check := range v.Checks {
		switch {
		case check.Baseline != "":
			add(check.Outcome, "the %s gate of %s against %s", check.Gate, check.Arm, check.Baseline)
		case check.Arm != "":
			add(check.Outcome, "the %s gate of %s", check.Gate, check.Arm)
		default:
			add(check.Outcome, "the %s gate", check.Gate)
		}
	}
	return append(claims, furtherClaims(v)...)
}

// furtherClaims has every number that claimsOf does not name, by its path in the verdict's JSON, so that a figure
// which verdicts gain is checked from the start.
func furtherClaims(v records.Verdict) (claims []claim) {
	named := []string{"legs", "buckets", "ratio", "low", "high"}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case float64:
			claims = append(claims, claim{path[1:], &value, true})
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if !slices.Contains(named, key) {
					walk(path+"."+key, value[key])
				}
			}
		}
	}
	v.Arms = slices.Clone(v.Arms)
	for i := range v.Arms {
		v.Arms[i].TokensPerSecond, v.Arms[i].Replays = nil, nil
	}
	var tree any
	text, _ := json.Marshal(v) // a verdict that cannot be written has no figures, which is then reported
	_ = json.Unmarshal(text, &tree)
	walk("", tree)
	return claims
}

func agree(a, b any) bool {
	x, _ := a.(*float64)
	y, _ := b.(*float64)
	if x != nil && y != nil {
		return math.Abs(*x-*y) <= tolerance*max(math.Abs(*x), math.Abs(*y))
	}
	return a == b
}

func show(value any) string {
	switch number, isNumber := value.(*float64); {
	case value == nil || (isNumber && number == nil):
		return "none"
	case isNumber:
		return fmt.Sprintf("%.10g", *number)
	}
	return fmt.Sprintf("%.100s", fmt.Sprint(value))
}
