package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// twoBuilds is a campaign file in which arm "old" claims 100e6 tok/s, so that its legs need take no time. The
// variables of arm "new" are given.
func twoBuilds(t testing.TB, variables string) string {
	t.Helper()
	return writeCampaign(t, "builds.yaml", `
model: some-model
triples: 2
max_tokens: 4
repeat: 2
arms:
  - {name: old, command: ENGINE, env: {SPEED: 100e6}}
  - {name: new, command: ENGINE, env: {`+variables+`}}
`)
}

// recordBuilds runs twoBuilds into the record in dir, and returns the campaign's id.
func recordBuilds(t testing.TB, dir, variables string, flags ...string) string {
	t.Helper()
	o := capbench(t, append([]string{"run", twoBuilds(t, variables), "--record", dir, "--json"}, flags...)...)
	if o.code != problem.ExitFailed {
		o.exits(t, 0)
	}
	return decode[listedCampaign](t, o).ID
}

// listedCampaign is the JSON of record list, spelled out so that a renamed field fails a test.
type listedCampaign struct {
	ID           string  `json:"id"`
	Verdict      string  `json:"verdict"`
	Current      bool    `json:"current"`
	SupersededBy *string `json:"superseded_by"`
}

func listCampaigns(t *testing.T, dir string, filters ...string) []listedCampaign {
	t.Helper()
	return decode[[]listedCampaign](t, capbench(t, append([]string{"record", "list", "--json", "--record", dir}, filters...)...).exits(t, 0))
}

func recordFile(dir string) string { return filepath.Join(dir, records.FileName) }

func TestRecordListFilters(t *testing.T) {
	dir := t.TempDir()
	writer, err := records.Create(dir)
	testkit.Must(t, err)
	for i, c := range []records.Campaign{
		{Name: "nightly", Model: records.Model{Name: "Qwen3-4B"}, Device: records.Device{Name: "cuda:0", Model: "NVIDIA H100"}, Git: &records.Git{Commit: "abc123"}},
		{Model: records.Model{Name: "Mistral-7B"}, Device: records.Device{Name: "cpu"}, Host: records.Host{Name: "laptop"}},
		{Name: "nightly", Model: records.Model{Name: "Qwen3-0.6B"}, Device: records.Device{Name: "cuda:1"}, Git: &records.Git{Commit: "def0abc"}},
	} {
		id := string(rune('a' + i))
		c.Started, c.Arms = []time.Time{time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Now().Add(-72 * time.Hour), time.Now()}[i], []records.Arm{{Name: "arm-" + id}}
		testkit.Must(t, writer.Append(records.Line{Kind: records.KindCampaign, ID: id, Campaign: &c}))
	}
	testkit.Must(t, writer.Append(records.Line{Kind: records.KindVerdict, ID: "a", Seq: 1, Verdict: &records.Verdict{Status: records.Clean}}))
	capbench(t, "record", "supersede", "c", "--why", "wrong", "--record", dir).exits(t, 0)
	t.Setenv("CAPBENCH_MODEL", "meant-for-a-run")
	for filters, want := range map[string]string{
		"": "abc", "--model qwen3": "ac", "--device h100": "a", "--device CUDA": "ac", "--host lap": "b", "--name night": "ac", "--arm arm-b": "b",
		"--commit ABC": "a", "--verdict clean": "a", "--verdict Incomplete": "bc", "--current": "ab", "--since 2020-01-02": "bc",
		"--since 4d": "bc", "--since 1h": "c", "--last 2": "bc", "--model qwen --current --last 1": "a", "--model llama": "",
	} {
		got := ""
		for _, c := range listCampaigns(t, dir, strings.Fields(filters)...) {
			got += c.ID
		}
		if got != want {
			t.Errorf("%q lists %q, want %q", filters, got, want)
		}
	}
	for _, bad := range []string{"--verdict=green", "--since=yesterday", "--last=-1"} {
		flag, _, _ := strings.Cut(bad, "=")
		testkit.WantText(t, capbench(t, "record", "list", "--record", dir, bad).exits(t, problem.ExitBadInput).stderr, flag)
	}
}

func TestRecordSupersede(t *testing.T) {
	dir := t.TempDir()
	first, second := recordBuilds(t, dir, "SPEED: 300e6"), recordBuilds(t, dir, "SPEED: 200e6")
	supersede := func(code int, args ...string) output {
		t.Helper()
		return capbench(t, append([]string{"record", "supersede", "--record", dir}, args...)...).exits(t, code)
	}
	supersede(0, first[len(first)-8:], "--by", "last", "--why", "the text was gibberish")
	if all := listCampaigns(t, dir); all[0].Current || *all[0].SupersededBy != second || !all[1].Current || all[1].SupersededBy != nil {
		t.Errorf("listed %+v", all)
	}
	testkit.WantText(t, capbench(t, "record", "show", first, "--record", dir).stdout, "SUPERSEDED", "the text was gibberish")
	testkit.WantText(t, capbench(t, "report", second, "--format", "md", "--record", dir).stdout, "Supersedes "+first)

	before := testkit.Read(t, recordFile(dir))
	supersede(0, first, "--by", second, "--why", "the text was gibberish")
	for says, args := range map[string][]string{
		"--why is missing":     {second, "--why", " "},
		"supersede itself":     {second, "--by", "last", "--why", "x"},
		"is itself superseded": {second, "--by", first, "--why", "x"},
		"no campaign":          {second, "--by", "nonesuch", "--why", "x"},
		"id is empty":          {second, "--by", "", "--why", "x"},
		"fits 2 campaigns":     {first[:4], "--why", "x"},
	} {
		testkit.WantText(t, supersede(problem.ExitBadInput, args...).stderr, says)
	}
	if !slices.Equal(before, testkit.Read(t, recordFile(dir))) {
		t.Error("a repeat or a refusal changed the record")
	}

	supersede(0, second, "--why", "another job shared the card")
	if c := listCampaigns(t, dir)[1]; c.Current || c.SupersededBy != nil {
		t.Errorf("the withdrawn campaign is listed as %+v", c)
	}
	testkit.WantText(t, capbench(t, "record", "list", "--record", dir).stdout, "SUPERSEDED, was clean", "WITHDRAWN, was clean")
	capbench(t, "record", "verify", "--record", dir).exits(t, 0)
}

func TestRecordVerifyFindsEveryEdit(t *testing.T) {
	dir := t.TempDir()
	id := recordBuilds(t, dir, "SPEED: 200e6")
	recordBuilds(t, dir, "SPEED: 200e6, TOKENS: 9") // a failed campaign is a sound part of a record
	verify := func(code int) string {
		t.Helper()
		return capbench(t, "record", "verify", "--record", dir).exits(t, code).stdout
	}
	testkit.WantText(t, verify(0), "verdicts recomputed: 2")

	sound := string(testkit.Read(t, recordFile(dir)))
	for _, edit := range []struct{ pattern, replacement, says string }{
		{`"verdict":"failed"`, `"verdict":"clean"`, "the verdict is recorded as clean, but the legs give failed"},
		{`"ratio":[\d.]+`, `"ratio":2.5`, "the ratio new ÷ old is recorded as 2.5, but the legs give 2"},
		{`"low":[\d.]+`, `"low":1.9`, "the lower bound of new ÷ old"},
		{`"decode_s":1.5e-8`, `"decode_s":1e-8`, "the tok/s of new is recorded as 200000000, but the legs give 300000000"},
		{`"tokens":\[9,`, `"tokens":[0,`, "the token verdict of new ÷ old"},
		{`"name":"new","tok_s"`, `"name":"new","limit":{"share":0.9},"tok_s"`, "arms[1].limit.share is recorded as 0.9"},
		{`.*"seq":2,.*\n`, ``, "seq 2 is missing"},
		{`(?m)("seq":1,.{30}).*$`, `$1`, "line 2 is damaged"},
	} {
		testkit.Write(t, recordFile(dir), regexp.MustCompile(edit.pattern).ReplaceAllString(sound, edit.replacement))
		testkit.WantText(t, verify(problem.ExitFailed), edit.says)
	}
	testkit.WantText(t, capbench(t, "record", "list", "--record", dir).exits(t, 0).stderr, "line 2 is skipped")

	testkit.Write(t, recordFile(dir), sound)
	logs, _ := filepath.Glob(filepath.Join(dir, "logs", id, "*.log"))
	testkit.Write(t, logs[0], "all was well\n")
	testkit.Must(t, os.Remove(logs[1]))
	testkit.WantText(t, verify(problem.ExitFailed), filepath.Base(logs[0])+" does not match", filepath.Base(logs[1])+" is missing")
}

func TestRecordMerge(t *testing.T) {
	here, there, all := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "all")
	recordBuilds(t, here, "SPEED: 200e6")
	id := recordBuilds(t, there, "SPEED: 300e6")
	capbench(t, "record", "merge", here, filepath.Join(there, "nonesuch"), "--record", all).exits(t, problem.ExitBadInput)
	if _, err := os.Stat(all); err == nil {
		t.Error("a merge that was refused made a record")
	}
	for _, want := range []int{1, 0} {
		merged := decode[[]struct{ Campaigns, Logs int }](t, capbench(t, "record", "merge", here, recordFile(there), "--record", all, "--json").exits(t, 0))
		if len(merged) != 2 || merged[1].Campaigns != want || (merged[1].Logs > 0) != (want > 0) {
			t.Errorf("merged %+v, want %d campaigns from each", merged, want)
		}
	}
	testkit.WantText(t, capbench(t, "record", "verify", "--record", all).exits(t, 0).stdout, "Campaigns: 2")

	testkit.Write(t, recordFile(there), strings.ReplaceAll(string(testkit.Read(t, recordFile(there))), "some-model", "another"))
	testkit.WantText(t, capbench(t, "record", "merge", there, "--record", all).exits(t, problem.ExitFailed).stderr, id+" was not merged")
}

func TestRecordOfANewerFormatOrOfNoneIsNamed(t *testing.T) {
	newer := filepath.Dir(testkit.Write(t, recordFile(t.TempDir()), `{"format":2,"kind":"campaign"}`))
	for _, command := range []string{"record list", "record show", "record verify", "record supersede last --why x", "report"} {
		args := append(strings.Fields(command), "--record")
		testkit.WantText(t, capbench(t, append(args, newer)...).exits(t, problem.ExitRefused).stderr, "format 2")
		testkit.WantText(t, capbench(t, append(args, t.TempDir())...).exits(t, problem.ExitBadInput).stderr, "there is no record")
	}
	capbench(t, "record", "merge", newer, "--record", t.TempDir()).exits(t, problem.ExitRefused)
}

// An engine notes each leg as it starts, by which time every leg before it has finished and must be in the record.
func TestEightCampaignsKilledAtRandomLoseNoFinishedLeg(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a hundred processes")
	}
	dir, journals, scratch := t.TempDir(), t.TempDir(), t.TempDir()
	started := func(name string) int {
		journal, _ := os.ReadFile(filepath.Join(journals, name))
		return strings.Count(string(journal), "\n")
	}
	var group sync.WaitGroup
	for i := range 8 {
		name, random := fmt.Sprint("writer", i), rand.New(rand.NewPCG(1, uint64(i)))
		run := capbenchProcess(t, "run", twoBuilds(t, "SPEED: 200e6"), "--triples", "500", "--name", name, "--record", dir)
		run.Env = append(os.Environ(), "JOURNAL="+filepath.Join(journals, name), "TMPDIR="+scratch)
		testkit.Must(t, run.Start())
		group.Go(func() {
			for legs, patience := 4+random.IntN(8), time.Now().Add(2*time.Minute); started(name) < legs && time.Now().Before(patience); {
				time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
			}
			_ = run.Process.Kill()
			_ = run.Wait()
		})
	}
	group.Wait()

	campaigns := 0
	_, err := records.Each(dir, func(e *records.Entry, flaws []string) error {
		campaigns++
		if flaws != nil || len(e.Legs) < max(3, started(e.Campaign.Name)-1) || e.Status() != records.Incomplete {
			t.Errorf("%s started %d legs, and is %s with %d: %q", e.Campaign.Name, started(e.Campaign.Name), e.Status(), len(e.Legs), flaws)
		}
		return nil
	})
	if err != nil || campaigns != 8 {
		t.Errorf("the record has %d campaigns: %v", campaigns, err)
	}
}

// If this fails, a change to bench/verdict would also fail the records that users have committed.
func TestRecordOfFormat1StillVerifiesAndReports(t *testing.T) {
	dir := testkit.Data(t, "format1", "record")
	testkit.WantText(t, capbench(t, "record", "verify", "--record", dir).exits(t, 0).stdout, "Campaigns: 7; verdicts recomputed: 7")
	var got []string
	for _, c := range listCampaigns(t, dir) {
		got = append(got, fmt.Sprint(c.Verdict, " ", c.Current))
	}
	if want := []string{"failed false", "clean true", "clean true", "clean true", "incomplete false", "clean true", "clean true"}; !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
	for format := range exporters {
		testkit.WantText(t, capbench(t, "report", "--all", "--record", dir, "--format", format).exits(t, 0).stdout, "the graph had a stale token")
	}
}
