package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// quickEngine reads its first argument and adds to its second. It fails at its third leg while there is a file named stop.
const quickEngine = `#!/bin/sh
cat "$1" >>"$2"
[ -e stop ] && [ "$(wc -l <"$2")" -ge 3 ] && exit 1
echo '{"repeat": 0, "prompt": 0, "tokens": [1, 2], "decode_s": 1e-6}' >"$CAPBENCH_RESULTS"
`

const quickKeys = "max_tokens: 2, repeat: 1, warmup: 0, "

func writeProgram(t *testing.T, path, text string) {
	testkit.Must(t, os.Chmod(testkit.Write(t, path, text), 0o755))
}

func TestTheRecordHasAnArmsCommitAndResumingHoldsItToItsFiles(t *testing.T) {
	repo := testkit.NewRepo(t)
	commit := repo.Commit(t, "first", "engine.sh", quickEngine)
	t.Chdir(filepath.Dir(string(repo)))
	for name, text := range map[string]string{"settings": "1\n", "legs.log": "", "stop": "", "m.gguf": "weights"} {
		testkit.Write(t, name, text)
	}
	testkit.Write(t, "c.yaml", "{"+quickKeys+"triples: 3, model: m.gguf, command: [env, sh, my engine/engine.sh, settings, legs.log], arms: [a]}")
	capbench(t, "run", "c.yaml").exits(t, 4)
	entries, _, err := records.List("benchmark-record")
	testkit.Must(t, err)
	if c := entries[0].Campaign; c.Git != nil || c.Arms[0].Git == nil || c.Arms[0].Git.Commit != commit || c.Arms[0].ScriptDigest == "" || c.Model.Digest == "" {
		t.Errorf("the record has %+v and %+v", c.Arms[0], c.Model)
	}

	testkit.Must(t, os.Remove("stop"))
	for name, change := range map[string]string{"settings": "settings, which arm", "m.gguf": "model.sha256"} {
		was := string(testkit.Read(t, name))
		testkit.Write(t, name, "other\n")
		testkit.WantText(t, capbench(t, "run", "--resume", "last").exits(t, 2).stderr, change)
		testkit.Write(t, name, was)
	}
	repo.Commit(t, "a commit that leaves the engine as it was")
	capbench(t, "run", "--resume", "last").exits(t, 0) // though legs.log has grown
}

func TestALadderRunsACellAgainWhenResumingWouldRefuseIt(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"old", "new"} {
		writeProgram(t, dir+"/engine", quickEngine)
		testkit.Write(t, dir+"/settings", "1\n")
	}
	testkit.Write(t, "l.yaml", "{"+quickKeys+"triples: 1, models: [m], hosts: [{name: here, scratch: scratch, capbench: '"+self(t)+"'}],"+
		"command: [./engine, settings, legs.log], arms: [{name: a, dir: old}, {name: b, dir: new}]}")
	for i, step := range []struct {
		change func()
		runs   int
	}{
		{func() {}, 1}, {func() {}, 1},
		{func() { writeProgram(t, "new/engine", quickEngine+"# rebuilt\n") }, 2},
		{func() { testkit.Write(t, "old/settings", "2\n") }, 3},
	} {
		step.change()
		capbench(t, "ladder", "l.yaml").exits(t, 0)
		if got := strings.Count(string(testkit.Read(t, "new/legs.log")), "\n"); got != step.runs {
			t.Fatalf("after step %d the cell has run %d times, want %d", i, got, step.runs)
		}
	}
}

func TestABuiltInArmIsDescribedAsItsLegsSeeTheDevice(t *testing.T) {
	file := writeCampaign(t, "c.yaml", "{device: cpu, model: 'seeded:tiny', arms: [{name: captured, env: {GOMAXPROCS: 97}}]}")
	testkit.WantText(t, capbench(t, "run", file, "--dry-run", "--json").exits(t, 0).stdout, "97 threads")
	testkit.WantText(t, capbench(t, "run", "--device", "cuda:0,1", "--dry-run").exits(t, 2).stderr, "runs on one device")
}

func TestARebuildInTheMiddleOfACampaignIsWarnedOf(t *testing.T) {
	t.Chdir(t.TempDir())
	for afterLeg, warned := range map[string]bool{"touch engine": false, "echo >>engine": true} {
		writeProgram(t, "engine", quickEngine)
		testkit.Write(t, "c.yaml", "{"+quickKeys+"triples: 2, command: [./engine, c.yaml, /dev/null], after_leg: [sh, -c, '"+afterLeg+"'], arms: [a]}")
		if said := capbench(t, "run", "c.yaml").exits(t, 0).stdout; strings.Contains(said, "engine had changed by leg 2") != warned {
			t.Errorf("after %q it says:\n%s", afterLeg, said)
		}
	}
}
