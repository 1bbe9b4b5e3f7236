package main

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

func TestLadderRunsTheBuiltInEngineAndWritesEveryFormat(t *testing.T) {
	t.Parallel()
	r, dir := newLadderRig(t), t.TempDir()
	mamba := filepath.Dir(testkit.Write(t, filepath.Join(dir, "ssm", "config.json"), `{"model_type": "mamba"}`))
	r.keys["models"] = []any{"seeded:tiny", keys{"name": "ssm", "model": mamba, "unsupported": `Architecture "mamba"`}}
	r.keys["arms"] = []string{"default", "captured"}
	// A variable on the host would beat the campaign's file.
	r.host("here", keys{"devices": []string{"CPU"}}).variable["CAPBENCH_MODEL"] = "seeded:small"

	md, page, data := filepath.Join(dir, "grid.md"), filepath.Join(dir, "new", "grid.HTML"), filepath.Join(dir, "grid.json")
	o := capbench(t, r.args("--triples", "1", "--out", md, "--out", page, "--out", data)...).exits(t, 0)
	testkit.WantText(t, o.stdout, "Ladder release: clean (1 OK, 1 RED-UNSUPPORTED)", "here/cpu", "Seeded weights", "is not implemented")
	testkit.WantText(t, o.stderr, "seeded:tiny on here/cpu: leg 1/")
	testkit.WantText(t, string(testkit.Read(t, md)), "| ssm | RED-UNSUPPORTED |")
	testkit.WantText(t, string(testkit.Read(t, page)), "<!doctype html>", ">RED-UNSUPPORTED<")
	grid := gridIn(t, output{stdout: string(testkit.Read(t, data))}).is("OK RED-UNSUPPORTED")
	if c := r.entry(grid.Cells[0]).Campaign; c.Model.Name != "seeded:tiny" || c.Device.Name != "cpu" || len(c.Order) != 1 {
		t.Errorf("the cell ran %d triples of %s on %s", len(c.Order), c.Model.Name, c.Device.Name)
	}
	r.verify()
}

func TestLadderHoldsRefusalsToTheirDeclarations(t *testing.T) {
	t.Parallel()
	r := newLadderRig(t, keys{"name": "undeclared"},
		keys{"name": "declared", "unsupported": keys{"cpu": "no such words", "box/cpu:7": "There is no  cpu:7", "box": "nor these"}},
		keys{"name": "misdeclared", "unsupported": "sliding window"})
	delete(r.keys, "arms")
	box := r.host("box", keys{"devices": []string{"cpu:7"}})
	grid := r.run(1).is("FAIL RED-UNSUPPORTED FAIL")
	testkit.WantText(t, grid.Cells[0].Detail, "not declared", "there is no cpu:7")
	testkit.WantText(t, grid.Cells[2].Detail, "another reason", "there is no cpu:7")
	r.run(1).is("FAIL RED-UNSUPPORTED* FAIL")
	box.keys["unsupported"] = "no cpu:7"
	r.run(0, "--only", "declared,UN*").is("RED-UNSUPPORTED* RED-UNSUPPORTED*")
}

func TestLadderFailsADeclaredRefusalThatNowRuns(t *testing.T) {
	t.Parallel()
	r := newLadderRig(t, keys{"model": "alien", "unsupported": "architecture: alien"}, keys{"model": "alien too", "unsupported": "eager"})
	box := r.host("box", nil)
	// Only the engine's own words count, and eager is its arm's name.
	crashed := r.run(4).is("RED-UNSUPPORTED INCOMPLETE").Cells[1]
	testkit.WantText(t, crashed.Detail, filepath.Join(r.record, r.entry(crashed).Legs[0].Log))
	r.run(0, "--only", "alien").is("RED-UNSUPPORTED*")
	box.wantLegs(2)

	testkit.Write(t, filepath.Join(box.dir, "learned"), "")
	testkit.WantText(t, r.run(1, "--only", "alien", "--again").is("FAIL").Cells[0].Detail, "now runs: remove the declaration")
	r.keys["models"] = []string{"alien"}
	r.run(0).is("OK*")
}

func TestLadderSkipsFinishedCellsUntilSomethingChanges(t *testing.T) {
	t.Parallel()
	r := newLadderRig(t, "sound", keys{"model": "wrong", "arms": []keys{
		{"name": "graph", "command": []string{self(t), scriptedEngine}, "env": keys{"REPLAYS": "none"}, "replays": "required"},
	}})
	one, other := r.host("one", nil), r.host("other", nil)
	r.run(4, "--status").is("INCOMPLETE INCOMPLETE INCOMPLETE INCOMPLETE")
	if _, err := os.Stat(r.record); err == nil {
		t.Error("--status made a record")
	}

	first := r.run(1, "--host", "ONE").is("OK FAIL").Cells[0]
	if ratio := first.Campaign.Comparisons[0].Ratio; math.Abs(ratio-2) > 1e-6 {
		t.Errorf("the ratio is %v, and the engine claimed 2", ratio)
	}
	other.wantLegs(0)
	if again := r.run(1).is("OK* OK FAIL* FAIL").Cells[0]; again.Campaign.ID != first.Campaign.ID {
		t.Errorf("the skipped cell shows campaign %s, not %s", again.Campaign.ID, first.Campaign.ID)
	}
	r.run(1, "--status").is("OK* OK* FAIL* FAIL*")
	one.wantLegs(legsACell)

	cell := []string{"--only", "sound", "--host", "one"}
	r.keys["min_speedup"] = 2.5
	r.run(1, cell...).is("FAIL*")
	r.keys["min_speedup"] = 1.5
	r.run(0, cell...).is("OK*")
	testkit.Write(t, r.engine, "# a new build\n"+ladderEngine)
	r.run(0, cell...).is("OK")
	one.keys["max_tokens"] = 5
	latest := r.run(0, cell...).is("OK").Cells[0]
	capbench(t, "record", "supersede", latest.Campaign.ID, "--why", "the fan was off", "--record", r.record).exits(t, 0)
	r.run(0, cell...).is("OK")
	one.wantLegs(4 * legsACell)
	r.verify()
}

func TestLadderRunsDevicesAtOnceAndEachDeviceInTurn(t *testing.T) {
	t.Parallel()
	r := newLadderRig(t, "first", "second")
	box := r.host("box", keys{"devices": []string{"cuda:6", "cuda:7"}})
	box.holdFrom(1)
	running := r.start()
	box.awaitHeld(2)
	box.release()
	cells := running.ends(0).is("OK OK OK OK").Cells
	for i, device := range []string{"cuda:6", "cuda:7"} {
		first, second := r.entry(cells[i]), r.entry(cells[i+2])
		if first.Campaign.Device.Name != device || second.Campaign.Device.Name != device {
			t.Errorf("the column of %s ran on %s and %s", device, first.Campaign.Device.Name, second.Campaign.Device.Name)
		}
		if last := first.Legs[len(first.Legs)-1]; !second.Campaign.Started.After(last.Started) {
			t.Errorf("two campaigns overlapped on %s", device)
		}
	}
}

func TestLadderResumesACellThatWasInterrupted(t *testing.T) {
	t.Parallel()
	r := newLadderRig(t, "first", "second")
	box := r.host("box", nil)
	box.holdFrom(legsACell) // the second leg of the last triple
	running := r.start()
	box.awaitHeld(1)
	running.signal(syscall.SIGINT)
	stopped := running.ends(4).is("INCOMPLETE INCOMPLETE").Cells[0]
	box.awaitNoEngine()
	box.wantLegs(legsACell)

	box.release()
	if resumed := r.run(0, "--only", "first").is("OK").Cells[0]; resumed.Campaign.ID != r.entry(stopped).ID {
		t.Errorf("campaign %s was left, and %s begun", stopped.Campaign.ID, resumed.Campaign.ID)
	}
	box.wantLegs(legsACell + 2)
	r.verify()
}

func TestLadderNamesWhatIsWrongWithAHost(t *testing.T) {
	t.Parallel()
	r := newLadderRig(t, "model")
	r.host("no folder", keys{"dir": filepath.Join(t.TempDir(), "absent")})
	r.host("bad setup", keys{"setup": "echo no module for $HF_TOKEN; false\necho went on"}).variable["HF_TOKEN"] = "hunter2hunter2"
	r.host("bad scratch", keys{"scratch": r.engine})
	r.host("no capbench", keys{"capbench": filepath.Join(t.TempDir(), "capbench")})
	r.host("no engine", keys{"arms": []keys{{"name": "graph", "command": []string{"./absent-engine"}}}})
	r.host("no slurm", keys{"slurm": nil, "capbench": self(t)}).variable["PATH"] = t.TempDir()
	cells := r.run(1).is("INCOMPLETE INCOMPLETE INCOMPLETE INCOMPLETE FAIL INCOMPLETE").Cells
	for i, words := range []string{"change the host's dir", "no module for <secret>\nthe setup", "host's scratch", "capbench", "absent-engine", "no sbatch"} {
		testkit.WantText(t, cells[i].Detail, words)
		if strings.Contains(cells[i].Detail, "campaign.yaml") {
			t.Errorf("%q names a file that the user never wrote", cells[i].Detail)
		}
	}
}
