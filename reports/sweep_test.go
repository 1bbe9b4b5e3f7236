package reports_test

import (
	"encoding/csv"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// swept has two curves, given out of order. With one thread capture stops paying, and with two a point has failed.
func swept() (entries []*records.Entry) {
	for day, p := range []struct{ threads, concurrency, captured float64 }{
		{1, 32, 450}, {1, 1, 1000}, {1, 8, 700}, {2, 1, 900}, {2, 8, 800}, {2, 32, 600},
	} {
		e := campaign(day+1, "seeded:small", 500, 400, p.captured)
		e.Campaign.Params = records.Params{"concurrency": p.concurrency, "env.THREADS": p.threads}
		entries = append(entries, e)
	}
	entries[5].Verdict.Status = records.Failed
	return entries
}

func TestASweepSaysWhereCaptureStopsPaying(t *testing.T) {
	for _, format := range []string{"txt", "md", "html", "svg"} {
		testkit.WantText(t, strings.ReplaceAll(export(t, format, swept()...), `\`, ""),
			"captured ÷ default by concurrency (env.THREADS=1): faster from 1 to 8; slower at 32. It stops paying between 8 and 32.",
			"(env.THREADS=2): faster from 1 to 8; not to be used at 32.")
	}
	text := export(t, "txt", swept()...)
	var rows []string
	for line := range strings.Lines(text[strings.LastIndex(text, "\ncampaign "):]) {
		if cells := strings.Fields(line); len(cells) > 10 && strings.HasPrefix(line, "2026") {
			rows = append(rows, strings.Join([]string{cells[1], cells[2], cells[7], cells[8], cells[10]}, " "))
		}
	}
	if want := []string{"1 1 2.000 1.960 2.040", "1 8 1.400 1.372 1.428", "1 32 0.900 0.882 0.918"}; len(rows) != 6 || !slices.Equal(rows[:3], want) {
		t.Errorf("the rows are %q, want six that begin %q", rows, want)
	}
	testkit.Must(t, xml.Unmarshal([]byte(export(t, "svg", swept()...)), new(any)))
}

func TestASweepsPageAlsoHasEachArmsSpeedAndEachPointsCommit(t *testing.T) {
	testkit.WantText(t, shown(t, "html", swept()[:3]...), "tok/s by concurrency", `captured: 700.0 tok/s\ncommit 03ab03a`, `1.372 to 1.428\ncommit 03ab03a`)
}

func TestASweepsRowSaysOnceHowAllItsArmsWereTimed(t *testing.T) {
	entries := swept()[:3]
	for i := range entries[0].Verdict.Arms {
		entries[0].Verdict.Arms[i].Timing = "in total"
	}
	entries[1].Verdict.Arms[0].Timing = "includes prefill"
	testkit.WantText(t, export(t, "md", entries...), "| 500.0 | 400.0 | 450.0 |", "| in total |", "| 500.0 (includes prefill) | 400.0 | 1000.0 |")
}

func TestAnInconclusivePointIsNoSignThatCaptureHasStoppedPaying(t *testing.T) {
	entries := swept()[:3]
	entries[0].Verdict.Comparisons[1].Speed = records.Inconclusive
	if text := export(t, "txt", entries...); strings.Contains(text, "stops paying") || !strings.Contains(text, "inconclusive at 32") {
		t.Errorf("got\n%s", text)
	}
}

func TestParamsReachEveryFormatForData(t *testing.T) {
	testkit.WantText(t, export(t, "json", swept()...), `"params": {`, `"concurrency": 32,`)
	testkit.WantText(t, export(t, "benchstat", swept()...), "BenchmarkDecode/model=seeded:small/concurrency=8/env.THREADS=2/arm=captured-1")
	rows, err := csv.NewReader(strings.NewReader(export(t, "csv", swept()...))).ReadAll()
	testkit.Must(t, err)
	for column, want := range map[string]string{"params": "concurrency=32 env.THREADS=1", "params.concurrency": "32", "params.env.THREADS": "1"} {
		if at := slices.Index(rows[0], column); at < 0 || rows[1][at] != want {
			t.Errorf("column %s is not %q in %q", column, want, rows[:2])
		}
	}
}
