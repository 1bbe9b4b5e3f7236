package reports

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/records"
)

// CSV writes a row for each timed leg, with the figures of its arm and the standing of its campaign. An arm or a
// campaign with no timed leg still gets one.
func CSV(w io.Writer, entries []*records.Entry) error {
	out := csv.NewWriter(w)
	write := func(pick func(fact) string, fields []fact) {
		row := make([]string, len(fields))
		for i, field := range fields {
			row[i] = pick(field)
		}
		_ = out.Write(row) // Error has it
	}
	blank, swept := &records.Entry{}, paramKeys(entries)
	ofTask := taskFields
	if !slices.ContainsFunc(entries, func(e *records.Entry) bool { return e.Campaign.Task != records.Generate }) {
		ofTask = func(*records.Entry, records.ArmResult, *records.LegSpeed) []fact { return nil }
	}
	write(func(f fact) string { return f.Label }, slices.Concat(campaignFields(blank), armFields(blank, records.ArmResult{}), legFields(nil), answerFields(blank),
		workFields(records.ArmResult{}), paramFields(blank, swept), ofTask(blank, records.ArmResult{}, nil)))
	value := func(f fact) string { return inert(f.Value) }
	for _, e := range entries {
		campaign, arms := campaignFields(e), verdictOf(e).Arms
		if len(arms) == 0 {
			arms = []records.ArmResult{{}}
		}
		for _, arm := range arms {
			shared := slices.Concat(campaign, armFields(e, arm))
			ending := slices.Concat(answerFields(e), workFields(arm), paramFields(e, swept))
			for i := range arm.Legs {
				write(value, slices.Concat(shared, legFields(&arm.Legs[i]), ending, ofTask(e, arm, &arm.Legs[i])))
			}
			if len(arm.Legs) == 0 {
				write(value, slices.Concat(shared, legFields(nil), ending, ofTask(e, arm, nil)))
			}
		}
	}
	out.Flush()
	return out.Error()
}

// inert puts an apostrophe before what a spreadsheet would run as a formula. No figure here is negative.
func inert(cell string) string {
	cell = Printable(cell)
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 {
		return "'" + cell
	}
	return cell
}

func campaignFields(e *records.Entry) []fact {
	c := &e.Campaign
	var notes []string
	for _, note := range notices(e) {
		notes = append(notes, note.Text)
	}
	maxTokens := ""
	if w := c.TimedWorkload(); w != nil && w.MaxTokens > 0 {
		maxTokens = strconv.Itoa(w.MaxTokens)
	}
	git := cmp.Or(c.Git, &records.Git{})
	return []fact{
		{"id", e.ID}, {"verdict", string(e.Status())}, {"current", strconv.FormatBool(e.Superseded == nil)},
		{"superseded_by", cmp.Or(e.Superseded, &records.Supersession{}).By}, {"standing", standing(e)}, {"caveats", strings.Join(notes, " | ")},
		{"name", c.Name}, {"started", c.Started.UTC().Format(time.RFC3339)}, {"host", c.Host.Name},
		{"commit", git.Commit}, {"dirty", strconv.FormatBool(git.Dirty)}, {"max_tokens", maxTokens},
	}
}

func answerFields(e *records.Entry) []fact {
	answers := e.Answers()
	return []fact{{"answer_speed", string(answers.Speed)}, {"answer_replay", string(answers.Replay)}, {"answer_tokens", string(answers.Tokens)}}
}

// paramFields has the whole point in one column, and then each of its keys in its own. Without a sweep it is empty.
func paramFields(e *records.Entry, keys []string) (fields []fact) {
	if keys != nil {
		fields = append(fields, fact{"params", e.Campaign.Params.String()})
	}
	for _, key := range keys {
		fields = append(fields, fact{"params." + Printable(key), e.Campaign.Params.Text(key)})
	}
	return fields
}

func armFields(e *records.Entry, arm records.ArmResult) []fact {
	model, device := e.Campaign.Model, e.Campaign.Device
	for _, defined := range e.Campaign.Arms {
		if defined.Name == arm.Name {
			model, device = e.Campaign.ModelOf(defined), e.Campaign.DeviceOf(defined)
		}
	}
	var count, share string
	if arm.Replays != nil {
		count = strconv.Itoa(*arm.Replays)
	}
	if arm.Limit != nil {
		share = exact(&arm.Limit.Share)
	}
	var more []string
	for _, detail := range arm.Details {
		more = append(more, detail.Label+": "+detail.Value)
	}
	c := cmp.Or(againstFirst(e, arm.Name), &records.Comparison{})
	return []fact{
		{"model", model.Name}, {"seeded", strconv.FormatBool(model.Seeded)},
		{"device", device.Name}, {"device_model", device.Model}, {"simulated", strconv.FormatBool(device.Simulated)},
		{"arm", arm.Name}, {"tok_s", exact(arm.TokensPerSecond)}, {"timing", arm.Timing}, {"of_limit", share}, {"replays", count},
		{"details", strings.Join(more, " | ")},
		{"baseline", c.Baseline}, {"ratio", exact(c.Ratio)}, {"low", exact(c.Low)}, {"high", exact(c.High)},
		{"speed", string(c.Speed)}, {"tokens", string(c.Tokens)},
	}
}

func legFields(leg *records.LegSpeed) []fact {
	var number, triple, speed string
	if leg != nil {
		number, triple = strconv.Itoa(leg.Leg), strconv.Itoa(leg.Triple)
	}
	if leg != nil && leg.TokensPerSecond > 0 {
		speed = exact(&leg.TokensPerSecond)
	}
	return []fact{{"leg", number}, {"triple", triple}, {"leg_tok_s", speed}}
}

// exact gives every digit of a number, or "" for none.
func exact(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'g', -1, 64)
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

// taskFields are the CSV's for a task that makes no tokens, whose tok_s is empty.
func taskFields(e *records.Entry, arm records.ArmResult, leg *records.LegSpeed) []fact {
	legRate := ""
	if leg != nil && leg.Rate > 0 {
		legRate = exact(&leg.Rate)
	}
	return []fact{{"task", e.Campaign.Task.String()}, {"unit", verdictOf(e).Unit}, {"rate", exact(arm.Rate)}, {"leg_rate", legRate}}
}
