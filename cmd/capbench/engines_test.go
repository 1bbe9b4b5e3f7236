package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// judged is the JSON of run and compare.
type judged struct {
	ID string `json:"id"`
	records.Verdict
}

// inFolder moves the test to a new folder with the given files. Those that start with #! can be run.
func inFolder(t testing.TB, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		testkit.Write(t, name, strings.ReplaceAll(text, "SELF", fmt.Sprintf("%q", self(t))))
		if strings.HasPrefix(text, "#!") {
			testkit.Must(t, os.Chmod(name, 0o700))
		}
	}
}

// wantEnded checks that every process whose id is in the file is gone, or goes within patience.
func wantEnded(t *testing.T, path string, patience time.Duration) {
	t.Helper()
	pids, deadline := strings.Fields(string(testkit.Read(t, path))), time.Now().Add(patience)
	if len(pids) == 0 {
		t.Fatalf("%s names no process", path)
	}
	for _, pid := range pids {
		for testkit.IsRunning(pid) && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
		if testkit.IsRunning(pid) {
			t.Errorf("process %s was left behind", pid)
			_ = exec.Command("kill", "-KILL", pid).Run()
		}
	}
}

func TestACommandThatTakesOnePromptGetsAProcessForEach(t *testing.T) {
	inFolder(t, map[string]string{
		"work/engine": "#!/bin/sh\nprintf '%s|' \"$@\" \"$Mode\" >> calls; echo >> calls\necho 'said: hello'; echo \"speed $Speed\" >&2\n",
		"c.yaml": `
model: my model
prompts: ["it's $HOME {model}", "two"]
max_tokens: 9
repeat: 2
triples: 1
dir: work
command: [./engine, "{model}", "{prompt}", "-n{max_tokens}", "{{repeat}}"]
patterns: {tok_s: 'speed (\S+)', text: 'said: (.*)'}
version_command: [echo, "build of {model}"]
arms:
  - {name: a, env: {Mode: off, Speed: 2e5}}
  - {name: b, env: {Mode: "{arm}", Speed: 3e5}, args: [--graphs]}
`})
	ran := decode[judged](t, capbench(t, "run", "c.yaml", "--json").exits(t, 0))
	calls := func(end string) string {
		return strings.Repeat("my model|it's $HOME {model}|-n9|{repeat}|"+end+"|\nmy model|two|-n9|{repeat}|"+end+"|\n", 2)
	}
	if got := string(testkit.Read(t, "work/calls")); got != calls("off")+calls("--graphs|b") {
		t.Errorf("the engine was called with\n%s", got)
	}
	if c := ran.Comparisons[0]; fmt.Sprintf("%.0f %.3f", *ran.Arms[0].TokensPerSecond, *c.Ratio) != "200000 1.500" || ran.Arms[0].Timing != "" {
		t.Errorf("got %+v", ran)
	}
	testkit.WantText(t, capbench(t, "record", "show").stdout, "identical (all 4 generations, compared as text)", "build of my model", "replay unverified")
}

func TestALegIsSpoiledWhateverItsSpeed(t *testing.T) {
	const sound = "echo 'ids 1 2 3 speed 9e5'"
	for want, script := range map[string]string{
		"patterns.tok_s (speed (\\S+)) matches nothing":   "echo 'ids 1 2 3, and the last words'",
		"patterns.tokens (ids ([\\d ]+)) matches nothing": "echo 'speed 9e5'",
		"fatal error: OOPS at 0x10":                       sound + "; echo 'OOPS at 0x10' >&2",
		"exit status 3":                                   sound + "; exit 3",
		"signal: segmentation fault":                      sound + "; ulimit -c 0; kill -SEGV $$",
		"2 tokens of 3, and no finish_reason":             "echo 'ids 1 2 speed 9e5'",
		"claims 2e+03 s of work":                          "echo 'ids 1 2 3 speed 0.001'",
		`"nan", which is not a positive number`:           "echo 'ids 1 2 3 speed nan'",
		"matches 2 lines":                                 sound + ";" + sound,
	} {
		t.Run(want, func(t *testing.T) {
			inFolder(t, map[string]string{"engine": "#!/bin/sh\necho starting up\n" + script, "c.yaml": `
max_tokens: 3
arms: [{name: mine, command: [./engine], patterns: {tok_s: 'speed (\S+)', tokens: 'ids ([\d ]+)', fatal: OOPS}}]`})
			o := capbench(t, "run", "c.yaml").exits(t, problem.ExitIncomplete)
			testkit.WantText(t, o.stderr, "leg 1 (triple 1: mine)", want, "triple1-arm1-mine-attempt1.log", "starting up")
		})
	}
}

func TestArmsThatTurnOutTheSameAreCalledAnAARun(t *testing.T) {
	t.Setenv("Graphs", "1")
	for arm, same := range map[string]bool{"env: {Graphs: 1}": true, "unset: [Other]": true, "env: {Graphs: ''}": false, "unset: [Graphs]": false} {
		file := writeCampaign(t, "c.yaml", "triples: 1\ncommand: ENGINE\narms: [a, {name: b, "+arm+"}]")
		if o := capbench(t, "run", file, "--record", t.TempDir()).exits(t, 0); strings.Contains(o.stdout, "b against a is an A/A run") != same {
			t.Errorf("with %s:\n%s", arm, o.stdout)
		}
	}
}

func TestSecretsReachNeitherTheRecordNorTheReports(t *testing.T) {
	secrets := []string{"inherited-s3cret", "own-s3cret-value", "argument-s3cret", "hook-s3cret", "Zq9"}
	t.Setenv("HF_TOKEN", secrets[0])
	inFolder(t, map[string]string{
		"engine": "#!/bin/sh\necho \"$HF_TOKEN $MY_API_KEY $2 speed 9e5\"\n[ ! -e ran ] || exit 1\n[ $# = 0 ] || touch ran",
		"c.yaml": `
command: [./engine, --api-key, argument-s3cret, --password=Zq9]
version_command: [./engine]
env: {MY_API_KEY: own-s3cret-value}
patterns: {tok_s: 'speed (\S+)', text: stdout}
before_leg: [echo, --token, hook-s3cret]
arms: [mine]
`})
	o := capbench(t, "run", "c.yaml").exits(t, problem.ExitIncomplete)
	everything := o.stdout + o.stderr + capbench(t, "run", "c.yaml", "--dry-run").exits(t, 0).stdout
	for _, format := range []string{"md", "json", "csv"} {
		everything += capbench(t, "report", "--format", format).stdout
	}
	testkit.Must(t, filepath.WalkDir(recorded.DefaultDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			everything += string(testkit.Read(t, path))
		}
		return err
	}))
	testkit.WantText(t, everything, `"MY_API_KEY":"<secret>"`, "<secret> <secret> <secret> speed")
	for _, secret := range secrets {
		if strings.Contains(everything, secret) {
			t.Errorf("%s got out", secret)
		}
	}
}

func TestAMistakeInAnOutsideArmIsBadInput(t *testing.T) {
	for want, file := range map[string]string{
		"did you mean llama.cpp?":       "preset: lama.cpp",
		"has no arm \"graphs\"":         "{preset: vllm, model: m, arms: [graphs]}",
		"needs a model":                 "{preset: vllm, program: sh}",
		"as the file's program":         "{preset: vllm, model: m, program: no-such-program}",
		"there is no file nets.py":      "{preset: torch, model: 'nets.py:build', program: sh}",
		"already up":                    "{preset: vllm, model: m, server: {url: 'http://127.0.0.1:1'}}",
		"program replaces a preset's":   "arms: [{name: a, program: sh}]",
		"no arms":                       "command: [sh]",
		"did you mean {max_tokens}?":    "arms: [{name: a, command: [sh, '{max_token}']}]",
		"put {port} in it":              "arms: [{name: a, command: [sh], server: openai}]",
		`server.api is "grpc"`:          "arms: [{name: a, command: [sh, '{port}'], server: grpc}]",
		"either a command":              "arms: [{name: a, server: openai}]",
		"is not set":                    "arms: [{name: a, server: {url: 'http://127.0.0.1:1', key_variable: NO_SUCH_KEY}}]",
		"credentials":                   "arms: [{name: a, server: {url: 'http://me:pw@127.0.0.1:1'}}]",
		"has no group":                  "arms: [{name: a, command: [sh], patterns: {tok_s: speed}}]",
		"patterns.fatal":                "arms: [{name: a, command: [sh], patterns: {fatal: '('}}]",
		"has no timing":                 "arms: [{name: a, command: [sh], patterns: {text: stdout}}]",
		"put {prompt} in it":            "{prompts: [a, b], arms: [{name: a, command: [sh], patterns: {tok_s: '(.*)'}}]}",
		"one request at a time":         "{concurrency: 4, arms: [{name: a, command: [sh], patterns: {tok_s: '(.*)'}}]}",
		"version_command failed":        "arms: [{name: a, command: [sh], version_command: ['false']}]",
		`before_leg: program "no-such"`: "{before_leg: [no-such], arms: [{name: a, command: [sh]}]}",
		"are for your own engine":       "patterns: {fatal: OOPS}",
		"in both env and unset":         "{env: {A: 1}, unset: [A]}",
	} {
		t.Run(want, func(t *testing.T) {
			inFolder(t, map[string]string{"c.yaml": file})
			testkit.WantText(t, capbench(t, "run", "c.yaml").exits(t, problem.ExitBadInput).stderr, "c.yaml", want)
			if _, err := os.Stat(recorded.DefaultDir); err == nil {
				t.Error("a record was written")
			}
		})
	}
}

// BenchmarkAGigabyteOfOutput reports capbench's peak memory while the vllm.cpp preset's patterns read a gigabyte.
func BenchmarkAGigabyteOfOutput(b *testing.B) {
	for name, flood := range map[string]string{"lines": "yes 'Device | op 1234 took 56 us on core (7, 8), with 9 tiles'", "one-line": "tr '\\0' x < /dev/zero"} {
		b.Run(name, func(b *testing.B) {
			inFolder(b, map[string]string{
				"engine": "#!/bin/sh\n" + flood + " | head -c 1000000000 >&2\necho hello\n" +
					"printf '\\nvllm-cli: run=1/1 finish_reason=length completion_tokens=64 tok_s=9000\\n' >&2",
				"c.yaml": "{preset: vllm.cpp, program: ./engine, model: m, arms: [default], repeat: 1, warmup: 0, triples: 1}",
			})
			b.SetBytes(1e9)
			for b.Loop() {
				process := capbenchProcess(b, "run", "c.yaml")
				if said, err := process.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, said)
				}
				peak := float64(process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				if runtime.GOOS == "linux" {
					peak *= 1024
				}
				b.ReportMetric(peak/1e6, "peak-MB")
				testkit.Must(b, os.RemoveAll(recorded.DefaultDir))
			}
		})
	}
}
