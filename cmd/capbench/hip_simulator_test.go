package main

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func TestSimulatorHIPCampaignIsCleanAndSaysWhatTheCPUSays(t *testing.T) {
	needEmulator(t)
	record := t.TempDir()
	summary := decode[reports.Summary](t, capbench(t, "run", "--device", "hip", "--record", record, "--json").exits(t, 0))
	if summary.Status != records.Clean || !summary.Device.Simulated || len(summary.Comparisons) != 3 {
		t.Errorf("got %+v on %+v, want a clean campaign of three arms on a simulated device", summary.Verdict, summary.Device)
	}
	for _, c := range summary.Comparisons {
		if c.Speed != records.NotJudged || c.Tokens != records.Identical {
			t.Errorf("got %+v, want identical tokens and no verdict on speed", c)
		}
	}

	entries, _, err := records.Load(record, summary.ID)
	testkit.Must(t, err)
	wantTheCPUsTokens(t, entries[0])
}

// wantTheCPUsTokens looks for what no gate can see: a fault that all the arms of a campaign on seeded:tiny share.
func wantTheCPUsTokens(t *testing.T, entry *records.Entry) {
	t.Helper()
	workloads, compared := entry.Campaign.Workloads, 0
	for _, leg := range entry.Legs {
		w := workloads[slices.IndexFunc(workloads, func(w records.Workload) bool { return w.Name == leg.Workload })]
		for _, g := range leg.Generations {
			want := decode[generation](t, capbench(t, "generate", "--device", "cpu", "--model", "seeded:tiny", "--json",
				"--prompt-ids", fmt.Sprint(w.Prompts[g.Prompt].IDs), "--max-tokens", strconv.Itoa(w.MaxTokens)).exits(t, 0))
			compared++
			if !slices.Equal(g.Tokens, want.Tokens) {
				t.Errorf("%s, %s, prompt %d: got %v, but the CPU has %v", leg.Arm, w.Name, g.Prompt, g.Tokens, want.Tokens)
			}
		}
	}
	t.Logf("%s: compared %d generations with the CPU's", entry.Campaign.Device.Model, compared)
	if compared == 0 {
		t.Error("the record holds no generation")
	}
}
