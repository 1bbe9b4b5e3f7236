package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/internal/testkit"
)

// fickleEngine does what the file named after the number of its process holds, and then prints its result.
const fickleEngine = `#!/bin/sh
echo "$1" >> calls
number=$(wc -l < calls | tr -d ' ') speed=$2 text=hello
[ ! -e at$number ] || . ./at$number
echo "speed $speed said $text"
`

const fickleCampaign = `
repeat: 1
warmup: 0
command: [sh, engine, "{arm}"]
patterns: {tok_s: 'speed (\S+)', text: 'said (\w+)'}
arms: [{name: a, args: [1e6]}, {name: b, args: [2e6]}]
`

func calls(t *testing.T) string {
	t.Helper()
	return strings.Join(strings.Fields(string(testkit.Read(t, "calls"))), " ")
}

func TestResumeRunsAHalfDoneTripleAgainWhole(t *testing.T) {
	inFolder(t, map[string]string{"engine": fickleEngine, "c.yaml": fickleCampaign, "at3": "speed=9e6", "at4": "echo out of memory; exit 1"})
	t.Setenv("CAPBENCH_MAX_TOKENS", "5")
	first := capbench(t, "run", "c.yaml", "--triples", "3", "--prompt", "hi").exits(t, problem.ExitIncomplete)
	id := onlyCampaign(t, recorded.DefaultDir).ID
	testkit.WantText(t, first.stdout, "capbench run --resume "+id)
	t.Setenv("CAPBENCH_MAX_TOKENS", "")

	ran := decode[judged](t, capbench(t, "run", "--resume", id, "--timeout", "1h", "--json").exits(t, 0))
	if got := calls(t); got != "a b b a b a a b" {
		t.Errorf("the legs were %s", got)
	}
	if got := fmt.Sprintf("%.6f %d", *ran.Comparisons[0].Ratio, len(ran.Arms[1].Legs)); ran.ID != id || got != "2.000000 3" {
		t.Errorf("the ratio and the count of legs are %s: the first attempt's leg must not count", got)
	}
	testkit.WantText(t, strings.Join(ran.Warnings, "\n"), "a failed in an earlier attempt", "exit status 1", "triple2-arm1-a-attempt1.log")
	logs := filepath.Join(recorded.DefaultDir, "logs", id)
	testkit.WantText(t, string(testkit.Read(t, logs+"/triple2-arm1-a-attempt1.log")), "out of memory")
	testkit.WantText(t, string(testkit.Read(t, logs+"/triple2-arm2-b-attempt2.log")), "speed 2e6")
	capbench(t, "record", "verify").exits(t, 0)

	before := string(testkit.Read(t, recorded.DefaultDir+"/record.jsonl"))
	capbench(t, "run", "c.yaml", "--resume", "last").exits(t, 0)
	if before != string(testkit.Read(t, recorded.DefaultDir+"/record.jsonl")) {
		t.Error("resuming a finished campaign added to it")
	}
}

func TestTheTokensOfAnEarlierAttemptStillCount(t *testing.T) {
	inFolder(t, map[string]string{"engine": fickleEngine, "c.yaml": fickleCampaign, "at3": "text=gibberish", "at4": "exit 1"})
	capbench(t, "run", "c.yaml").exits(t, problem.ExitIncomplete)
	testkit.WantText(t, capbench(t, "run", "--resume", "last").exits(t, problem.ExitFailed).stdout, "nondeterministic", "gibberish")
}

func TestResumeRefusesAChangedRecipe(t *testing.T) {
	for want, c := range map[string]struct {
		file, text string
		flags      []string
	}{
		"arms[0].env.X was absent":          {"c.yaml", fickleCampaign + "env: {X: 1}", nil},
		"arms[0].script_sha256":             {"engine", fickleEngine + "# mended", nil},
		"max_tokens was 64 and is now 8":    {"other", "", []string{"--max-tokens", "8"}},
		"triples was 6 and is now 7":        {"other", "", []string{"--triples", "7"}},
		"the file has other cases":          {"c.yaml", fickleCampaign + "cases: [{model: m}]", nil},
		`there is no campaign "no-such-id"`: {"other", "", []string{"--resume", "no-such-id"}},
	} {
		t.Run(want, func(t *testing.T) {
			inFolder(t, map[string]string{"engine": fickleEngine, "c.yaml": fickleCampaign, "at2": "exit 1"})
			capbench(t, "run", "c.yaml").exits(t, problem.ExitIncomplete)
			testkit.Write(t, c.file, c.text)
			o := capbench(t, append([]string{"run", "--resume", "last"}, c.flags...)...).exits(t, problem.ExitBadInput)
			testkit.WantText(t, o.stderr, want)
			if calls(t) != "a b" {
				t.Errorf("the legs were %s", calls(t))
			}
		})
	}
}

// stuck forks a worker into a session of its own, as servers do, and waits.
const stuck = `command -v setsid > /dev/null && apart=setsid; $apart sleep 100 & echo $$ $! > pids.new; mv pids.new pids; wait`

func TestACampaignSurvivesBeingStoppedOrKilled(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			inFolder(t, map[string]string{
				"engine": fickleEngine, "at4": stuck,
				"c.yaml": fickleCampaign + "triples: 1\ncases: [{model: one}, {model: two}, {model: three}]\nafter_leg: [sh, -c, 'echo $CAPBENCH_LEG_SPOILED > after']",
			})
			process := capbenchProcess(t, "run", "c.yaml")
			process.Env = append(os.Environ(), "TMPDIR="+t.TempDir()) // a killed capbench leaves its scratch files
			testkit.Must(t, process.Start())
			for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
				if _, err := os.Stat("pids"); err == nil {
					break
				}
			}
			testkit.WantText(t, capbench(t, "run", "--resume", "last").exits(t, problem.ExitBadInput).stderr, "still running")
			testkit.Must(t, process.Process.Signal(signal))
			_ = process.Wait()
			wantEnded(t, "pids", 10*time.Second)
			if signal == syscall.SIGINT {
				testkit.WantText(t, string(testkit.Read(t, "after")), "true")
			}

			ran := decode[[]judged](t, capbench(t, "run", "--resume", "last", "--json").exits(t, 0))
			testkit.WantText(t, strings.Join(ran[1].Warnings, "\n"), map[bool]string{true: "was interrupted", false: "in the middle of triple 1"}[signal == syscall.SIGINT])
			listed := decode[[]judged](t, capbench(t, "record", "list", "--json"))
			if len(ran) != 3 || len(listed) != 3 || calls(t) != "a b a b a b a b" {
				t.Errorf("%d cases ran as %d campaigns, with the legs %s", len(ran), len(listed), calls(t))
			}
			capbench(t, "record", "verify").exits(t, 0)
		})
	}
}

func TestCommandsRunAroundEachLeg(t *testing.T) {
	const hooks = `triples: 1
before_leg: [sh, -c, 'echo "before-$0-$CAPBENCH_LEG_NUMBER" | tee -a calls; [ ! -e no-before ]', "{arm}"]
after_leg: [sh, -c, 'echo "after-$CAPBENCH_LEG_ARM-$CAPBENCH_LEG_SPOILED" >> calls; [ ! -e no-after ]']`
	for file, c := range map[string]struct {
		code        int
		calls, said string
	}{
		"sound":     {0, "before-a-1 a after-a-false before-b-2 b after-b-false", ""},
		"at2":       {4, "before-a-1 a after-a-true", "exit status 1"},
		"no-before": {4, "before-a-1 after-a-true", "before_leg failed"},
		"no-after":  {4, "before-a-1 a after-a-false", "after_leg failed"},
	} {
		t.Run(file, func(t *testing.T) {
			inFolder(t, map[string]string{"engine": fickleEngine, "c.yaml": fickleCampaign + hooks, file: "exit 1"})
			testkit.WantText(t, capbench(t, "run", "c.yaml").exits(t, c.code).stderr, c.said)
			if calls(t) != c.calls {
				t.Errorf("got %s", calls(t))
			}
			log := onlyCampaign(t, recorded.DefaultDir).Legs[0].Log
			testkit.WantText(t, string(testkit.Read(t, filepath.Join(recorded.DefaultDir, log))), "before-a-1")
		})
	}
}
