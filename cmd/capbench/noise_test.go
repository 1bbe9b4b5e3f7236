package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// pacedEngine is an engine whose speed is 10,000,000 tok/s times the next of its arguments, round and round. It
// counts its legs in the file named first.
const pacedEngine = `echo >>"$0"; shift $((($(wc -l <"$0") - 1) % $#))
echo "{\"repeat\": 0, \"prompt\": 0, \"tokens\": [1, 2], \"decode_s\": $(awk "BEGIN { print 1e-7 / $1 }")}" >"$CAPBENCH_RESULTS"`

// pacedCampaign has a steady arm, and one with the given speeds.
func pacedCampaign(t *testing.T, keys, speeds string) string {
	dir := t.TempDir()
	return writeCampaign(t, "c.yaml", fmt.Sprintf(
		"{max_tokens: 2, repeat: 1, warmup: 0, %s arms: [{name: steady, command: [sh, -c, %q, %q, 1]}, {name: paced, command: [sh, -c, %[2]q, %[4]q, %s]}]}",
		keys, pacedEngine, filepath.Join(dir, "steady"), filepath.Join(dir, "paced"), speeds))
}

func TestAutomaticTriplesStopAtTheFirstLookThatSettles(t *testing.T) {
	for _, c := range []struct {
		keys, flag, speeds string
		triples            int
		speed              records.Speed
	}{
		{"triples: Auto,", "--json", "2, 2.01", 6, records.Faster},
		{"triples: 2,", "--triples=auto", "1, 1.1", 12, records.Faster},
		{"", "--triples=auto", "0.9, 1.1", 18, records.Inconclusive},
		{"triples: auto,", "--triples=2", "0.9, 1.1", 2, records.Inconclusive},
	} {
		record := t.TempDir()
		got := decode[reports.Summary](t, capbench(t, "run", pacedCampaign(t, c.keys, c.speeds), c.flag, "--json", "--record", record).exits(t, 0))
		pair, legs := got.Comparisons[0], onlyCampaign(t, record).Legs
		if len(got.Order) != c.triples || len(legs) != 2*c.triples || pair.Speed != c.speed || (pair.TriplesNeeded > c.triples) != (c.speed == records.Inconclusive) {
			t.Errorf("%+v ran %d legs of %d triples: %+v", c, len(legs), len(got.Order), pair)
		}
		capbench(t, "record", "verify", "--record", record).exits(t, 0)
	}
	testkit.WantText(t, capbench(t, "run", "--triples", "aut").exits(t, 2).stderr, "or auto")
}

func TestASelfCheckRunsOneArmAgainstItself(t *testing.T) {
	// The twins share a count of legs, and go ABBA. So the second runs at 1.1, 1, 1.1, … and the first at 1, 1.1, 1, ….
	file := pacedCampaign(t, "waivers: [{arm: steady, gate: tokens}],", "1, 1.1")
	o := capbench(t, "run", "--self-check", file, "--record", t.TempDir()).exits(t, 0)
	// Log ratios of ±0.0953 have a deviation of 0.1044, which is 0.0738 a leg.
	testkit.WantText(t, o.stdout, "paced again", "7.7% from leg to leg", "16.0% with 6 triples")
	if strings.Contains(o.stdout, "steady") || strings.Contains(o.stdout, "same way") {
		t.Errorf("got %s", o.stdout)
	}

	got := decode[reports.Summary](t, capbench(t, "run", "--self-check=steady", file, "--triples", "2", "--json", "--record", t.TempDir()).exits(t, 0))
	if !slices.Equal(got.Order[0], []string{"steady", "steady again"}) || got.Noise.Deviation != 0 || got.Comparisons[0].Speed != records.Equivalent {
		t.Errorf("got %v and %+v", got.Order, got.Noise)
	}
	testkit.WantText(t, capbench(t, "run", "--self-check=stedy", file).exits(t, 2).stderr, `did you mean "steady"`)
	testkit.WantText(t, capbench(t, "run", "--self-check", "--triples", "1", file).exits(t, 2).stderr, "raise triples")
}

func TestACampaignWaitsForTheUsersLockAndRecordsItsConditions(t *testing.T) {
	path, record := testkit.Write(t, filepath.Join(t.TempDir(), "card.lock"), "mine\n"), t.TempDir()
	held, err := devices.LockFile(t.Context(), path, nil)
	testkit.Must(t, err)
	defer held.Close()
	cmd := capbenchProcess(t, "run", pacedCampaign(t, "triples: 1,", "2"), "--lock", path, "--record", record)
	stderr, _ := cmd.StderrPipe()
	testkit.Must(t, cmd.Start())
	waited := ""
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "waiting") {
			waited = lines.Text()
			testkit.Must(t, held.Close())
		}
	}
	testkit.Must(t, cmd.Wait())
	testkit.WantText(t, waited, "holds "+path)
	if string(testkit.Read(t, path)) != "mine\n" {
		t.Error("the lock file was changed")
	}
	if runtime.GOOS != "linux" {
		return
	}
	testkit.WantText(t, waited, fmt.Sprintf("(pid %d, ", os.Getpid()))
	for _, leg := range onlyCampaign(t, record).Legs {
		if c := leg.Conditions; c == nil || c.Seconds < leg.Seconds || c.Load != nil && c.Load.Cores != runtime.NumCPU() {
			t.Errorf("leg %d of %v s has %+v", leg.Number, leg.Seconds, c)
		}
	}
}
