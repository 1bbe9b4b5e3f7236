package reports_test

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// shown leaves out a page's scripts, in which nearly any word can be found.
func shown(t *testing.T, format string, entries ...*records.Entry) string {
	t.Helper()
	if format == "html" {
		return pageBody.FindString(export(t, format, entries...))
	}
	return export(t, format, entries...)
}

func TestEveryFormatKeepsTheStandingWithTheFigures(t *testing.T) {
	withdrawn := clean()
	withdrawn.Superseded = &records.Supersession{Why: "another job shared the card"}
	for format := range formats {
		t.Run(format, func(t *testing.T) {
			for _, beside := range [][]*records.Entry{nil, {campaign(9, "other", 1, 2, 3)}} {
				show := func(e *records.Entry) string { return strings.ToLower(shown(t, format, append(beside, e)...)) }
				testkit.WantText(t, show(superseded()), "superseded", "the text was gibberish", "20260304-093000-00000004")
				testkit.WantText(t, show(withdrawn), "another job shared the card")
				testkit.WantText(t, show(failed()), "failed", "divergent at step 9", "waived", "unchecked", "replay unverified", "throttled", "prefill", "seeded")
				testkit.WantText(t, show(gated()), "max-regression", "0.920", "paired")
			}
		})
	}
}

func TestEveryFormatTakesAnEntryWithNothingInIt(t *testing.T) {
	hollow := clean()
	hollow.Verdict.Arms = nil
	for format := range formats {
		export(t, format)
		export(t, format, &records.Entry{ID: "empty"}, hollow, killed())
	}
}

func TestOnlyTheTriplesThatRanAreShown(t *testing.T) {
	e := clean()
	e.Campaign.Order, e.Campaign.Looks, e.Verdict.StoppedAt = slices.Repeat(e.Campaign.Order, 3), []int{6, 12, 18}, 6
	testkit.WantText(t, export(t, "md", e), "6 triples (auto, with looks after 6, 12, 18)", "order: ABC CAB BCA ACB BAC CBA, where")
	if got := len(reports.Summarize(e).Order); got != 6 {
		t.Errorf("the summary has %d triples, want 6", got)
	}
}

func TestNoFormatControlsTheTerminal(t *testing.T) {
	for format := range formats {
		text := shown(t, format, awkwardCampaign(), awkwardCampaign())
		if format == "json" { // it is data, and must give the text back exactly
			var all []struct{ Name string }
			testkit.Must(t, json.Unmarshal([]byte(text), &all))
			if all[0].Name != awkward {
				t.Errorf("JSON gives the name as %q", all[0].Name)
			}
			text = strings.ReplaceAll(text, "\u202e", "")
		}
		if at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && (unicode.IsControl(r) || r == '\u202e') }); at >= 0 {
			t.Errorf("%s has a control character: %q", format, text[max(0, at-40):at+1])
		}
		if strings.Contains(text, "\n# h") {
			t.Errorf("in %s, a name starts a line of its own", format)
		}
	}
}

func TestSVGKeepsTextAsText(t *testing.T) {
	decoder, text := xml.NewDecoder(strings.NewReader(export(t, "svg", awkwardCampaign()))), ""
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		switch token := token.(type) {
		case xml.StartElement:
			if !slices.Contains(strings.Fields("svg title style rect line circle text"), token.Name.Local) {
				t.Errorf("the picture has an element %s", token.Name.Local)
			}
		case xml.CharData:
			text += string(token)
		}
	}
	testkit.WantText(t, text, reports.Printable(awkward))
}

func TestSVGBarsAreToScale(t *testing.T) {
	picture := export(t, "svg", clean()) // 500, 400 and 1000 tok/s
	var widths []float64
	for _, match := range regexp.MustCompile(`class="bar .*? width="([\d.]+)"`).FindAllStringSubmatch(picture, -1) {
		width, err := json.Number(match[1]).Float64()
		testkit.Must(t, err)
		widths = append(widths, width)
	}
	near := func(a, b float64) bool { return a-b < 0.3 && b-a < 0.3 }
	if len(widths) != 3 || !near(widths[0]*2, widths[2]) || !near(widths[1]*2.5, widths[2]) || strings.Count(picture, "<circle") != 18 {
		t.Errorf("bars of %v and %d dots, want 5:4:10 and 18", widths, strings.Count(picture, "<circle"))
	}
}

func TestCSVHasNoFormula(t *testing.T) {
	for _, name := range []string{awkward, "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "\r=1", "＝1"} {
		e := clean()
		e.Campaign.Name, e.Verdict.Arms[0].Name = name, name
		rows, err := csv.NewReader(strings.NewReader(export(t, "csv", e, awkwardCampaign()))).ReadAll()
		testkit.Must(t, err)
		for _, cell := range slices.Concat(rows...) {
			if regexp.MustCompile(`^\s*[-+=@＝]|^[\t\r]`).MatchString(cell) {
				t.Errorf("a spreadsheet would run %q", cell)
			}
		}
		if len(rows) != 1+18+18 || !strings.HasSuffix(rows[1][slices.Index(rows[0], "arm")], reports.Printable(name)) {
			t.Errorf("%d rows, the first being %q", len(rows), rows[1])
		}
	}
}

func TestActionNamesAreStableAndDistinct(t *testing.T) {
	names := func(entries ...*records.Entry) (all []string) {
		var points []struct{ Name string }
		testkit.Must(t, json.Unmarshal([]byte(export(t, "action.json", entries...)), &points))
		for _, p := range points {
			all = append(all, p.Name)
		}
		return all
	}
	today, tomorrow := campaign(1, "", 1, 2, 3), campaign(2, "", 4, 5, 6)
	if a, b := names(today), names(tomorrow); len(a) != 5 || !slices.Equal(a, b) {
		t.Errorf("one campaign has %q, and the next %q", a, b)
	}
	for _, name := range slices.Concat(names(failed()), names(superseded())) {
		if slices.Contains(names(clean()), name) {
			t.Errorf("%q would be charted with clean campaigns", name)
		}
	}
	longer := clean()
	longer.Campaign.Workloads[0].MaxTokens = 512
	if both := names(clean(), longer); len(slices.Compact(slices.Sorted(slices.Values(both)))) != 10 {
		t.Errorf("two cases share names: %q", both)
	}
}

func TestBenchstatComparesTwoCampaigns(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it builds benchstat")
	}
	older, newer := campaign(1, "org/a model", 500, 400, 1000), campaign(2, "org/a model", 500, 400, 1250)
	older.Verdict.Arms[1].Name, newer.Verdict.Arms[1].Name = "batch-8", "batch-8"
	dir := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "go", "tool", "benchstat", "-format", "csv", "-filter", ".unit:tok/s", "-row", "/arm",
		testkit.Write(t, filepath.Join(dir, "old"), export(t, "benchstat", older)),
		testkit.Write(t, filepath.Join(dir, "new"), export(t, "benchstat", newer, superseded(), awkwardCampaign())),
	).CombinedOutput()
	if err != nil || strings.Contains(string(out), dir+"/new:") { // which is how it names a line that it cannot read
		t.Fatalf("%v:\n%s", err, out)
	}
	testkit.WantText(t, string(out), "verdict: clean\n", "\ncaptured,1000,2%,1250,2%,+25.00%,p=0.002 n=6\n", "\nbatch-8,400,", "verdict: SUPERSEDED, was clean")
}

func TestBenchstatDoesNotPoolTwoCampaigns(t *testing.T) {
	today, tomorrow := campaign(1, "m", 1, 2, 3), campaign(2, "m", 4, 5, 6)
	testkit.WantText(t, export(t, "benchstat", today, tomorrow), "\ncampaign: "+today.ID, "\ncampaign: "+tomorrow.ID)
}

func TestTheCommandMeansTheSameToAShell(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		testkit.Missing(t, "there is no bash")
	}
	words := []string{awkward, "", "it's", "two\nlines é", `back\slash`, "$HOME", "*", "a b", "\x017"}
	e := clean()
	e.Campaign.Command = append([]string{"printf", "%s;"}, words...)
	command := regexp.MustCompile(`(?m)^printf .*$`).FindString(export(t, "md", e))
	out, err := exec.CommandContext(t.Context(), bash, "-c", command).Output()
	if want := strings.Join(words, ";") + ";"; err != nil || string(out) != want {
		t.Errorf("%s\ngives %q (%v), want %q", command, out, err, want)
	}
}
