package bench

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/capbench/capbench/internal/outputs"
	"github.com/capbench/capbench/records"
)

// An outputStore keeps a forward's outputs on disk until they have been compared. Each arm's first output for a seed
// stays to the end, as what that arm's later ones, and all those of the arms after it, are held to.
type outputStore struct {
	dir       string
	limits    records.Limits
	holders   []map[int64][]string  // the digests for each seed: of the reference, and then of each arm
	precision map[string]string     // by digest, of each output that is on disk
	shares    map[[2]string]float64 // of each pair that has been compared
	held      map[[2]string]bool    // the pairs that were compared as outputs for the same inputs
	fresh     []records.Deviation   // not yet in a leg
}

// measureOutputs records how far a leg's outputs are from the others', and removes the folder that they came in.
func (r *run) measureOutputs(arm *plannedArm, leg *records.Leg, dir string) (err error) {
	if r.Campaign.Task != records.Forward {
		return nil
	}
	defer os.RemoveAll(dir)
	s := &r.outputs
	if s.dir == "" {
		if err := r.openOutputStore(); err != nil {
			return err
		}
	}
	for _, g := range leg.Generations {
		for _, output := range g.Calls.Outputs {
			err = cmp.Or(err, s.add(arm.index+1, output, g.Calls.Precision))
		}
	}
	err = cmp.Or(err, s.measureAll())
	leg.Deviations, s.fresh = s.fresh, nil
	s.prune()
	return err
}

func (r *run) openOutputStore() (err error) {
	s := &r.outputs
	s.limits, s.precision = r.Campaign.Limits, map[string]string{}
	s.shares, s.held = map[[2]string]float64{}, map[[2]string]bool{}
	for range len(r.arms) + 1 {
		s.holders = append(s.holders, map[int64][]string{})
	}
	s.dir, err = os.MkdirTemp(r.scratch, "kept")
	if err != nil || r.reference == nil {
		return err
	}
	return s.addSaved(r.reference.Answers[0])
}

func (s *outputStore) path(digest string) string { return filepath.Join(s.dir, digest) }

func (s *outputStore) add(holder int, output records.Output, precision string) error {
	if slices.Contains(s.holders[holder][output.Seed], output.Digest) {
		return nil
	}
	if err := os.Rename(output.File, s.path(output.Digest)); err != nil {
		return err
	}
	s.holders[holder][output.Seed] = append(s.holders[holder][output.Seed], output.Digest)
	s.precision[output.Digest] = cmp.Or(s.precision[output.Digest], precision)
	return nil
}

// measureAll sets each holder's first output for a seed against its own others, and against those of every later holder.
func (s *outputStore) measureAll() error {
	for i, right := range s.holders {
		change, err := s.leastChange(right)
		if err != nil {
			return err
		}
		for _, seed := range slices.Sorted(maps.Keys(right)) {
			for _, holder := range s.holders[i:] {
				for _, digest := range holder[seed] {
					err = cmp.Or(err, s.hold(right[seed][0], digest, right, change))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leastChange records how much an output changes from each seed to the next, and returns the least of those shares.
func (s *outputStore) leastChange(right map[int64][]string) (least float64, err error) {
	least = math.Inf(1)
	seeds := slices.Sorted(maps.Keys(right))
	for k := 1; k < len(seeds); k++ {
		pair := [2]string{right[seeds[k-1]][0], right[seeds[k]][0]}
		if _, known := s.shares[pair]; !known && pair[0] != pair[1] {
			d, err := s.compare(pair[0], pair[1])
			if err != nil {
				return 0, err
			}
			s.note(d)
		}
		least = min(least, s.shares[pair])
	}
	return least, nil
}

// hold records how far an output is from the right one for its inputs.
func (s *outputStore) hold(from, to string, right map[int64][]string, change float64) error {
	if from == to || s.held[[2]string{from, to}] {
		return nil
	}
	d, err := s.compare(from, to)
	if err != nil {
		return err
	}
	d.Resembles, err = s.lookalike(d, right, change)
	s.held[[2]string{from, to}] = true
	s.note(d)
	return err
}

func (s *outputStore) note(d records.Deviation) {
	s.shares[[2]string{d.From, d.To}] = d.Share
	s.fresh = append(s.fresh, d)
}

// lookalike returns the seed of other inputs, if an output is far closer to the right one for those than to its own.
func (s *outputStore) lookalike(d records.Deviation, right map[int64][]string, change float64) (*int64, error) {
	const (
		farCloser = 8
		// fewestUnequal is for an output within its tolerance. Rounding alone may turn a value or two into another input's.
		fewestUnequal = 6
	)
	suspect := d.Share > 1 || d.Share > change/2 && d.Unequal >= fewestUnequal
	if d.Unlike != "" || !suspect {
		return nil, nil
	}
	for _, seed := range slices.Sorted(maps.Keys(right)) {
		other, err := s.compare(right[seed][0], d.To)
		if err != nil {
			return nil, err
		}
		if other.Share <= min(1, d.Share/farCloser) {
			return &seed, nil
		}
	}
	return nil, nil
}

func (s *outputStore) compare(from, to string) (d records.Deviation, err error) {
	expected, err := outputs.Open(s.path(from))
	if err != nil {
		return d, err
	}
	got, err := outputs.Open(s.path(to))
	if err != nil {
		return d, errors.Join(err, expected.Close())
	}
	d = outputs.Compare(expected, got, outputs.Tolerance{
		Absolute: s.limits.Absolute, Relative: s.limits.Relative, Precisions: []string{s.precision[from], s.precision[to]},
	})
	d.From, d.To = from, to
	return d, errors.Join(expected.Close(), got.Close())
}

// prune removes the outputs that every earlier arm has been set against, so that an arm whose rounding varies cannot
// fill the disk.
func (s *outputStore) prune() {
	needed := map[string]bool{}
	for i, holder := range s.holders {
		for seed, digests := range holder {
			awaited := i > 0 && slices.ContainsFunc(s.holders[1:i], func(earlier map[int64][]string) bool { return earlier[seed] == nil })
			if !awaited {
				holder[seed] = digests[:1]
			}
			for _, digest := range holder[seed] {
				needed[digest] = true
			}
		}
	}
	for digest := range s.precision {
		if !needed[digest] {
			_ = os.Remove(s.path(digest)) // the whole scratch folder goes at the end
			delete(s.precision, digest)
		}
	}
}
