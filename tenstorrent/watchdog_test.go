package tenstorrent

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/scratch"
	"github.com/capbench/capbench/internal/testkit"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// running counts a zombie as ended, since a container's first process may never reap it.
func running(pid int) bool {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil || exists("/proc/self") {
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	return exec.Command("kill", "-0", strconv.Itoa(pid)).Run() == nil
}

// wantEnded waits for the hung worker and its child to end, and returns its folder.
func (r rig) wantEnded(t *testing.T) (scratch string) {
	t.Helper()
	hung := r.note(t, "hanging")
	eventually(t, "the worker and its child are gone", func() bool { return !running(hung.PIDs[0]) && !running(hung.PIDs[1]) })
	return hung.Scratch
}

func TestTheWatchdogEndsAHungWorkerAndItsChildren(t *testing.T) {
	// A worker that hangs in load blocks our writes, one that hangs in step our read, and one in close our exit.
	for _, op := range []string{"load", "step", "close"} {
		t.Run(op, func(t *testing.T) {
			r := newRig(t, op+":hang")
			t.Setenv(patienceVariable, "3s")
			testkit.WantError(t, r.decode(t), problem.ExitIncomplete, "watchdog", patienceVariable)
			if scratch := r.wantEnded(t); exists(scratch) {
				t.Errorf("%s is left", scratch)
			}
			testkit.WantText(t, r.log(), "scripted open", "scripted "+op)
		})
	}
}

func TestTheWatchdogAllowsForQueuedSteps(t *testing.T) {
	s := newRig(t, "").session(t, 100).(*session)
	testkit.Must(t, s.Prefill([]int32{1}))
	for range 60 {
		testkit.Must(t, s.Step())
	}
	queued := s.worker.allowance()
	_, _, err := s.Tokens()
	if idle := s.worker.allowance(); err != nil || queued != 6*time.Minute || idle != 5*time.Minute {
		t.Errorf("it allows %s with 60 steps queued and %s with none, want 6m and 5m: %v", queued, idle, err)
	}
}

func TestABadWatchdogSettingIsBadInput(t *testing.T) {
	r := newRig(t, "")
	for _, text := range []string{"90", "-1s", "0", "soon"} {
		t.Setenv(patienceVariable, text)
		_, err := open(r.root, 0)
		testkit.WantError(t, err, problem.ExitBadInput, patienceVariable, text, "90s")
	}
}

func TestAKilledLegLeavesNothingBehind(t *testing.T) {
	if root := os.Getenv("RIG_OF_THE_LEG"); root != "" {
		t.Fatal(rig{root: root}.decode(t)) // it is killed before that returns
	}
	r := newRig(t, "step:hang")
	t.Setenv("RIG_OF_THE_LEG", r.root)
	t.Setenv("TMPDIR", t.TempDir())
	leg := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	testkit.Must(t, leg.Start()) // not through child, which would itself end the worker
	t.Cleanup(func() { _ = leg.Process.Kill() })
	eventually(t, "the worker hangs", func() bool { return exists(filepath.Join(r.notes, "hanging")) })

	folder := r.note(t, "hanging").Scratch
	startAnother := func() {
		another, err := scratch.New("ttnn")
		testkit.Must(t, err)
		testkit.Must(t, another.Remove())
	}
	startAnother()
	if !exists(folder) {
		t.Fatal("the folder of a living worker was removed")
	}
	testkit.Must(t, leg.Process.Kill())
	r.wantEnded(t)
	_ = leg.Wait() // it was killed
	startAnother()
	if exists(folder) {
		t.Errorf("the next worker left %s", folder)
	}
}
