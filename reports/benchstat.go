package reports

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/perf/benchfmt"

	"github.com/capbench/capbench/records"
)

// Benchstat writes each timed leg as one result in the Go benchmark format. The verdict is a configuration key, so
// benchstat prints it over the figures and never pools a failed or withdrawn campaign with a clean one.
func Benchstat(w io.Writer, entries []*records.Entry) error {
	out := benchfmt.NewWriter(w)
	for _, unit := range benchUnits(entries) {
		if err := out.Write(&benchfmt.UnitMetadata{UnitMetadataKey: benchfmt.UnitMetadataKey{Key: "better"}, OrigUnit: unit, Value: "higher"}); err != nil {
			return err
		}
	}
	kind := func(e *records.Entry) string {
		return fmt.Sprint(benchConfig(e), e.Campaign.Model.Name, e.Campaign.Params)
	}
	alike := map[string]int{}
	for _, e := range entries {
		alike[kind(e)]++
	}
	for _, e := range entries {
		// As a key, the id would keep benchstat from comparing two files. It is one only to keep two campaigns from being pooled.
		comments := []string{"# " + qualified("campaign "+e.ID, describeCommit(e.Campaign.Git))}
		for _, a := range answerLines(e) {
			comments = append(comments, "# "+a.String())
		}
		for _, c := range notices(e) {
			comments = append(comments, "# "+c.Text)
		}
		if _, err := io.WriteString(w, "\n"+lines(comments...)); err != nil {
			return err
		}
		config := benchConfig(e)
		if alike[kind(e)] > 1 {
			config = append(config, benchfmt.Config{Key: "campaign", Value: []byte(Printable(e.ID)), File: true})
		}
		for _, arm := range verdictOf(e).Arms {
			for _, leg := range arm.Legs {
				values := []benchfmt.Value{{Value: 1e9 / leg.Speed(), Unit: "ns/op"}, {Value: leg.Speed(), Unit: benchUnit(e)}}
				if err := out.Write(&benchfmt.Result{Config: config, Name: benchName(&e.Campaign, arm), Iters: 1, Values: values}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// benchUnit is one word, as the format needs.
func benchUnit(e *records.Entry) string { return strings.ReplaceAll(unitOf(e), " ", "-") }

func benchUnits(entries []*records.Entry) (units []string) {
	for _, e := range entries {
		units = append(units, benchUnit(e))
	}
	slices.Sort(units)
	return slices.Compact(units)
}

func benchConfig(e *records.Entry) (config []benchfmt.Config) {
	c := &e.Campaign
	goos, goarch, _ := strings.Cut(c.Host.Platform, "/")
	facts := []fact{{"goos", goos}, {"goarch", goarch}, {"device", deviceName(c.Device)}, {"name", c.Name}, {"verdict", standing(e)}}
	if w := c.TimedWorkload(); w != nil && len(c.Params) == 0 { // a sweep may vary it, and its points belong in one table
		facts = append(facts, fact{"work", describeWork(c.Task, w)})
	}
	for _, f := range facts {
		if value := strings.TrimSpace(Printable(f.Value)); value != "" {
			config = append(config, benchfmt.Config{Key: f.Label, Value: []byte(value), File: true})
		}
	}
	return config
}

// benchName ends in -1, since benchstat would take the end of an arm such as "batch-8" for a number of processors.
func benchName(c *records.Campaign, arm records.ArmResult) benchfmt.Name {
	name := capitalised(cmp.Or(string(c.Task), "decode")) + "/model=" + benchWord(cmp.Or(c.Model.Name, "unnamed"))
	for _, key := range c.Params.Keys() {
		if key != "model" {
			name += "/" + strings.ReplaceAll(benchWord(key), "=", "%3D") + "=" + benchWord(c.Params.Text(key))
		}
	}
	name += "/arm=" + benchWord(arm.Name)
	if arm.Timing != "" {
		name += "/timing=" + benchWord(arm.Timing)
	}
	return benchfmt.Name(name + "-1")
}

// benchWord escapes, as a URL does, whatever would end a part of a name. Names that differ stay different.
func benchWord(s string) string {
	var word strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) && !unicode.IsSpace(r) && r != '/' && r != '%' {
			word.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&word, "%%%02X", b)
		}
	}
	return word.String()
}
