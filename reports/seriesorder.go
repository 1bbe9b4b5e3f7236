package reports

import (
	"cmp"
	"maps"
	"slices"

	"github.com/capbench/capbench/records"
)

// Ancestry returns those of some commits that it knows, with each before its descendants.
type Ancestry func(commits []string) []string

func ranksOf(all []*series, ancestry Ancestry) map[string]int {
	commits, ranks := map[string]bool{}, map[string]int{}
	for _, s := range all {
		for _, e := range s.Entries {
			if git := commitOf(e, ""); git != nil {
				commits[git.Commit] = true
			}
		}
	}
	if ancestry != nil && len(commits) > 0 {
		for rank, commit := range ancestry(slices.Sorted(maps.Keys(commits))) {
			ranks[commit] = rank
		}
	}
	return ranks
}

// chooseCommits goes by the working folder's commits where only those change. The arms' checkout then holds just a
// wrapper or an interpreter, and says nothing of what was measured.
func (s *series) chooseCommits() {
	ofArms, ofFolder := map[string]bool{}, map[string]bool{}
	for _, e := range s.Entries {
		ofArms[cmp.Or(commitOf(e, ""), &records.Git{}).Commit] = true
		ofFolder[cmp.Or(e.Campaign.Git, &records.Git{}).Commit] = true
	}
	if len(ofArms) > 1 || len(ofFolder) == 1 {
		return
	}
	for i, e := range s.Entries {
		bare := *e
		bare.Campaign.Arms = slices.Clone(e.Campaign.Arms)
		for k := range bare.Campaign.Arms {
			bare.Campaign.Arms[k].Git = nil
		}
		s.Entries[i] = &bare
	}
}

// sortByCommit takes campaigns that are in the order of time. Each commit's campaigns go where its first was, so
// that running an old commit again is no recovery. Then the commits that have a rank trade places to follow it.
func (s *series) sortByCommit(ranks map[string]int) {
	var groups [][]*records.Entry
	var ranked []int
	groupOf := map[string]int{}
	for _, e := range s.Entries {
		git := commitOf(e, "")
		if git == nil {
			groups = append(groups, []*records.Entry{e})
			continue
		}
		if _, seen := groupOf[git.Commit]; !seen {
			if _, known := ranks[git.Commit]; known {
				ranked = append(ranked, len(groups))
			}
			groupOf[git.Commit] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[git.Commit]] = append(groups[groupOf[git.Commit]], e)
	}
	rank := func(group int) int { return ranks[commitOf(groups[group][0], "").Commit] }
	inOrder := slices.SortedFunc(slices.Values(ranked), func(a, b int) int { return rank(a) - rank(b) })
	sorted := slices.Clone(groups)
	for i, place := range ranked {
		sorted[place] = groups[inOrder[i]]
	}
	s.Entries, s.byAncestry = slices.Concat(sorted...), len(ranked) == len(groups)
}
