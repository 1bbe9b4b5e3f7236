package reports

import (
	"cmp"
	"slices"

	"github.com/capbench/capbench/records"
)

// commitOf returns the commit that an arm ran, or nil. For "" it is that of the last arm, which is the one at stake.
func commitOf(e *records.Entry, name string) *records.Git {
	for _, arm := range slices.Backward(e.Campaign.Arms) {
		if name == "" || arm.Name == name {
			return cmp.Or(arm.Git, e.Campaign.Git)
		}
	}
	return e.Campaign.Git
}

// shortCommit marks a checkout that had changes with a plus.
func shortCommit(git *records.Git) string {
	if git == nil {
		return ""
	}
	short := git.Commit[:min(len(git.Commit), 7)]
	if git.Dirty {
		short += "+"
	}
	return short
}

func describeCommit(git *records.Git) string {
	switch {
	case git == nil:
		return ""
	case git.Dirty:
		return git.Commit + ", with uncommitted changes"
	}
	return git.Commit
}

func commitTip(e *records.Entry, arm string) string {
	if commit := shortCommit(commitOf(e, arm)); commit != "" {
		return "commit " + commit
	}
	return ""
}

// place is a campaign's label on the axis.
func place(e *records.Entry) string {
	return cmp.Or(shortCommit(commitOf(e, "")), e.Campaign.Started.UTC().Format("Jan 2 15:04"))
}
