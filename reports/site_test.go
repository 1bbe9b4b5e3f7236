package reports_test

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// recordOf writes campaigns into a new record. Each leg's log holds its own name.
func recordOf(t *testing.T, entries ...*records.Entry) (dir string) {
	t.Helper()
	dir = t.TempDir()
	var text strings.Builder
	for _, e := range entries {
		lines := []records.Line{{Kind: records.KindCampaign, Campaign: &e.Campaign}}
		for i, leg := range e.Legs {
			lines = append(lines, records.Line{Kind: records.KindLeg, Leg: &e.Legs[i]})
			if strings.HasPrefix(leg.Log, "logs/2") {
				testkit.Write(t, filepath.Join(dir, leg.Log), leg.Log)
			}
		}
		if e.Verdict != nil {
			lines = append(lines, records.Line{Kind: records.KindVerdict, Verdict: e.Verdict})
		}
		if e.Superseded != nil {
			lines = append(lines, records.Line{Kind: records.KindSupersede, Supersede: e.Superseded})
		}
		for seq, line := range lines {
			line.Format, line.ID, line.Seq = records.Format, e.ID, seq
			encoded, err := json.Marshal(line)
			testkit.Must(t, err)
			text.Write(append(encoded, '\n'))
		}
	}
	testkit.Write(t, filepath.Join(dir, records.FileName), text.String())
	return dir
}

func publish(t *testing.T, dir, out string, keep func(*records.Entry) bool) error {
	t.Helper()
	entries, _, err := records.List(dir)
	testkit.Must(t, err)
	if keep != nil {
		entries = slices.DeleteFunc(entries, func(e *records.Entry) bool { return !keep(e) })
	}
	return reports.NewHistory(entries, nil).Site(t.Context(), out, dir)
}

// sampleSite has a series with a drop, a failure, a crash, a sweep and a ladder of three hosts.
func sampleSite(t *testing.T, nights int, more ...*records.Entry) (out string) {
	t.Helper()
	entries := nightly(1, 6, upTo(nights)...)
	for _, e := range entries[10:] {
		e.Legs = nil
	}
	for i, batch := range []float64{1, 8} {
		point := campaign(-3+i, "seeded:large", 100*batch, 90*batch, 200*batch)
		point.Campaign.Params, point.Campaign.Case = records.Params{"concurrency": batch}, &records.Case{Series: "first-sweep", Index: i}
		entries = append(entries, point)
	}
	broken, stopped := failed(), crashed()
	broken.ID, stopped.ID = "broken", "stopped"
	dir := recordOf(t, slices.Concat(entries, []*records.Entry{broken, stopped}, more)...)
	writer, err := records.Create(dir)
	testkit.Must(t, err)
	testkit.Must(t, writer.SaveLadder(&records.Ladder{Name: "Release 1/2", Cells: []records.Cell{
		{Model: "small", Host: "first-host-with-a-long-name", Status: records.CellOK, Entry: entries[0]},
		{Model: "small", Host: "second-host-with-a-long-name", Status: records.CellFail, Entry: broken},
		{Model: "small", Host: "third-host-with-a-long-name", Status: records.CellUnsupported, Detail: "no experts"},
	}}))
	out = filepath.Join(t.TempDir(), "my site")
	testkit.Must(t, publish(t, dir, out, nil))
	return out
}

// crawl follows every link from a page as a reader without scripts would, and returns the files that it reached.
func crawl(t *testing.T, root, first string) map[string]bool {
	t.Helper()
	pages, queue := map[string]*html.Node{}, []*url.URL{{Path: "/" + first}}
	reached, seen := map[string]bool{}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		address := queue[0]
		text := testkit.Read(t, filepath.Join(root, address.Path))
		if !reached[address.Path] && strings.HasSuffix(address.Path, ".html") {
			pages[address.Path] = parsePage(t, string(text))
			for _, target := range targets(t, pages[address.Path]) {
				link, err := url.Parse(target)
				if err != nil || link.IsAbs() || strings.HasPrefix(target, "/") || strings.Count(target, "../") >= strings.Count(address.Path, "/") {
					t.Fatalf("%s has the link %q, which would not work from every path", address.Path, target)
				}
				if next := (&url.URL{Path: address.Path}).ResolveReference(link); !seen[next.String()] {
					seen[next.String()], queue = true, append(queue, next)
				}
			}
		}
		reached[address.Path] = true
		if address.Fragment != "" && !slices.ContainsFunc(slices.Collect(pages[address.Path].Descendants()), func(n *html.Node) bool { return attribute(n, "id") == address.Fragment }) {
			t.Errorf("%s leads nowhere", address)
		}
	}
	return reached
}

// targets returns a page's links, with those of its charts' points.
func targets(t *testing.T, page *html.Node) (all []string) {
	t.Helper()
	for n := range page.Descendants() {
		if target := attribute(n, "href") + attribute(n, "src"); target != "" && target != "data:," {
			all = append(all, target)
		}
	}
	for _, chart := range elements(page, "chart") {
		for _, s := range seriesOf(t, chart) {
			for _, point := range s.Data {
				if value, _ := point.Value.([]any); len(value) > 2 {
					all = append(all, value[2].(string))
				}
			}
		}
	}
	return all
}

func TestEveryPageAndLogOfASiteCanBeReachedFromItsIndex(t *testing.T) {
	hostile := awkwardCampaign()
	hostile.ID, hostile.Legs[1].Log, hostile.Legs[2].Log = "Upper.Case", "logs/../record.jsonl", "logs/2/page.html"
	out := sampleSite(t, 205, hostile)
	reached, pages := crawl(t, out, "index.html"), 0
	testkit.Must(t, fs.WalkDir(os.DirFS(filepath.Dir(out)), ".", func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, "my site")
		if strings.HasPrefix(name, "/campaigns/") {
			pages++
		}
		if isContent := strings.HasSuffix(name, ".html") || strings.Contains(name, "logs/"); isContent && !entry.IsDir() && !reached[name] {
			t.Errorf("nothing leads to %s", name)
		}
		return err
	}))
	first := campaign(1, "", 1, 1, 1)
	if log := first.Legs[0].Log; pages != 210 || !reached["/campaigns/"+first.ID+".html"] || string(testkit.Read(t, filepath.Join(out, log))) != log {
		t.Errorf("there are %d campaigns' pages, want 210 with their ids in their paths, and logs by their own names", pages)
	}
}

func TestASiteTakesNoLogFromOutsideItsRecordAndSpoilsNone(t *testing.T) {
	e, out := clean(), t.TempDir()
	dir, other := recordOf(t, e), recordOf(t, e)
	linked, changed := filepath.Join(dir, e.Legs[0].Log), e.Legs[1].Log
	testkit.Must(t, os.Remove(linked))
	testkit.Must(t, os.Symlink(testkit.Write(t, filepath.Join(t.TempDir(), "private"), "private"), linked))
	testkit.Must(t, publish(t, dir, out, nil))
	if _, err := os.Lstat(filepath.Join(out, e.Legs[0].Log)); err == nil {
		t.Error("a link out of the record was published")
	}

	testkit.Write(t, filepath.Join(other, changed), "another text")
	testkit.Must(t, publish(t, other, out, nil))
	if got, kept := testkit.Read(t, filepath.Join(out, changed)), testkit.Read(t, filepath.Join(dir, changed)); string(got) != "another text" || string(kept) != changed {
		t.Errorf("the site has %q, and the first record now has %q", got, kept)
	}
}

func TestAPageThatStandsAloneLinksWithinItself(t *testing.T) {
	dir := t.TempDir()
	var page strings.Builder
	record := nightly(1, 6, upTo(10)...)
	testkit.Must(t, reports.HTML(&page, record[4:8], record))
	testkit.Write(t, filepath.Join(dir, "page.html"), page.String())
	crawl(t, dir, "page.html")
	testkit.WantText(t, page.String(), `href="#`+record[4].ID+`"`, `href="#series-`)
}

func TestWritingASiteAgainTakesAwayOnlyItsOwnOldPages(t *testing.T) {
	kept, dropped := clean(), failed()
	dir, out := recordOf(t, kept, dropped), t.TempDir()
	mine := testkit.Write(t, filepath.Join(out, "campaigns", "notes.html"), "mine")
	testkit.Must(t, publish(t, dir, out, nil))
	testkit.Must(t, publish(t, dir, out, func(e *records.Entry) bool { return e.ID == kept.ID }))
	if left, _ := filepath.Glob(filepath.Join(out, "campaigns", "*")); !slices.Equal(left, []string{filepath.Join(out, "campaigns", kept.ID+".html"), mine}) {
		t.Errorf("the folder has %q", left)
	}
	crawl(t, out, "index.html")

	testkit.Must(t, publish(t, dir, dir, nil))
	if log := kept.Legs[0].Log; string(testkit.Read(t, filepath.Join(dir, log))) != log {
		t.Error("a site in the record's own folder spoiled a log")
	}
	testkit.Write(t, filepath.Join(out, "index.html"), "my home page")
	testkit.WantError(t, publish(t, dir, out, nil), problem.ExitBadInput, "not a page of capbench's")
}
