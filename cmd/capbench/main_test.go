package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

// TestMain lets the test binary stand in for capbench, which starts itself for each leg of a built-in arm, and for
// a user's engine.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == scriptedEngine {
		os.Exit(runScriptedEngine())
	}
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
	}
	locks, err := os.MkdirTemp("", "capbench-test-locks-")
	if err == nil {
		err = os.Setenv("CAPBENCH_LOCK_DIR", locks) // a real campaign on this machine must not hold up the tests
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if hasCUDA() { // the scripted engines must get the same legs on any machine
		_ = os.Setenv("CAPBENCH_WITNESS", "false")
	}
	// The race detector otherwise sleeps for a second as each leg exits.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	code := m.Run()
	_ = os.RemoveAll(locks)
	os.Exit(code)
}

// output is what one invocation did.
type output struct {
	code           int
	stdout, stderr string
}

// capbench runs the command line in this process.
func capbench(t testing.TB, args ...string) output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := (&app{args: args, stdout: &stdout, stderr: &stderr}).execute(t.Context())
	return output{code, stdout.String(), stderr.String()}
}

// capbenchProcess returns the command line as a process of its own, for tests that signal it.
func capbenchProcess(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), self(t), args...)
}

func self(t testing.TB) string {
	t.Helper()
	path, err := os.Executable()
	testkit.Must(t, err)
	return path
}

// exits ends the test unless the invocation gave the exit code.
func (o output) exits(t testing.TB, code int) output {
	t.Helper()
	if o.code != code {
		t.Fatalf("exit code %d, want %d\nstdout:\n%s\nstderr:\n%s", o.code, code, o.stdout, o.stderr)
	}
	return o
}

func decode[T any](t testing.TB, o output) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, o.stdout)
	}
	return value
}

// writeCampaign writes a campaign file. ENGINE in it stands for the scripted engine's command.
func writeCampaign(t testing.TB, name, text string) string {
	t.Helper()
	command, err := json.Marshal([]string{self(t), scriptedEngine})
	testkit.Must(t, err)
	return testkit.Write(t, filepath.Join(t.TempDir(), name), strings.ReplaceAll(text, "ENGINE", string(command)))
}
