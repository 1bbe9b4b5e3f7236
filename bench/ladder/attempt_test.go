package ladder

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestOnlyCapbenchsOwnFailureMakesARefusal(t *testing.T) {
	progress := strings.Repeat("capbench-step> leg 1/9\n", 100)
	for _, c := range []struct {
		code         int
		failure      *relay.Failure
		said, detail string
		want         records.CellStatus
	}{
		{3, &relay.Failure{Message: "experts are not implemented", ExitCode: 3}, progress, "experts are not implemented", records.CellUnsupported},
		{3, nil, "capbench: experts\r\n" + progress, "capbench run ended with exit code 3: capbench: experts", records.CellIncomplete},
		{2, &relay.Failure{Message: "no such model", ExitCode: 2}, "", "no such model", records.CellFail},
		{2, nil, "panic: experts\n", "capbench run ended with exit code 2: panic: experts", records.CellIncomplete},
		{4, &relay.Failure{Message: "it hung:\n  loading experts", ExitCode: 4}, "", "it hung:\nloading experts", records.CellIncomplete},
		{4, &relay.Failure{Message: "spoiled", ExitCode: 4, LastWords: "no experts"}, "", "no experts", records.CellUnsupported},
		{0, nil, progress, "the record has no verdict for it", records.CellIncomplete},
	} {
		var said lastLines
		for letter := range strings.SplitSeq(c.said, "") { // a pipe may split it anywhere
			_, _ = io.WriteString(&said, letter)
		}
		if got := judge(&Cell{Host: &Host{}, Unsupported: "experts"}, exited(c.code, c.failure, &said)); got.Status != c.want || got.Detail != c.detail {
			t.Errorf("exit code %d after %.40q gave %s: %q", c.code, c.said, got.Status, got.Detail)
		}
	}
}

func TestAFloodKeepsItsEndInBoundedMemory(t *testing.T) {
	var said lastLines
	_, _ = io.WriteString(&said, strings.Repeat(strings.Repeat("x", 5*maxLineBytes)+"\n", 100)+"the end")
	if got := said.String(); !strings.HasSuffix(got, "\nthe end") || len(got) > keptLines*maxLineBytes {
		t.Errorf("it kept %d bytes: %.40q", len(got), got)
	}
}

func TestTheStampFollowsInputsAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", filepath.Join(dir, "bin"))
	write := func(name, text string) {
		testkit.Must(t, os.Chmod(testkit.Write(t, filepath.Join(dir, name), text), 0o755))
	}
	inputs := []Input{{Path: "engine", Program: true}, {Path: "bench.py", Dir: dir}, {Path: dir}, {Path: filepath.Join(dir, "model"), Folder: true}}
	for _, step := range []struct {
		name, text string
		changes    bool
	}{
		{"bin/engine", "1", true}, {"bin/engine", "1", false}, {"bin/engine", "2", true}, {"bench.py", "", true},
		{"model/config.json", "{}", true}, {"model/config.json", "[]", true}, {"notes.txt", "", false},
	} {
		before := stampOf(t.Context(), inputs)
		write(step.name, step.text)
		if (stampOf(t.Context(), inputs) != before) != step.changes {
			t.Errorf("writing %q to %s: want a change to be %t", step.text, step.name, step.changes)
		}
	}
}

func TestSbatchGetsTheUsersRequest(t *testing.T) {
	for time, want := range map[string]string{"90s": "2", "2h": "120", "30": "30", "1-12:00": "1-12:00"} {
		got := strings.Join((&Slurm{Partition: "a,b", GRES: "gpu:h100:1", Time: time, Options: []string{"-A", "lab"}}).flags(), " ")
		if got != "--partition=a,b --gres=gpu:h100:1 --time="+want+" -A lab" {
			t.Errorf("%s gave %s", time, got)
		}
	}
}

func TestAJobAsksForCPUsUnlessItsOptionsDo(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	testkit.Must(t, os.Chmod(testkit.Write(t, filepath.Join(dir, "sinfo"), "#!/bin/sh\necho 64\n[ \"$4\" != --partition=small ] || echo 2\n"), 0o755))
	for want, requests := range map[string][]Slurm{
		"--cpus-per-task=4": {{}, {Options: []string{"--constraint=h100"}}}, "--cpus-per-task=2": {{Partition: "small"}},
		"": {{CPUs: "16"}, {Options: []string{"--cpus-per-gpu=2"}}, {Options: []string{"-c", "1"}}, {Options: []string{"--exclusive"}}},
	} {
		for _, request := range requests {
			if got := strings.Join(request.defaultCPUs(), " "); got != want {
				t.Errorf("%+v gave %q", request, got)
			}
		}
	}
}

func TestAJobsScriptPassesSIGTERMOnAndWaits(t *testing.T) {
	j := &job{agent: &agent{dir: t.TempDir()}}
	script, err := j.script([]string{"sh", "-c", `trap 'sleep 0.2; exit 4' TERM; echo ready >&2; for i in $(seq 100); do sleep 0.1; done`})
	testkit.Must(t, err)
	batch := exec.Command("/bin/sh", "-c", script)
	said, err := batch.StderrPipe()
	testkit.Must(t, cmp.Or(err, batch.Start()))
	_, err = said.Read(make([]byte, 16))
	testkit.Must(t, cmp.Or(err, batch.Process.Signal(syscall.SIGTERM))) // the script alone, as under proctrack/cgroup
	_ = batch.Wait()
	if code, ended := j.poll(); code != 4 || !ended {
		t.Errorf("the campaign's exit code is %d, %t", code, ended)
	}
}
