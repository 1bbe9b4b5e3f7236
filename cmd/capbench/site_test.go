package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestReportWritesEveryOut(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	first := recordBuilds(t, dir, "SPEED: 200e6")
	recordBuilds(t, dir, "SPEED: 150e6")
	at := func(name string) string { return filepath.Join(out, name) }
	capbench(t, "report", "--record", dir, "--format", "site", "--out", at("site"), "--out", at("a.html"), "--out", at("b.svg")).exits(t, 0)
	for name, mark := range map[string]string{"a.html": "<!doctype", "b.svg": "<svg xmlns", "site/campaigns/" + first + ".html": "2.000"} {
		testkit.WantText(t, string(testkit.Read(t, at(name))), mark)
	}
	for says, args := range map[string][]string{
		"give --out DIR": {"--format", "site"}, "given twice": {"--out", at("c.md"), "--out", at("c.md")},
		"its own --out": {"--format", "md", "--format", "svg"}, "a folder that you can write to": {"--format", "site", "--out", at("b.svg")},
	} {
		testkit.WantText(t, capbench(t, append([]string{"report", "--record", dir}, args...)...).exits(t, problem.ExitBadInput).stderr, says)
	}

	// The first campaign has nothing before it, which must not hide that the second is slower.
	all := capbench(t, "report", "--record", dir, "--all", "--against", "last", "--max-regression", "2%").exits(t, problem.ExitFailed)
	testkit.WantText(t, all.stdout, "UNCHECKED against: ", "0.750")
}

func TestRunAndCompareCanPrintMarkdown(t *testing.T) {
	file := writeCampaign(t, "c.yaml", "triples: 1\nbattery: false\narms: [{name: old, command: ENGINE}, {name: new, command: ENGINE}]")
	for _, command := range []string{"run", "compare"} {
		o := capbench(t, command, file, "--format", "md", "--record", t.TempDir()).exits(t, 0)
		testkit.WantText(t, o.stdout, "**Tokens:** ")
		if !strings.HasPrefix(o.stdout, "### clean") || strings.Contains(o.stdout, "Recorded as") {
			t.Errorf("%s prints more than the entry:\n%s", command, o.stdout)
		}
		testkit.WantText(t, capbench(t, command, file, "--format", "pdf").exits(t, problem.ExitBadInput).stderr, "text, md or json")
	}
}

func lastCampaign(t *testing.T, dir string) *records.Entry {
	t.Helper()
	entries, _, err := records.List(dir)
	testkit.Must(t, err)
	return entries[len(entries)-1]
}

func TestARecordedCommandRunsAgain(t *testing.T) {
	dir := t.TempDir()
	t.Run("with variables", func(t *testing.T) {
		for name, value := range map[string]string{"WITNESS": "no", "RESET": " Off", "JSON": "yes", "PROMPT": "--hello", "TRIPLES": "1", "RECORD": dir} {
			t.Setenv("CAPBENCH_"+name, value)
		}
		capbench(t, "run", "--", twoBuilds(t, "")).exits(t, 0)
	})
	was := lastCampaign(t, dir)
	was.Campaign.Command[len(was.Campaign.Command)-1] = twoBuilds(t, "") // the first went with its test
	decode[listedCampaign](t, capbench(t, was.Campaign.Command[1:]...).exits(t, 0))
	if now := lastCampaign(t, dir); now.ID == was.ID || len(now.Campaign.Order) != 1 || now.Campaign.Workloads[0].Prompts[0].Text != "--hello" {
		t.Errorf("%q ran another campaign: %+v", was.Campaign.Command, now.Campaign)
	}
}

func TestLadderPublishesItsWholeGridAndHowToRepeatACell(t *testing.T) {
	t.Parallel()
	r, out := newLadderRig(t, "sound", keys{"model": "wrong", "env": keys{"TOKENS": "1"}, "min_speedup": 9}), t.TempDir()
	r.keys["triples"] = 2
	box := r.host("box", keys{"setup": "export HF_TOKEN=not-for-the-record; true"})
	box.variable["THREADS"], box.variable["API_KEY"] = "3", "nor-this-one"
	was := r.entry(r.run(1, "--max-tokens", "5").is("OK FAIL").Cells[0])

	page := filepath.Join(out, "grid.html")
	part := capbench(t, append(was.Campaign.Command[1:], "--out", page)...).exits(t, 0)
	if now := lastCampaign(t, r.record); now.ID == was.ID || now.Campaign.Model.Name != "sound" || now.Campaign.Workloads[0].MaxTokens != 5 {
		t.Errorf("%q ran another campaign: %+v", was.Campaign.Command, now.Campaign)
	}
	for _, text := range []string{part.stdout, string(testkit.Read(t, page))} {
		testkit.WantText(t, text, "Part of ladder release", "clean in this part, but failed as a whole", "others as: 1 FAIL", "As of 2")
	}

	merged := t.TempDir()
	capbench(t, "record", "merge", r.record, "--record", merged).exits(t, 0)
	capbench(t, "report", "--format", "site", "--record", merged, "--out", out).exits(t, 0)
	testkit.WantText(t, string(testkit.Read(t, filepath.Join(out, "ladders", "release.html"))), "1 OK, 1 FAIL", "min-speedup", `href="../campaigns/`)
	testkit.WantText(t, string(testkit.Read(t, filepath.Join(out, "index.html"))), "gate FAILED")
	cell := string(testkit.Read(t, filepath.Join(out, "campaigns", was.ID+".html")))
	testkit.WantText(t, cell, "THREADS=3", "export HF_TOKEN=")
	if strings.Contains(cell, "not-for-the") || strings.Contains(cell, "nor-this") {
		t.Error("a secret of the host's is published")
	}
}
