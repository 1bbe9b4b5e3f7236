package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// A sweep is campaigns that differ in their params, laid out along one key.
type sweep struct {
	entries []*records.Entry
	keys    []string // the axis last
	ticks   []string // the axis's values, in order
	curves  []curve
}

// A curve is the campaigns that differ only along the axis.
type curve struct {
	label  string
	points []*records.Entry // for each tick, or nil
}

// sweepOf returns nil unless the campaigns are timed points of a sweep, each of them once.
func sweepOf(entries []*records.Entry) *sweep {
	isPoint := func(e *records.Entry) bool { return len(e.Campaign.Params) > 0 && e.Campaign.Mode == records.Run }
	if len(entries) < 2 || slices.ContainsFunc(entries, func(e *records.Entry) bool { return !isPoint(e) }) {
		return nil
	}
	s := &sweep{entries: entries, keys: paramKeys(entries)}
	slices.SortStableFunc(s.keys, func(a, b string) int { return cmp.Compare(s.fitness(a), s.fitness(b)) })
	s.ticks, _ = s.values(s.axis())
	for i, subject := range s.subjects() {
		others := maps.Clone(entries[i].Campaign.Params)
		delete(others, s.axis())
		label := strings.TrimSpace(subject + " " + others.String())
		at := slices.IndexFunc(s.curves, func(c curve) bool { return c.label == label })
		if at < 0 {
			at, s.curves = len(s.curves), append(s.curves, curve{label, make([]*records.Entry, len(s.ticks))})
		}
		point := &s.curves[at].points[slices.Index(s.ticks, entries[i].Campaign.Params.Text(s.axis()))]
		if *point != nil {
			return nil
		}
		*point = entries[i]
	}
	return s
}

// paramKeys returns every key that any of the campaigns swept, in order.
func paramKeys(entries []*records.Entry) (keys []string) {
	for _, e := range entries {
		keys = append(keys, e.Campaign.Params.Keys()...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s *sweep) axis() string { return s.keys[len(s.keys)-1] }

// fitness ranks keys as an axis: numbers that vary beat text, and then more values beat fewer.
func (s *sweep) fitness(key string) int {
	values, numeric := s.values(key)
	if numeric && len(values) > 1 {
		return len(s.entries) + len(values)
	}
	return len(values)
}

// values returns those of a key: rising if they are all numbers, and else as they first appear.
func (s *sweep) values(key string) (texts []string, numeric bool) {
	numbers := map[string]float64{}
	for _, e := range s.entries {
		text := e.Campaign.Params.Text(key)
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
		if number, isNumber := e.Campaign.Params[key].(float64); isNumber {
			numbers[text] = number
		}
	}
	numeric = len(numbers) == len(texts)
	if numeric {
		slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
	}
	return texts, numeric
}

// subjects says, for each campaign, whatever tells it from the others besides its params: a case's model, or a host.
func (s *sweep) subjects() []string {
	subjects := make([]string, len(s.entries))
	for _, trait := range []struct {
		key string
		of  func(*records.Campaign) string
	}{
		{"name", func(c *records.Campaign) string { return c.Name }},
		{"model", func(c *records.Campaign) string { return c.Model.Name }},
		{"device", func(c *records.Campaign) string { return c.Device.Name }},
	} {
		differs := func(e *records.Entry) bool { return trait.of(&e.Campaign) != trait.of(&s.entries[0].Campaign) }
		if slices.Contains(s.keys, trait.key) || !slices.ContainsFunc(s.entries, differs) {
			continue
		}
		for i, e := range s.entries {
			subjects[i] = strings.TrimPrefix(subjects[i]+", "+trait.of(&e.Campaign), ", ")
		}
	}
	return subjects
}

// table has a row for each point, curve by curve. It returns their campaigns too.
func (s *sweep) table() (*Table, []*records.Entry) {
	arms, subjects := armNames(s.entries), s.subjects()
	t := &Table{Header: slices.Concat([]string{"campaign"}, s.keys, []string{"verdict"})}
	speed := unitColumnOf(s.entries)
	for _, arm := range arms {
		t.Header = append(t.Header, arm+" "+speed.heading)
	}
	t.Header = append(t.Header, "ratio", "95% interval", "speed", "replay", "tokens")
	saysTiming := slices.ContainsFunc(s.entries, func(e *records.Entry) bool { return sharedTiming(e) != "" })
	if saysTiming {
		t.Header = append(t.Header, "timing")
	}
	for column := range len(arms) + 1 {
		t.Right = append(t.Right, len(s.keys)+2+column)
	}
	var rows []*records.Entry
	for _, c := range s.curves {
		rows = append(rows, slices.DeleteFunc(slices.Clone(c.points), func(e *records.Entry) bool { return e == nil })...)
	}
	for _, e := range rows {
		row := []string{cmp.Or(subjects[slices.Index(s.entries, e)], e.ID)}
		for _, key := range s.keys {
			row = append(row, cmp.Or(e.Campaign.Params.Text(key), unknown))
		}
		speeds := slices.Repeat([]string{unknown}, len(arms))
		for _, arm := range verdictOf(e).Arms {
			own := strings.TrimPrefix(arm.Timing, sharedTiming(e))
			speeds[slices.Index(arms, arm.Name)] = qualified(speed.cell(e, rate(arm.Speed())), own)
		}
		pair, answers := cmp.Or(e.Headline(), &records.Comparison{}), e.Answers()
		ratio := formatted("%.3f", pair.Ratio)
		if len(s.pairs()) > 1 && pair.Ratio != nil {
			ratio = qualified(ratio, pairName(*pair))
		}
		row = slices.Concat(row, []string{standing(e)}, speeds, []string{ratio, interval(*pair), pointSpeed(e), string(answers.Replay), string(answers.Tokens)})
		if saysTiming {
			row = append(row, sharedTiming(e))
		}
		t.Add(row...)
		if !isSound(e) {
			t.strikeLast()
		}
	}
	return t, rows
}

// sharedTiming is how all of a campaign's arms were timed, if they were alike. A row need then say it only once.
func sharedTiming(e *records.Entry) string {
	arms := verdictOf(e).Arms
	if len(arms) == 0 || slices.ContainsFunc(arms, func(arm records.ArmResult) bool { return arm.Timing != arms[0].Timing }) {
		return ""
	}
	return arms[0].Timing
}

// pairs names the ratios that the points' headlines are. Usually there is one.
func (s *sweep) pairs() (names []string) {
	for _, e := range s.entries {
		if h := e.Headline(); h != nil && !slices.Contains(names, pairName(*h)) {
			names = append(names, pairName(*h))
		}
	}
	return names
}

func (s *sweep) title() string {
	return cmp.Or(strings.Join(s.pairs(), " or "), "Speed") + " by " + s.axis()
}

// pointSpeed is the verdict on a point's speed, which a campaign that went wrong does not have.
func pointSpeed(e *records.Entry) string {
	if !isSound(e) {
		return "not to be used"
	}
	return string(e.Answers().Speed)
}

// findings says of each curve where capture pays, and where it stops.
func (s *sweep) findings() (sentences []string) {
	if s.pairs() == nil {
		return nil
	}
	provisional := ""
	if slices.ContainsFunc(s.entries, func(e *records.Entry) bool { return verdictOf(e).Provisional }) {
		provisional = ", provisionally"
	}
	for _, c := range s.curves {
		sentences = append(sentences, fmt.Sprintf("%s%s: %s.%s", qualified(s.title(), c.label), provisional, s.stretches(c), s.turningPoint(c)))
	}
	return sentences
}

// stretches joins neighbouring points that have the same verdict, as in "faster from 1 to 8; equivalent at 32".
func (s *sweep) stretches(c curve) string {
	_, numeric := s.values(s.axis())
	var parts []string
	for first := 0; first < len(c.points); first++ {
		if c.points[first] == nil {
			continue
		}
		speed, last := pointSpeed(c.points[first]), first
		for last+1 < len(c.points) && c.points[last+1] != nil && pointSpeed(c.points[last+1]) == speed {
			last++
		}
		if numeric && last > first {
			parts = append(parts, fmt.Sprintf("%s from %s to %s", speed, s.ticks[first], s.ticks[last]))
		} else {
			parts = append(parts, speed+" at "+strings.Join(s.ticks[first:last+1], ", "))
		}
		first = last
	}
	return strings.Join(parts, "; ")
}

// turningPoint needs a point that shows no gain, after the last that shows one. An inconclusive point shows neither.
func (s *sweep) turningPoint(c curve) string {
	paying, stopped := -1, -1
	for i, e := range c.points {
		switch {
		case e == nil || !isSound(e):
		case e.Answers().Speed == records.Faster:
			paying, stopped = i, -1
		case stopped < 0 && slices.Contains([]records.Speed{records.Equivalent, records.Slower}, e.Answers().Speed):
			stopped = i
		}
	}
	if _, numeric := s.values(s.axis()); !numeric || paying < 0 || stopped < 0 {
		return ""
	}
	return fmt.Sprintf(" It stops paying between %s and %s.", s.ticks[paying], s.ticks[stopped])
}
