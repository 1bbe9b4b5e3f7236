package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

// A guideStep is a command of the walk-through, with the lines that are shown under it.
type guideStep struct {
	command string
	shown   []string
}

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	statedExit   = regexp.MustCompile(`# exit code (\d)$`)
	// varying matches what differs from run to run: a figure, an id, a hash, or whatever an ellipsis stands for.
	varying = regexp.MustCompile(`…|\b[a-f]*\d[\da-f]*\b`)
)

func guideSteps(t *testing.T) (steps []guideStep) {
	t.Helper()
	for _, block := range consoleBlock.FindAllStringSubmatch(string(testkit.Read(t, "../../docs/guide.md")), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				steps = append(steps, guideStep{command: command})
			} else if line != "" {
				steps[len(steps)-1].shown = append(steps[len(steps)-1].shown, line)
			}
		}
	}
	return steps
}

func TestTheWalkThroughRunsAsItIsWritten(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a dozen campaigns")
	}
	if _, err := exec.LookPath("python3"); err != nil {
		testkit.Missing(t, "there is no python3")
	}
	t.Parallel()
	dir, home := t.TempDir(), t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS("../../examples/toy")))
	testkit.Must(t, os.Symlink(self(t), filepath.Join(home, "capbench")))
	variables := append(os.Environ(),
		"PATH="+home+":"+os.Getenv("PATH"), "XDG_CACHE_HOME="+t.TempDir(), "CAPBENCH_LOCK_DIR="+home,
		"GIT_CONFIG_GLOBAL="+testkit.Write(t, filepath.Join(home, "git"), "[user]\nname = A\nemail = a@example.com\n"),
		"TMPDIR="+t.TempDir(), // a comparison that fails leaves its record there
		"CAPBENCH_TRIPLES=2",  // nothing here rests on a verdict on speed
	)
	steps := guideSteps(t)
	if len(steps) < 10 {
		t.Fatalf("only %d commands were found", len(steps))
	}
	for _, step := range steps {
		command := exec.CommandContext(t.Context(), "sh", "-c", step.command)
		command.Dir, command.Env = dir, variables
		said, _ := command.CombinedOutput() // the exit code is checked
		want := 0
		if stated := statedExit.FindStringSubmatch(step.command); stated != nil {
			want, _ = strconv.Atoi(stated[1])
		}
		if code := command.ProcessState.ExitCode(); code != want {
			t.Fatalf("%s gave exit code %d:\n%s", step.command, code, said)
		}
		for _, line := range step.shown {
			pattern := varying.Split(line, -1)
			for i := range pattern {
				pattern[i] = regexp.QuoteMeta(pattern[i])
			}
			if !regexp.MustCompile(strings.Join(pattern, ".*")).Match(said) {
				t.Errorf("%s does not print %q:\n%s", step.command, line, said)
			}
		}
	}
}

var (
	shownCommand = regexp.MustCompile("(?m)(?:^|`|\\$ |&& )capbench ((?:record )?[a-z]+)( [^`#|&\\n]*)")
	shownFlag    = regexp.MustCompile(` (--[a-z-]+)`)
)

func TestTheManualsCommandsHaveTheFlagsThatItGivesThem(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	testkit.Must(t, err)
	checked := 0
	for _, page := range append(pages, "../../README.md") {
		for _, shown := range shownCommand.FindAllStringSubmatch(string(testkit.Read(t, page)), -1) {
			for _, flag := range shownFlag.FindAllStringSubmatch(shown[2], -1) {
				checked++
				help := capbench(t, append(strings.Fields(shown[1]), "--help")...).stdout
				if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag[1] + `\s`).MatchString(help) {
					t.Errorf("%s gives %s to capbench %s, which has no such flag", page, flag[1], shown[1])
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d flags were found", checked)
	}
}
