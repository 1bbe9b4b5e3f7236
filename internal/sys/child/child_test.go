package child_test

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/internal/testkit"
)

// start runs a script, and returns the ids that it prints on its first line.
func start(t *testing.T, script string) (*child.Process, []string) {
	t.Helper()
	if _, err := exec.LookPath("setsid"); strings.Contains(script, "setsid") && (err != nil || runtime.GOOS != "linux") {
		t.Skip("only Linux can follow a process out of its group")
	}
	reader, writer, err := os.Pipe()
	testkit.Must(t, err)
	defer reader.Close()
	cmd := exec.Command("sh", "-c", script)
	cmd.Stdout = writer
	process, err := child.Start(cmd)
	testkit.Must(t, errors.Join(err, writer.Close()))
	line, err := bufio.NewReader(reader).ReadString('\n')
	testkit.Must(t, err)
	return process, strings.Fields(line)
}

func wantEnded(t *testing.T, pids []string) {
	t.Helper()
	for _, pid := range pids {
		for deadline := time.Now().Add(5 * time.Second); testkit.IsRunning(pid); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("process %s was left behind", pid)
			}
		}
	}
}

func TestWhatAProcessLeavesBehindIsKilled(t *testing.T) {
	for name, script := range map[string]string{
		"in its group":            "sleep 30 & echo $!",
		"in a session of its own": "setsid sh -c 'echo $$; touch \"$0\"; exec sleep 30' \"$READY\" & until [ -e \"$READY\" ]; do sleep 0.01; done",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("READY", t.TempDir()+"/ready")
			process, pids := start(t, script)
			testkit.Must(t, process.Wait())
			wantEnded(t, pids)
		})
	}
}

func TestStopEndsThoseThatResist(t *testing.T) {
	for name, script := range map[string]string{
		"ignoring SIGTERM":                   "trap '' TERM; sleep 30 & echo $$ $!; wait",
		"without its group or its variables": "setsid env -i sh -c 'echo $$; exec sleep 30' & wait",
		"stopped":                            "echo $$; kill -STOP $$",
	} {
		t.Run(name, func(t *testing.T) {
			process, pids := start(t, script)
			if !testkit.IsRunning(pids[0]) {
				t.Fatal("it ended by itself")
			}
			process.StopWithin(50 * time.Millisecond)
			wantEnded(t, pids)
		})
	}
}

func TestStopLetsAProcessShutDown(t *testing.T) {
	process, _ := start(t, "trap 'exit 0' TERM; echo ready; while :; do sleep 0.01; done")
	process.StopWithin(time.Minute)
	testkit.Must(t, process.Wait())
}

func TestRunReturnsWhyItWasStopped(t *testing.T) {
	why := errors.New("out of time")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 10*time.Millisecond, why)
	defer cancel()
	if err := child.Run(ctx, exec.Command("sleep", "30")); !errors.Is(err, why) {
		t.Errorf("got %v", err)
	}
}
