package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// ladderEngine stands before the scripted engine. Each leg adds its pid to $SPOT/legs, and from the leg numbered in
// $SPOT/hold waits until that file is gone. A model whose name has "alien" is refused until $SPOT/learned exists.
const ladderEngine = `echo $$ >>"$SPOT/legs"
if grep -q '"model": *"[^"]*alien' "$CAPBENCH_REQUEST" && [ ! -e "$SPOT/learned" ]; then
	echo "unknown model architecture: alien"; exit 1
fi
while from=$(cat "$SPOT/hold" 2>/dev/null) && [ "$(wc -l <"$SPOT/legs")" -ge "$from" ]; do echo $$ >>"$SPOT/held"; sleep 0.05; done
exec "$@"
`

// legsACell is three triples of two arms.
const legsACell = 6

type keys = map[string]any

// A ladderRig is a ladder file whose arms are the scripted engine, and a record for it.
type ladderRig struct {
	t                    *testing.T
	file, record, engine string
	keys                 keys
}

func newLadderRig(t *testing.T, models ...any) *ladderRig {
	t.Helper()
	dir := t.TempDir()
	r := &ladderRig{t: t, file: filepath.Join(dir, "release.json"), record: filepath.Join(dir, "record")}
	r.engine = testkit.Write(t, filepath.Join(dir, "engine.sh"), ladderEngine)
	command := []string{"sh", r.engine, self(t), scriptedEngine}
	r.keys = keys{"models": models, "prompts": []string{"hello"}, "max_tokens": 4, "repeat": 2, "triples": 3, "arms": []keys{
		{"name": "eager", "command": command, "env": keys{"SPEED": 1e5, "REPLAYS": "none"}},
		{"name": "graph", "command": command, "env": keys{"SPEED": 2e5, "REPLAYS": "all"}, "replays": "required"},
	}}
	return r
}

// A spot is one host of a rig, and the folder in which its engine leaves tracks.
type spot struct {
	t        *testing.T
	dir      string
	keys     keys
	variable keys
}

func (r *ladderRig) host(name string, more keys) *spot {
	s := &spot{t: r.t, dir: r.t.TempDir()}
	s.variable = keys{"SPOT": s.dir, "CAPBENCH_LOCK_DIR": s.dir, "GORACE": "atexit_sleep_ms=0"}
	s.keys = keys{"name": name, "devices": []string{"cuda:7"}, "scratch": filepath.Join(s.dir, "scratch"), "env": s.variable}
	for key, value := range more {
		s.keys[key] = value
	}
	hosts, _ := r.keys["hosts"].([]keys)
	r.keys["hosts"] = append(hosts, s.keys)
	return s
}

func (s *spot) pids(file string) (pids []int) {
	text, _ := os.ReadFile(filepath.Join(s.dir, file))
	seen := map[int]bool{}
	for word := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(word); !seen[pid] {
			pids, seen[pid] = append(pids, pid), true
		}
	}
	return pids
}

func (s *spot) wantLegs(want int) {
	s.t.Helper()
	if got := len(s.pids("legs")); got != want {
		s.t.Errorf("%s has run %d legs, want %d", s.keys["name"], got, want)
	}
}

func (s *spot) holdFrom(leg int) {
	testkit.Write(s.t, filepath.Join(s.dir, "hold"), strconv.Itoa(leg))
}

func (s *spot) release() { testkit.Must(s.t, os.Remove(filepath.Join(s.dir, "hold"))) }

func (s *spot) awaitHeld(engines int) {
	s.t.Helper()
	awaitLadder(s.t, fmt.Sprintf("%d engines to run on %s", engines, s.keys["name"]), func() bool { return len(s.pids("held")) >= engines })
}

func (s *spot) awaitNoEngine() {
	s.t.Helper()
	for _, pid := range s.pids("held") {
		awaitLadder(s.t, fmt.Sprintf("engine %d to end", pid), func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return syscall.Kill(pid, 0) != nil || bytes.Contains(stat, []byte(") Z "))
		})
	}
}

func awaitLadder(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *ladderRig) args(flags ...string) []string {
	text, err := json.Marshal(r.keys)
	testkit.Must(r.t, err)
	return append([]string{"ladder", testkit.Write(r.t, r.file, text), "--record", r.record}, flags...)
}

func (r *ladderRig) run(code int, flags ...string) shownGrid {
	r.t.Helper()
	return gridIn(r.t, capbench(r.t, r.args(append(flags, "--json")...)...).exits(r.t, code))
}

// A runningLadder is a process of its own, so that it can be signalled.
type runningLadder struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr string // files, which can be read while it runs
}

func (r *ladderRig) start() *runningLadder {
	dir := r.t.TempDir()
	l := &runningLadder{r.t, capbenchProcess(r.t, r.args("--json")...), filepath.Join(dir, "stdout"), filepath.Join(dir, "stderr")}
	stdout, err := os.Create(l.stdout)
	testkit.Must(r.t, err)
	defer stdout.Close()
	stderr, err := os.Create(l.stderr)
	testkit.Must(r.t, err)
	defer stderr.Close()
	l.cmd.Stdout, l.cmd.Stderr, l.cmd.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	l.cmd.Env = append(os.Environ(), "TMPDIR="+dir) // a ladder that is killed cannot tidy up
	testkit.Must(r.t, l.cmd.Start())
	return l
}

func (l *runningLadder) awaitSaying(words string) {
	l.t.Helper()
	awaitLadder(l.t, "the ladder to say "+words, func() bool { return bytes.Contains(testkit.Read(l.t, l.stderr), []byte(words)) })
}

// signal goes to the whole process group, as a terminal's does.
func (l *runningLadder) signal(signal syscall.Signal) {
	testkit.Must(l.t, syscall.Kill(-l.cmd.Process.Pid, signal))
}

func (l *runningLadder) ends(code int) shownGrid {
	l.t.Helper()
	_ = l.cmd.Wait()
	o := output{l.cmd.ProcessState.ExitCode(), string(testkit.Read(l.t, l.stdout)), string(testkit.Read(l.t, l.stderr))}
	return gridIn(l.t, o.exits(l.t, code))
}

// shownGrid is the ladder's JSON as the manual gives it.
type shownGrid struct {
	t       *testing.T
	Verdict string      `json:"verdict"`
	Cells   []shownCell `json:"cells"`
}

type shownCell struct {
	Model    string `json:"model"`
	Host     string `json:"host"`
	Device   string `json:"device"`
	Status   string `json:"status"`
	Detail   string `json:"detail"`
	Earlier  bool   `json:"earlier"`
	Campaign *struct {
		ID   string `json:"id"`
		Host struct {
			Platform string `json:"platform"`
		} `json:"host"`
		Comparisons []struct {
			Ratio float64 `json:"ratio"`
		} `json:"comparisons"`
	} `json:"campaign"`
}

func gridIn(t *testing.T, o output) shownGrid {
	t.Helper()
	grid := decode[shownGrid](t, o)
	grid.t = t
	return grid
}

// is takes the statuses by model and then by host. A * marks a result from an earlier run.
func (g shownGrid) is(want string) shownGrid {
	g.t.Helper()
	var got, details []string
	for _, cell := range g.Cells {
		got, details = append(got, cell.Status+map[bool]string{true: "*"}[cell.Earlier]), append(details, cell.Detail)
	}
	if strings.Join(got, " ") != want {
		g.t.Fatalf("the cells are %v, want [%s]; their details: %q", got, want, details)
	}
	return g
}

func (r *ladderRig) entry(cell shownCell) *records.Entry {
	r.t.Helper()
	if cell.Campaign == nil {
		r.t.Fatalf("%s on %s has no campaign", cell.Model, cell.Host)
	}
	entries, damaged, err := records.Load(r.record, cell.Campaign.ID)
	if err != nil || len(damaged) > 0 || len(entries) != 1 {
		r.t.Fatalf("the record has %d campaigns %s: %v, %v", len(entries), cell.Campaign.ID, damaged, err)
	}
	return entries[0]
}

// verify checks every line, log and verdict of the merged record.
func (r *ladderRig) verify() {
	r.t.Helper()
	capbench(r.t, "record", "verify", "--record", r.record).exits(r.t, 0)
}

// serveForLadder starts a service with testdata/ladder/serve.sh, and returns its folder and its first port.
func serveForLadder(t *testing.T, service string) (dir, port string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a real " + service)
	}
	for tries := 1; ; tries++ { // another process may take a port before the service does
		dir, err := os.MkdirTemp("", "capbench-"+service+"-") //nolint:usetesting // a socket's path must be short
		testkit.Must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		ports := idlePorts(t)
		cmd, stderr := exec.Command("sh", testkit.Data(t, "ladder", "serve.sh"), service, dir, ports[0], ports[1]), &bytes.Buffer{}
		cmd.Stderr = stderr
		stdin, _ := cmd.StdinPipe()
		stdout, _ := cmd.StdoutPipe()
		testkit.Must(t, cmd.Start())
		if line, _ := bufio.NewReader(stdout).ReadString('\n'); line == "ready\n" {
			t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
			return dir, ports[0]
		}
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() == 77 {
			testkit.Missing(t, "%s cannot be started: %s", service, stderr)
		}
		if tries == 3 || !strings.Contains(stderr.String(), "already in use") {
			t.Fatalf("%s did not start:\n%s", service, stderr)
		}
	}
}

func idlePorts(t *testing.T) (ports [2]string) {
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		defer listener.Close()
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports
}

// awkward has what a shell, sbatch or YAML could take for its own.
const awkward = `Bob's "big" $(echo x) ` + "`echo y`" + ` $HOME; a|b & <c> * 100%j !! #é`

// wantAwkwardNamesToSurvive puts awkward text in every place of a host that the user names.
func wantAwkwardNamesToSurvive(t *testing.T, r *ladderRig, s *spot, ending string) {
	t.Helper()
	text := awkward + ending
	dir, value := filepath.Join(s.dir, "work "+text), " first line\n"+text+"\n"
	testkit.Must(t, os.Mkdir(dir, 0o777))
	r.keys["name"], r.keys["models"], r.keys["prompts"] = "ladder "+text, []string{"model " + text}, []string{value}
	s.keys["name"], s.keys["dir"], s.keys["scratch"] = "host "+text, dir, filepath.Join(s.dir, "scratch "+text)
	s.variable["ODD"] = value
	s.keys["setup"] = "echo noise\nexport FROM_SETUP='it'\\''s set'"
	r.keys["before_leg"] = []string{"sh", "-c", `printf '%s|%s|%s' "$ODD" "$FROM_SETUP" "$0" >seen`, value}

	cell := r.run(0).is("OK").Cells[0]
	c := r.entry(cell).Campaign
	got := []string{cell.Host, cell.Model, c.Name, c.Model.Name, c.TimedWorkload().Prompts[0].Text, string(testkit.Read(t, filepath.Join(dir, "seen")))}
	want := []string{"host " + text, "model " + text, "ladder " + text + " on host " + text, "model " + text, value, value + "|it's set|" + value}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("got %q, want %q", got[i], want[i])
		}
	}
	if left, err := os.ReadDir(filepath.Join(s.dir, "scratch "+text, "cells")); err != nil || len(left) > 0 {
		t.Errorf("the host keeps %v after the merge: %v", left, err)
	}
	r.verify()
}
