package arms

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// scrape returns the generations that the patterns found in the output of a process that had one prompt.
func (o *output) scrape(maxTokens int) ([]records.Generation, error) {
	if err := cmp.Or(
		o.checkMatches(&o.speed, false), o.checkMatches(&o.seconds, false), o.checkMatches(&o.count, false),
		o.checkMatches(&o.reason, false), o.checkMatches(&o.tokens, true), o.checkMatches(&o.text, true),
	); err != nil {
		return nil, err
	}
	if o.wholeStdout {
		if o.stdout.Len() == 0 {
			return nil, errors.New("patterns.text is stdout, but the engine printed nothing there")
		}
		o.text.values = []string{strings.TrimSuffix(o.stdout.String(), "\n")}
	}
	var generations []records.Generation
	for repeat := range o.generations {
		g, err := o.generation(repeat, maxTokens)
		if err == nil {
			g, err = checked(g, maxTokens)
		}
		if err != nil {
			return generations, fmt.Errorf("generation %d of its output: %w", repeat+1, err)
		}
		generations = append(generations, g)
	}
	setWallTimes(generations, o.arrivals)
	return generations, nil
}

// checkMatches wants a match for each generation, or where once will do, one for the whole process.
func (o *output) checkMatches(p *pattern, onceWillDo bool) error {
	switch {
	case !p.given() || p.matches == o.generations || p.matches == 1 && onceWillDo:
		return nil
	case p.matches == 0:
		return fmt.Errorf("patterns.%s (%s) matches nothing in its output", p.key, p.expression)
	case p.matches < o.generations:
		return fmt.Errorf("a generation is missing: patterns.%s (%s) matches %d of the %d that were asked for", p.key, p.expression, p.matches, o.generations)
	}
	return fmt.Errorf("patterns.%s (%s) matches %d lines, but the process was asked for %d: narrow it, or pass {repeat} to the engine", p.key, p.expression, p.matches, o.generations)
}

func (o *output) generation(repeat, maxTokens int) (g records.Generation, err error) {
	g = records.Generation{Repeat: repeat, IncludesPrefill: o.includesPrefill}
	if repeat < len(o.text.values) {
		g.Text = new(textfile.Spelled(o.text.values[repeat]))
	}
	if repeat < len(o.tokens.values) {
		if g.Tokens, err = parseIDs(o.tokens.values[repeat]); err != nil {
			return g, err
		}
	}
	g.OutputOmitted = g.Text == nil && g.Tokens == nil && len(o.text.values)+len(o.tokens.values) > 0
	if o.reason.given() {
		g.FinishReason = o.reason.values[repeat]
	}
	if o.count.given() {
		if g.TokenCount, err = o.count.whole(repeat, 1); err != nil {
			return g, err
		}
	} else if g.Tokens == nil && o.tokens.given() {
		first, _ := parseIDs(o.tokens.values[0]) // the first generation has passed
		g.TokenCount = len(first)
	}

	if o.seconds.given() {
		g.DecodeSeconds, err = o.seconds.positive(repeat)
		return g, err
	}
	timed := cmp.Or(len(g.Tokens), g.TokenCount, maxTokens)
	if !g.IncludesPrefill {
		timed--
	}
	if timed > 0 {
		var speed float64
		speed, err = o.speed.positive(repeat)
		g.DecodeSeconds = float64(timed) / speed
	}
	return g, err
}

// countReplays gives each generation its count, or the outcome the one total that the process printed. No match at
// all leaves the count unknown. A count that the engine also gave in another way is kept if it is the lower.
func (o *output) countReplays(outcome *Outcome) error {
	if o.replays.matches == 0 {
		return nil
	}
	if o.replays.matches == 1 && o.generations > 1 {
		total, err := o.replays.whole(0, 0)
		outcome.keepLower(&outcome.Replays, total)
		return err
	}
	if err := o.checkMatches(&o.replays, false); err != nil {
		return err
	}
	for i := range outcome.Generations {
		count, err := o.replays.whole(i, 0)
		if err != nil {
			return err
		}
		outcome.keepLower(&outcome.Generations[i].Replays, count)
	}
	return nil
}

// keepLower holds an engine that gives two counts to both: the lower must be enough, and the higher allowed.
func (o *Outcome) keepLower(kept **int, count int) {
	if *kept != nil {
		o.OtherReplays = max(o.OtherReplays, **kept, count)
		count = min(**kept, count)
	}
	*kept = &count
}

func (p *pattern) positive(i int) (float64, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(p.values[i]), 64)
	if err != nil || number < 1e-9 || math.IsNaN(number) || math.IsInf(number, 0) {
		return 1, fmt.Errorf("patterns.%s found %.40q, which is not a positive number", p.key, p.values[i])
	}
	return number, nil
}

func (p *pattern) whole(i, least int) (int, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(p.values[i]), 10, 32)
	if err != nil || int(number) < least {
		return 0, fmt.Errorf("patterns.%s found %.40q, which is not a count of %d or more", p.key, p.values[i], least)
	}
	return int(number), nil
}

// parseIDs takes ids as programs print them: with commas, spaces or a list's brackets.
func parseIDs(text string) ([]int32, error) {
	var ids []int32
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(", \t[]", r) }) {
		id, err := strconv.ParseInt(word, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("patterns.tokens found %.40q, which is not a token id", word)
		}
		ids = append(ids, int32(id))
	}
	if ids == nil {
		return nil, errors.New("patterns.tokens found no ids")
	}
	return ids, nil
}
