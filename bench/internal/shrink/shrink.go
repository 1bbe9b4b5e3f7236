// Package shrink searches for the fewest requests, the shortest prompts and the fewest tokens that still show a failure.
//
// It only ever keeps a case that it has seen fail, so whatever it returns is a reproducer, however early it is stopped.
package shrink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

const (
	// racyRuns is how often in a row a case must fail if that depends on when its requests happen to arrive.
	racyRuns = 3
	// racyTokens keeps such requests long enough to meet on a busier machine, too.
	racyTokens = 32
	// patience is how many parts of one size are tried in vain before smaller ones are.
	patience = 6
	// fewRequests is the most that are each shortened on their own.
	fewRequests = 4
)

// A Case is requests for one process. Each has its own MaxTokens, unless it asks for a decision.
type Case struct {
	Prompts     []records.Prompt
	Concurrency int
	Processes   int // if over 1, how many fresh ones run it, of which one must fail
}

// A Search shrinks one failure.
type Search struct {
	// Fails runs a case once, and reports whether it showed the failure.
	Fails func(Case) bool
	// Confirms is Fails on the whole campaign, as a user would run it.
	Confirms func(Case) bool
	// OutOfTime reports whether only enough time is left to confirm the result.
	OutOfTime func() bool
	// Racy says that concurrent requests do not meet in the same way each time, as over HTTP.
	Racy bool
	// Noisy says that the failure is a figure past a limit, which the shortest case would pass only now and then.
	Noisy bool
	// Gradual says that the failure is a trend, which takes some requests to be seen and not to happen.
	Gradual bool

	kept    []Case // each smaller than the last
	cleared map[string]bool
	cut     bool
}

// A Result is the smallest case that was confirmed.
type Result struct {
	Case
	// Least says that the search came to its end, so that what is left is needed.
	Least bool
	// ExactLength says that the failure goes away with a longer prompt, too.
	ExactLength bool
	// Chancy says that the case may now and then pass.
	Chancy bool

	gradual bool
}

// Run shrinks the first of starts that fails. It returns false if none does.
func (s *Search) Run(starts ...Case) (Result, bool) {
	s.cleared = map[string]bool{}
	if !slices.ContainsFunc(starts, s.try) {
		return Result{}, false
	}
	for before := 0; before < len(s.kept); {
		before = len(s.kept)
		s.dropRequests()
		s.dropKeys()
		if !s.Noisy {
			s.shorten()
		}
		if before == len(s.kept) {
			s.dropEachKind()
		}
	}
	exact := !s.Noisy && s.needsExactLength()
	for i, c := range slices.Backward(s.kept) {
		for _, copies := range []int{1, 4} {
			if repeated := c.times(copies); (copies == 1 || s.isRacy(c)) && s.holds(repeated, s.Confirms) {
				least := i == len(s.kept)-1 && !s.cut && !s.Noisy
				return Result{Case: repeated, Least: least, ExactLength: least && exact, Chancy: s.isRacy(c), gradual: s.Gradual}, true
			}
		}
		if s.OutOfTime() {
			break
		}
	}
	return Result{}, false
}

func (s *Search) best() Case { return s.kept[len(s.kept)-1] }

func (s *Search) isRacy(c Case) bool { return s.Noisy || s.Racy && c.Concurrency > 1 }

func (s *Search) holds(c Case, fails func(Case) bool) bool {
	runs := 1
	if s.isRacy(c) {
		runs = racyRuns
	}
	for range runs {
		if !fails(c) {
			return false
		}
	}
	return true
}

// try keeps a case if it fails. It runs none twice.
func (s *Search) try(c Case) bool {
	c = c.tidied()
	key := fmt.Sprint(c)
	if len(c.Prompts) == 0 || s.cleared[key] {
		return false
	}
	if s.OutOfTime() {
		s.cut = true
		return false
	}
	s.cleared[key] = true
	if !s.holds(c, s.Fails) {
		return false
	}
	s.kept = append(s.kept, c)
	return true
}

// dropRequests takes out halves, then quarters, and so on.
func (s *Search) dropRequests() {
	for size := len(s.best().Prompts) / 2; size > 0; size /= 2 {
		for from, misses := 0, 0; from < len(s.best().Prompts) && misses < patience; {
			if !s.try(s.best().without(from, from+size)) {
				from, misses = from+size, misses+1
			}
		}
	}
}

// dropEachKind is the slow way, for when nothing else helps. It takes out each request on its own, the last first, but
// of those that differ only in their text no more than one in vain.
func (s *Search) dropEachKind() {
	needed := map[string]bool{}
	for i := len(s.best().Prompts) - 1; i >= 0; i-- {
		p := s.best().Prompts[i]
		kind := fmt.Sprint(p.Size(), p.MaxTokens, p.After, p.Wait, p.Cache, p.Temperature, p.Model)
		needed[kind] = needed[kind] || !s.try(s.best().without(i, i+1))
	}
}

// dropKeys takes away, one by one, whatever sets the requests apart from plain ones.
func (s *Search) dropKeys() {
	for _, slots := range []int{1, 2, s.best().Concurrency / 2} {
		if fewer := s.best(); slots < fewer.Concurrency {
			fewer.Concurrency = slots
			s.try(fewer)
		}
	}
	for _, plain := range []func(*records.Prompt){
		func(p *records.Prompt) { p.After = 0 },
		func(p *records.Prompt) { p.Cache = false },
		func(p *records.Prompt) { p.Temperature, p.Seed = 0, 0 },
		func(p *records.Prompt) { p.Model = "" },
	} {
		s.try(s.best().changed(0, len(s.best().Prompts), plain))
	}
}

// shorten lowers a limit on all the requests, and then on each if they are few.
func (s *Search) shorten() {
	count := len(s.best().Prompts)
	s.shortenSpan(0, count)
	for i := 0; i < count && count > 1 && count <= fewRequests; i++ {
		s.shortenSpan(i, i+1)
	}
}

func (s *Search) shortenSpan(from, to int) {
	fewestTokens := 2
	if s.isRacy(s.best()) {
		fewestTokens = racyTokens
	}
	s.lower(from, to, fewestTokens, func(p records.Prompt) int { return p.MaxTokens }, func(p *records.Prompt, most int) { p.MaxTokens = most })
	s.lower(from, to, 1, records.Prompt.Size, resize)
}

// lower bisects for the lowest limit on a measure of some prompts with which the case still fails.
func (s *Search) lower(from, to, lowest int, measure func(records.Prompt) int, set func(*records.Prompt, int)) {
	fails := func(limit int) bool {
		return s.try(s.best().changed(from, to, func(p *records.Prompt) {
			if measure(*p) > limit {
				set(p, limit)
			}
		}))
	}
	failing := 0
	for _, prompt := range s.best().Prompts[from:to] {
		failing = max(failing, measure(prompt))
	}
	if failing <= lowest || fails(lowest) || !fails(failing-1) && !fails((lowest+failing)/2) {
		return
	}
	for passing := lowest; failing-passing > 1; {
		middle := (passing + failing) / 2
		if !slices.ContainsFunc(s.best().Prompts[from:to], func(p records.Prompt) bool { return measure(p) > middle }) || fails(middle) {
			failing = middle
		} else {
			passing = middle
		}
	}
}

func (s *Search) needsExactLength() bool {
	c := s.best()
	if len(c.Prompts) > 1 || c.Prompts[0].Length == 0 || s.OutOfTime() {
		return false
	}
	return !s.Fails(c.changed(0, 1, func(p *records.Prompt) { p.Length++ }))
}

// resize cuts a prompt to its first tokens or words. A chat, and a request for a decision, stay as they are.
func resize(p *records.Prompt, length int) {
	switch {
	case p.Length > 0:
		p.Length = length
	case p.Messages != nil || p.Request != "":
	case len(p.IDs) > 0:
		p.IDs, p.Text = p.IDs[:min(length, len(p.IDs))], ""
	default:
		p.Text = strings.Join(strings.Fields(p.Text)[:length], " ")
	}
}

func (c Case) changed(from, to int, change func(*records.Prompt)) Case {
	c.Prompts = slices.Clone(c.Prompts)
	for i := from; i < to; i++ {
		change(&c.Prompts[i])
	}
	return c
}

// without hands the start of a wave on to the next request that is left.
func (c Case) without(from, to int) Case {
	to = min(to, len(c.Prompts))
	waits := slices.ContainsFunc(c.Prompts[from:to], func(p records.Prompt) bool { return p.Wait })
	c.Prompts = slices.Concat(c.Prompts[:from], c.Prompts[to:])
	if waits && from < len(c.Prompts) {
		c.Prompts[from].Wait = true
	}
	return c
}

// times returns the case over again, each time once the last has ended.
func (c Case) times(copies int) Case {
	count := len(c.Prompts)
	c.Prompts = slices.Repeat(c.Prompts, copies)
	for i := count; i < len(c.Prompts); i += count {
		c.Prompts[i].Wait = true
	}
	return c
}

func (c Case) waves() []records.Wave {
	return (&records.Workload{Prompts: c.Prompts, Concurrency: c.Concurrency}).Waves()
}

// tidied removes what has no effect.
func (c Case) tidied() Case {
	waves := c.waves()
	c.Prompts, c.Concurrency = slices.Clone(c.Prompts), 0
	for _, wave := range waves {
		c.Concurrency = max(c.Concurrency, wave.InFlight)
	}
	for _, wave := range waves {
		c.Prompts[wave.From].After, c.Prompts[wave.From].Wait = 0, wave.From > 0 && c.Concurrency > 1
	}
	return c
}
