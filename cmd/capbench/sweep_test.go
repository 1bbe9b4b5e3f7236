package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestASweepResumesWhereItStoppedWithTheFlagsThatStartedIt(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": `
command: [SELF, ` + scriptedEngine + `]
repeat: 2
triples: 2
before_leg: [sh, -c, 'test {max_tokens} = 4 || test -e mended']
env: {JOURNAL: journal}
arms: [{name: default, env: {SPEED: 1e6}}, {name: captured, env: {REPLAYS: all}}]
`})
	capbench(t, "run", "c.yaml", "--sweep", "max_tokens=4,8", "--sweep", "arms.captured.env.SPEED=2000000,500000").exits(t, problem.ExitIncomplete)
	testkit.Write(t, "mended", "")
	testkit.Must(t, os.Remove("journal"))
	var got []string
	for _, point := range decode[[]struct {
		records.Verdict
		Params records.Params
	}](t, capbench(t, "run", "--resume", "last", "--json").exits(t, 0)) {
		got = append(got, fmt.Sprintf("%s %.1f", point.Params, *point.Comparisons[0].Ratio))
	}
	const key = "arms.captured.env.SPEED="
	want := key + "2000000 max_tokens=4 2.0|" + key + "500000 max_tokens=4 0.5|" + key + "2000000 max_tokens=8 2.0|" + key + "500000 max_tokens=8 0.5"
	if legs := strings.Count(string(testkit.Read(t, "journal")), "\n"); strings.Join(got, "|") != want || legs != 8 {
		t.Errorf("after %d more legs, of which 8 were left: %q", legs, got)
	}
	testkit.WantText(t, capbench(t, "report").exits(t, 0).stdout, "SPEED=500000), provisionally: slower from 4 to 8.")
}

func TestAServersChangesAddUpAndItsSecretsAreNotRecorded(t *testing.T) {
	t.Setenv("TENANT", "tenant-of-mine")
	inFolder(t, map[string]string{"c.yaml": mockCampaign + `
preset: vllm
server: {request: {top_k: 1, tag: "1", api_key: in-the-body}, omit: [cache_salt, ignore_eos], headers: {X-Tenant: $TENANT, X-Api-Key: in-a-header}}
arms: [{name: default, server: {request: {ignore_eos: false, stop: [~, 0.5]}}}]
`})
	o := capbench(t, "run", "c.yaml").exits(t, 0)
	sent, kept := string(testkit.Read(t, "requests")), o.stdout+string(testkit.Read(t, "benchmark-record/record.jsonl"))
	testkit.WantText(t, sent, `"top_k":1`, `"tag":"1"`, `"ignore_eos":false`, `"stop":[null,0.5]`, "in-the-body")
	testkit.WantText(t, kept, `"X-Tenant":"$TENANT"`, `"top_k":1`)
	if strings.Contains(sent, "cache_salt") {
		t.Errorf("the server got %s", sent)
	}
	for _, secret := range []string{"tenant-of-mine", "in-the-body", "in-a-header"} {
		if strings.Contains(kept, secret) {
			t.Errorf("%s is in the record or the output", secret)
		}
	}
}

func TestAPresetNeedsNoFileAndSaysWhatItsArmsCannotDo(t *testing.T) {
	inFolder(t, nil)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	said := capbench(t, "run", "--preset", "transformers", "--model", "m", "--device", "cpu", "--dry-run").exits(t, 0).stderr
	testkit.WantText(t, said, `arm "compiled" cannot do what its name says`, `arm "captured" cannot`)
	if strings.Contains(said, `"eager" cannot`) {
		t.Errorf("got %s", said)
	}
	if said := capbench(t, "run", "--preset", "transformers", "--model", "m", "--device", "cuda", "--dry-run").exits(t, 0).stderr; strings.Contains(said, "cannot do") {
		t.Errorf("on CUDA: %s", said)
	}
}
