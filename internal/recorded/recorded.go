// Package recorded opens a record and finds campaigns in it by what a user types, with errors that name the remedy.
package recorded

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

const (
	// DefaultDir is the record's folder if none is named.
	DefaultDir = "benchmark-record"
	// Latest stands for the newest campaign wherever an id is asked for.
	Latest = "last"
)

// Create opens the record in dir for appending.
func Create(dir string) (*records.Writer, error) {
	writer, err := records.Create(dir)
	if err != nil {
		return nil, problem.BadInput("cannot write the record (%w): give --record a folder that you can write to", err)
	}
	return writer, nil
}

// Explain turns an error from reading the record in dir into one for the user. It leaves nil as it is.
func Explain(dir string, err error) error {
	switch {
	case err == nil || errors.Is(err, errors.ErrUnsupported):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return problem.BadInput("there is no record in %s: make one with capbench run, or name its folder with --record", dir)
	}
	return problem.BadInput("cannot read the record (%w): give --record the folder that holds %s", err, records.FileName)
}

// Warn tells note of the first few damaged lines, and how many more there are.
func Warn(note func(string), damaged []records.Damage) {
	const most = 10
	for _, damage := range damaged[:min(len(damaged), most)] {
		note(fmt.Sprintf("capbench: warning: %s: line %d is skipped: %s", damage.File, damage.Line, damage.Why))
	}
	if len(damaged) > most {
		note(fmt.Sprintf("capbench: warning: %d more lines are skipped", len(damaged)-most))
	}
}

// Find takes "last", an id, or enough of either end of one.
func Find(all []*records.Entry, name, dir string) (*records.Entry, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	switch {
	case name == "":
		return nil, problem.BadInput("a campaign's id is empty: take one from capbench record list")
	case len(all) == 0:
		return nil, problem.BadInput("there is no campaign in %s yet: make one with capbench run", dir)
	case name == Latest:
		return all[len(all)-1], nil
	}
	var matches []*records.Entry
	for _, entry := range all {
		id := strings.ToLower(entry.ID)
		if id == name {
			return entry, nil
		}
		if strings.HasPrefix(id, name) || strings.HasSuffix(id, name) {
			matches = append(matches, entry)
		}
	}
	switch len(matches) {
	case 0:
		return nil, problem.BadInput("there is no campaign %q in %s: see capbench record list", name, dir)
	case 1:
		return matches[0], nil
	}
	return nil, problem.BadInput("%q fits %d campaigns, such as %s and %s: give more of the id", name, len(matches), matches[0].ID, matches[1].ID)
}
