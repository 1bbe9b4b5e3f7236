package promptfile

import (
	"cmp"
	"slices"

	"github.com/capbench/capbench/internal/splitmix"
	"github.com/capbench/capbench/records"
)

// A sampler gives each prompt a random rank, from the seed and its place in the file, and keeps the lowest ranks.
// Until the file proves too large it also keeps every prompt.
type sampler struct {
	seed  uint64
	count int
	total int

	lowest []ranked // by rank

	whole      []records.Prompt
	wholeCount int // the most that are taken without sampling
	wholeBytes int
}

type ranked struct {
	rank   uint64
	place  int
	prompt records.Prompt
}

func newSampler(query Query) *sampler {
	return &sampler{seed: uint64(query.Seed), count: cmp.Or(query.Count, defaultCount), wholeCount: cmp.Or(query.Count, MaxCount)}
}

// longest is the size above which a prompt is left out of a sample, so that any sample fits a campaign.
func (s *sampler) longest() int { return maxBytes / s.count }

func (s *sampler) fitsWhole() bool { return s.total <= s.wholeCount && s.wholeBytes <= maxBytes }

func (s *sampler) offer(prompt records.Prompt) {
	next := ranked{splitmix.At(s.seed, uint64(s.total)), s.total, prompt}
	size := len(prompt.Text) + len(prompt.Request) + 4*len(prompt.IDs)
	for _, message := range prompt.Messages {
		size += len(message.Role) + len(message.Content)
	}
	s.total++
	s.wholeBytes += size
	if s.fitsWhole() {
		s.whole = append(s.whole, prompt)
	}
	at, _ := slices.BinarySearchFunc(s.lowest, next, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	if at < s.count && size <= s.longest() {
		s.lowest = slices.Insert(s.lowest[:min(len(s.lowest), s.count-1)], at, next)
	}
}

func (s *sampler) prompts() (prompts []records.Prompt) {
	if s.fitsWhole() {
		return s.whole
	}
	slices.SortFunc(s.lowest, func(a, b ranked) int { return cmp.Compare(a.place, b.place) })
	for _, kept := range s.lowest {
		prompts = append(prompts, kept.prompt)
	}
	return prompts
}
