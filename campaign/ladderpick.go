package campaign

import (
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// fits reports whether name is pattern, in any letter case and with * for any text.
func fits(pattern, name string) bool {
	pattern = strings.TrimSpace(pattern)
	if !strings.Contains(pattern, "*") {
		return strings.EqualFold(pattern, strings.TrimSpace(name))
	}
	matched, _ := regexp.MatchString("(?is)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", name) // only bad UTF-8 fails, and fits nothing
	return matched
}

func (c ladderColumn) place() string {
	return records.Cell{Host: c.host.Name, Device: c.device}.Place()
}

// closeness says how exactly a pattern names the column: 0 if not at all, then more for a kind of device, a host,
// and one device of a host.
func (c ladderColumn) closeness(pattern string) int {
	name, _ := devices.ParseName(c.device) // it is sound, or empty
	isDevice := func(text string) bool { return c.device != "" && (fits(text, c.device) || fits(text, name.Kind)) }
	slash := strings.LastIndexByte(pattern, '/')
	switch {
	case slash >= 0 && fits(pattern[:slash], c.host.Name) && isDevice(pattern[slash+1:]):
		return 3
	case fits(pattern, c.host.Name):
		return 2
	case isDevice(pattern):
		return 1
	}
	return 0
}

func (f *ladderFile) places() (places []string) {
	for _, column := range f.columns {
		places = append(places, column.host.Name, column.place())
	}
	return places
}

// declaration returns the words of the refusal that the file expects in a cell, or "".
func (r ladderRow) declaration(column ladderColumn) (words string) {
	if column.host.Unsupported != nil {
		words = *column.host.Unsupported
	}
	if r.unsupported == nil {
		return words
	}
	if r.unsupported.Kind == config.Scalar {
		return r.unsupported.Text
	}
	best := 0
	for i, pattern := range r.unsupported.Keys {
		if closeness := column.closeness(pattern); closeness > best {
			best, words = closeness, r.unsupported.Items[i].Text
		}
	}
	return words
}

// pick keeps the rows that fit any of only, and the columns that fit any of hosts. No patterns keep all.
func (f *ladderFile) pick(only, hosts []string) (err error) {
	var names []string
	for _, row := range f.rows {
		names = append(names, row.Name)
	}
	f.rows, err = picked(f.rows, only, "--only", names, func(r ladderRow, pattern string) bool {
		return fits(pattern, r.Name) || (r.Model != "" && fits(pattern, r.Model))
	})
	if err == nil {
		f.columns, err = picked(f.columns, hosts, "--host", f.places(), func(c ladderColumn, pattern string) bool { return c.closeness(pattern) > 0 })
	}
	return err
}

func picked[T any](all []T, values []string, flag string, names []string, isNamed func(T, string) bool) ([]T, error) {
	if len(values) == 0 {
		return all, nil
	}
	namesAny := func(pattern string) bool {
		return slices.ContainsFunc(all, func(item T) bool { return isNamed(item, pattern) })
	}
	var patterns []string
	for _, value := range values {
		if namesAny(value) { // a name may itself have a comma
			patterns = append(patterns, value)
			continue
		}
		for pattern := range strings.SplitSeq(value, ",") {
			patterns = append(patterns, pattern)
			if !namesAny(pattern) {
				return nil, problem.BadInput("%s %.60q fits nothing in the ladder: did you mean %s? A * stands for any text", flag, pattern, problem.Nearest(pattern, names))
			}
		}
	}
	return slices.DeleteFunc(all, func(item T) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return isNamed(item, pattern) })
	}), nil
}
