package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// twoArms are the built-in engine as a user's, with the same further arguments in both.
func twoArms(args string) string {
	return fmt.Sprintf("{device: cpu, model: 'seeded:tiny', repeat: 2, triples: 1, command: [SELF, engine, %s], arms: [{name: a, replays: any}, {name: b, replays: any}]}", args)
}

func TestAReferenceCatchesAFaultThatAllArmsShare(t *testing.T) {
	inFolder(t, map[string]string{"sound.yaml": twoArms("--loop, captured"), "broken.yaml": twoArms("--plant, stale-token"), "p.txt": "One\nTwo\n"})
	saving := []string{"compare", "--battery=false", "--prompts-file", "p.txt", "--max-tokens", "8", "--save", "r.json"}
	capbench(t, append(saving, "--device", "cpu", "--model", "seeded:tiny")...).exits(t, 0)
	saved := string(testkit.Read(t, "r.json"))

	capbench(t, "run", "broken.yaml", "--prompts-file", "p.txt", "--max-tokens", "8").exits(t, 0)
	testkit.WantText(t, capbench(t, "run", "broken.yaml", "--reference", "r.json").exits(t, problem.ExitFailed).stdout,
		"a fails the tokens gate against the reference", "b fails the tokens gate against the reference", "at step 2")
	testkit.WantText(t, capbench(t, "run", "sound.yaml", "--reference", "r.json").exits(t, 0).stdout, "agrees with the reference r.json on its 2 prompts")

	for flags, words := range map[string]string{
		"--model seeded:small": `of the model "seeded:tiny", not "seeded:small"`,
		"--prompt Three":       `lacks prompt 0, "Three"`,
		"--reference p.txt":    "p.txt is not a reference",
	} {
		o := capbench(t, append([]string{"run", "sound.yaml", "--reference", "r.json", "--record", "untouched"}, strings.Fields(flags)...)...)
		testkit.WantText(t, o.exits(t, problem.ExitBadInput).stderr, words)
	}
	if _, err := os.Stat("untouched"); err == nil {
		t.Error("a refused campaign left a record")
	}

	o := capbench(t, append(saving, plantedCampaign(t, "seeded:tiny", "stale-token"), "--record", t.TempDir())...).exits(t, problem.ExitFailed)
	testkit.WantText(t, o.stderr, "Nothing is saved")
	if saved != string(testkit.Read(t, "r.json")) {
		t.Error("a failed comparison changed the reference")
	}
	testkit.Must(t, os.Remove("r.json"))
	testkit.WantText(t, capbench(t, "record", "verify").exits(t, 0).stdout, "verdicts recomputed: 3")
}

// The file is as the first release with references wrote it. It must not be saved again.
func TestAReferenceOfFormat1StillHolds(t *testing.T) {
	o := capbench(t, "compare", "--device", "cpu", "--model", "seeded:tiny", "--battery=false", "--json", "--reference", testkit.Data(t, "format1", "reference.json"))
	passed := 0
	for _, check := range decode[judged](t, o.exits(t, 0)).Checks {
		if check.Baseline == "the reference" && check.Outcome == "passed" {
			passed++
		}
	}
	if passed != 6 {
		t.Errorf("%d checks passed, want those of tokens and logits for three arms:\n%s", passed, o.stdout)
	}
}
