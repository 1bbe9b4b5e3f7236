package records_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func encoded(lines ...records.Line) (texts []string) {
	for _, line := range lines {
		text, _ := json.Marshal(line)
		texts = append(texts, string(text))
	}
	return texts
}

func recordOf(t testing.TB, texts ...string) string {
	dir := t.TempDir()
	testkit.Write(t, fileOf(dir), strings.Join(texts, "\n")+"\n")
	return dir
}

func TestADamagedLineIsNamedAndSkipped(t *testing.T) {
	leg := encoded(story("other", 1)...)[1]
	for name, damaged := range map[string]string{
		"torn":                 leg[:len(leg)/2],
		"changed in its midst": strings.Replace(leg, "[1,2,3]", "[1,\x00,3]", 1),
		"run into the next":    leg[:70] + leg,
		"a conflict marker":    "<<<<<<< HEAD",
		"not an object":        "[1, 2]",
		"without contents":     `{"format":1,"kind":"verdict","id":"a","seq":9}`,
		"of an unknown kind":   strings.Replace(leg, `"kind":"leg"`, `"kind":"log"`, 1),
		"with a path for id":   `{"format":1,"kind":"verdict","id":"../a","seq":9,"verdict":{}}`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := recordOf(t, slices.Insert(encoded(story("a", 2)...), 2, damaged)...)
			listed, damage, err := records.List(dir)
			if err != nil || len(damage) != 1 || damage[0].Line != 3 || len(listed) != 1 || listed[0].Status() != records.Clean {
				t.Fatalf("listed %+v, with damage %v and error %v", listed, damage, err)
			}
			if loaded, _, _ := records.Load(dir, "a"); len(loaded[0].Legs) != 2 {
				t.Errorf("%d legs are left, want 2", len(loaded[0].Legs))
			}
		})
	}
}

func TestATornLineIsNamedFarIntoALongRecord(t *testing.T) {
	long := story("a", 1)
	long[1].Leg.Error = strings.Repeat("x", 17<<20)
	leg := encoded(story("b", 1)...)[1]
	_, damage, err := records.List(recordOf(t, append(encoded(long...), leg, leg[:90], leg[:90]+leg)...))
	if err != nil || len(damage) != 2 || damage[0].Line != 5 || damage[1].Line != 6 {
		t.Errorf("damage %v and error %v, want lines 5 and 6", damage, err)
	}
}

func TestADamagedWithdrawalStillWithdraws(t *testing.T) {
	texts := encoded(append(story("a", 1), withdrawal("a", 3, "it was wrong"))...)
	texts[3] = texts[3][:70]
	dir := recordOf(t, texts...)
	listed, _, _ := records.List(dir)
	loaded, _, _ := records.Load(dir, "a")
	for _, e := range append(listed, loaded...) {
		if e.Superseded == nil {
			t.Fatal("the campaign reads as current")
		}
		testkit.WantText(t, e.Superseded.Why, "line 4")
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	for _, newer := range []string{`{"format":2,"kind":"leg","id":"a","seq":1,"leg":{}}`, `{"seq":"one","format":2}`} {
		_, _, err := records.List(recordOf(t, append(encoded(story("a", 1)...), newer)...))
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Fatalf("error %v, want a refusal", err)
		}
		testkit.WantText(t, err.Error(), "record.jsonl:4", "format 2", "upgrade")
	}
}

// Git and editors may reorder lines, repeat them, and change how they begin and end.
func TestLinesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	replaced := withdrawal("a", 5, "replaced")
	replaced.Supersede.By, replaced.Supersede.Time = "b", noon.Add(time.Hour)
	texts := encoded(slices.Concat(story("a", 2), story("b", 3), []records.Line{withdrawal("a", 4, "doubtful"), replaced})...)
	dir := recordOf(t, texts...)
	want, _, _ := records.Load(dir, "a", "b")
	if want[0].Superseded.Why != "replaced" || !slices.Equal(want[1].Supersedes, []string{"a"}) || want[0].NextSeq != 6 {
		t.Fatalf("read %+v and %+v", want[0], want[1])
	}
	rapid.Check(t, func(r *rapid.T) {
		saved := ""
		for _, text := range rapid.Permutation(append(rapid.SliceOf(rapid.SampledFrom(texts)).Draw(r, "repeats"), texts...)).Draw(r, "order") {
			saved += rapid.SampledFrom([]string{"", "\uFEFF", "\n", " "}).Draw(r, "start") + text + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "end")
		}
		testkit.Write(t, fileOf(dir), strings.TrimSpace(saved))
		if got, damage, err := records.Load(dir, "a", "b"); err != nil || damage != nil || !reflect.DeepEqual(got, want) {
			r.Fatalf("read %+v, with damage %v and error %v", got, damage, err)
		}
	})
}

func TestALegAfterTheVerdictVoidsIt(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, append(story("a", 1), legLine("a", 3))...)
	if entries, _, _ := records.Load(dir, "a"); entries[0].Status() != records.Incomplete {
		t.Errorf("the campaign is %s, though its verdict saw only one of its legs", entries[0].Status())
	}
}

func TestEachNamesWhatIsMissingOrContradictory(t *testing.T) {
	edited := story("edited", 1)
	edited[1].Leg.Fatals = 1
	dir := recordOf(t, encoded(slices.Concat(
		story("sound", 2), story("sound", 2), []records.Line{withdrawal("sound", 2, "while it ran")},
		story("headless", 1)[1:], slices.Delete(story("gap", 4), 2, 4), story("edited", 1), edited,
	)...)...)
	got := map[string]string{}
	_, err := records.Each(dir, func(e *records.Entry, flaws []string) error {
		got[e.ID] += "[" + strings.Join(flaws, "; ") + "]"
		return nil
	})
	if err != nil || len(got) != 4 || got["sound"] != "[]" {
		t.Errorf("found %q, with error %v", got, err)
	}
	testkit.WantText(t, got["headless"], "campaign line is missing")
	testkit.WantText(t, got["gap"], "seq 2 to 3")
	testkit.WantText(t, got["edited"], "two different lines with seq 1")
}

// FuzzScanner checks that no input is lost without a word, and that none spoils the line after it.
func FuzzScanner(f *testing.F) {
	for _, text := range encoded(append(story("a", 1), withdrawal("a", 3, "why"))...) {
		f.Add([]byte(text))
		f.Add([]byte(text[:len(text)-9] + "\r\n=======\n"))
	}
	last := encoded(story("last", 0)...)[0]
	f.Fuzz(func(t *testing.T, data []byte) {
		data = append(slices.Clone(data), "\n"+last...)
		filled := 0
		for line := range bytes.Lines(data) {
			if len(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))) > 0 {
				filled++
			}
		}
		for _, want := range []func(records.Kind, string) bool{nil, func(kind records.Kind, _ string) bool { return kind != records.KindLeg }} {
			s, sound, id := records.NewScanner(bytes.NewReader(data), "fuzz"), 0, ""
			for s.Want = want; s.Scan(); sound++ {
				id = s.Line().ID
			}
			if errors.Is(s.Err(), errors.ErrUnsupported) {
				return
			}
			if s.Err() != nil || id != "last" || (want == nil && sound+len(s.Damaged()) != filled) {
				t.Fatalf("of %d lines, %d are sound and %d damaged; the last is of %q; error %v", filled, sound, len(s.Damaged()), id, s.Err())
			}
		}
	})
}

func TestAnOutlineHasEachLegButItsResults(t *testing.T) {
	dir := t.TempDir()
	writer, err := records.Create(dir)
	testkit.Must(t, err)
	leg := records.Leg{Number: 1, Log: "logs/a/1.log", Error: `it said ,"generations":[`, Generations: []records.Generation{{Tokens: []int32{1}}}}
	testkit.Must(t, writer.Append(records.Line{Kind: records.KindLeg, ID: "a", Seq: 1, Leg: &leg}))
	reordered := `{"format":1,"kind":"leg","id":"a","seq":2,"leg":{"arm":"x","generations":[],"log":"logs/a/2.log"}}` + "\n"
	file := filepath.Join(dir, records.FileName)
	testkit.Write(t, file, string(testkit.Read(t, file))+reordered)
	var legs []records.Leg
	_, err = records.EachOutline(dir, func(e *records.Entry) error { legs = e.Legs; return nil })
	if err != nil || len(legs) != 2 || legs[0].Error != leg.Error || legs[0].Generations != nil || legs[1].Log != "logs/a/2.log" {
		t.Errorf("the legs are %+v (%v)", legs, err)
	}
}
