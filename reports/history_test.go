package reports_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func commitName(number int) string { return strings.Repeat(fmt.Sprintf("%04dabc", number), 6)[:40] }

// nightly returns a campaign for each of the commits, a day apart. From the commit dropAt on, captured is 15% slower.
func nightly(seed uint64, dropAt int, commits ...int) (record []*records.Entry) {
	random := rand.New(rand.NewPCG(seed, 0))
	noisy := func(speed float64) float64 { return speed * math.Exp(0.01*random.NormFloat64()) }
	for day, commit := range commits {
		captured := 1000.0
		if commit >= dropAt {
			captured = 850
		}
		e := campaign(day+1, "seeded:small", noisy(500), noisy(400), noisy(captured))
		e.Campaign.Git.Commit = commitName(commit)
		record = append(record, e)
	}
	return record
}

func upTo(last int) (numbers []int) {
	for n := 1; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func historyText(t *testing.T, record []*records.Entry, ancestry reports.Ancestry) string {
	t.Helper()
	var out bytes.Buffer
	testkit.Must(t, reports.NewHistory(record, ancestry).Text(&out, record[len(record)-1:]))
	_, history, _ := strings.Cut(out.String(), "\nHistory: ")
	return history
}

func TestADropIsNamedByItsCommitsInEveryReport(t *testing.T) {
	record := nightly(1, 26, upTo(40)...)
	const between = "DROP between commits 0025abc and 0026abc"
	testkit.WantText(t, historyText(t, record, nil), "1 DROP in speed\n", between, "captured fell 1", "captured ÷ default fell 1", "capbench bisect 0025abc", " engine.yaml\n")
	for _, format := range []string{"md", "html"} {
		testkit.WantText(t, shown(t, format, record...), "40 campaigns: 40 clean; 1 DROP in speed", between)
	}
}

func TestRunningAnOldCommitAgainIsNoRecovery(t *testing.T) {
	again := nightly(1, 11, append(upTo(20), 3, 3, 4, 5)...)
	testkit.WantText(t, historyText(t, again, nil), "1 DROP in speed\n", "0010abc and 0011abc")

	// Commits that are measured for the first time, long after their descendants, need git to place them.
	late := nightly(1, 11, slices.Concat(upTo(20)[5:], upTo(5))...)
	testkit.WantText(t, historyText(t, late, nil), "1 DROP and 1 rise")
	byName := func(commits []string) []string { return slices.Sorted(slices.Values(commits)) }
	testkit.WantText(t, historyText(t, late, byName), "1 DROP in speed\n", "0010abc and 0011abc")
}

func TestOnlyCleanCurrentCampaignsMakeAStep(t *testing.T) {
	record := nightly(1, 15, upTo(20)...)
	for _, e := range record[14:17] {
		e.Verdict.Status = records.Failed
	}
	testkit.WantText(t, historyText(t, record, nil), "0014abc and 0018abc")
	testkit.WantText(t, shown(t, "html", record[:17]...), "Not clean since 0015abc. The last clean campaign was at 0014abc.")
	for _, e := range record[17:] {
		e.Superseded = &records.Supersession{Why: "another job shared the card"}
	}
	if got := historyText(t, record, nil); got != "" {
		t.Errorf("figures that must not be used gave:\n%s", got)
	}
}

func TestDifferentEnginesAndSettingsHaveTheirOwnLines(t *testing.T) {
	for setting, change := range map[string]func(*records.Campaign){
		"name":      func(c *records.Campaign) { c.Name = "the other engine" },
		"command":   func(c *records.Campaign) { c.Arms[2].Command = []string{"./other"} },
		"variable":  func(c *records.Campaign) { c.Arms[2].Env["THREADS"] = "1" },
		"folder":    func(c *records.Campaign) { c.Arms[2].Dir = "other" },
		"server":    func(c *records.Campaign) { c.Arms[2].Server = &records.Server{URL: "http://other"} },
		"arm model": func(c *records.Campaign) { c.Arms[2].Model = &records.Model{Name: "other"} },
		"threads":   func(c *records.Campaign) { c.Device.Name, c.Device.Driver = "cpu", "2 threads" },
		"params":    func(c *records.Campaign) { c.Params = records.Params{"batch": 8.0} },
		"host":      func(c *records.Campaign) { c.LadderHost = &records.LadderHost{Env: map[string]string{"THREADS": "1"}} },
	} {
		record := nightly(1, 11, upTo(20)...)
		for _, e := range record[10:] {
			change(&e.Campaign)
		}
		if got := historyText(t, record, nil); got != "" {
			t.Errorf("another %s was taken for a step:\n%s", setting, got)
		}
	}

	// What comes with each commit keeps to the line.
	record := nightly(1, 11, upTo(20)...)
	for i, e := range record {
		arm := &e.Campaign.Arms[2]
		arm.Git, e.Campaign.Git = e.Campaign.Git, nil
		arm.Revision, arm.Dir, arm.Digest, arm.Version = commitName(i), commitName(i), commitName(i), commitName(i)
	}
	testkit.WantText(t, historyText(t, record, nil), "0010abc and 0011abc")
}

func TestAnInterpretersCheckoutDoesNotHideTheCommits(t *testing.T) {
	record := nightly(1, 11, upTo(20)...)
	for _, e := range record {
		e.Campaign.Arms[2].Git = &records.Git{Commit: commitName(999)}
	}
	testkit.WantText(t, historyText(t, record, nil), "0010abc and 0011abc")
}

func TestNoiseAloneSeldomShowsAStepInASeries(t *testing.T) {
	const trials = 300
	alarms := 0
	for seed := range uint64(trials) {
		record := nightly(seed, 99, upTo(12)...)
		for _, e := range record {
			e.Campaign.Limits.Equivalence = 0
		}
		if historyText(t, record, nil) != "" {
			alarms++
		}
	}
	t.Logf("%d alarms in %d series", alarms, trials)
	if alarms > trials/100 {
		t.Error("that is over the 1% that is promised")
	}
}

func TestABaseAndAChangeShowOneStep(t *testing.T) {
	record := nightly(1, 11, upTo(20)...)
	for i, e := range record { // default stands for the base: what captured was one commit earlier
		e.Campaign.Arms[0].Git = &records.Git{Commit: commitName(i)}
		e.Verdict.Arms[0].TokensPerSecond = record[max(i-1, 0)].Verdict.Arms[2].TokensPerSecond
	}
	testkit.WantText(t, historyText(t, record, nil), "1 DROP in speed\n", "0010abc and 0011abc", "default fell", "captured fell")
}
