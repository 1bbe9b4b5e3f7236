package main

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/internal/audit"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/reports"
)

var release = flag.Bool("release", false, "add today's flags and JSON fields to those that later releases must keep")

// wantKept checks that nothing in one of the released lists is missing now.
func wantKept(t *testing.T, path string, now []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if !*release {
		testkit.Must(t, err)
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if !slices.Contains(now, line) {
			t.Errorf("%s was released, and is gone or has changed", line)
		}
	}
	if *release && !t.Failed() {
		slices.Sort(now)
		testkit.Write(t, path, strings.Join(slices.Compact(now), "\n")+"\n")
	}
}

var (
	helpCommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	helpFlag     = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?`)
)

// flagsOf lists a command and its flags, and those of the commands under it, as their help gives them.
func flagsOf(t *testing.T, command ...string) []string {
	help := capbench(t, append(slices.Clone(command), "--help")...).exits(t, 0).stdout
	name := strings.Join(append([]string{"capbench"}, command...), " ")
	all := []string{name}
	_, flags, _ := strings.Cut(help, "\nFlags:")
	for _, match := range helpFlag.FindAllStringSubmatch(flags, -1) {
		short, long, value := match[1], match[2], match[3]
		switch {
		case strings.Contains(value, "[="):
			value = "[=VALUE]"
		case value != "":
			value = " VALUE"
		}
		all = append(all, name+" "+long+value)
		if short != "" {
			all = append(all, name+" "+short+value)
		}
	}
	if listed := helpCommands.FindStringSubmatch(help); listed != nil {
		for line := range strings.Lines(listed[1]) {
			all = append(all, flagsOf(t, append(slices.Clone(command), strings.Fields(line)[0])...)...)
		}
	}
	return all
}

func TestReleasedFlagsAreKept(t *testing.T) {
	wantKept(t, testkit.Data(t, "released", "flags.txt"), flagsOf(t))
}

// printedKeys lists the keys in a value that was decoded from JSON, as "path type".
func printedKeys(path string, value any) (keys []string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			keys = append(keys, printedKeys(path+"."+key, item)...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, printedKeys(path+"[]", item)...)
		}
	default:
		keys = append(keys, fmt.Sprintf("%s %T", path, value))
	}
	return keys
}

// The types hold the fields that only some runs print, and the commands hold what is put around them.
func TestReleasedJSONFieldsAreKept(t *testing.T) {
	var now []string
	for name, value := range map[string]any{
		"summary": reports.Summary{}, "request": protocol.Request{}, "planned-leg": bench.PlannedLeg{}, "control": proof.Control{},
		"generate": generation{}, "device": deviceStatus{}, "contract": deviceContract{}, "targets": targetContract{},
		"merge": mergeResult{}, "verify": audit.Result{},
	} {
		now = append(now, testkit.JSONKeys(name, reflect.TypeOf(value))...)
	}
	record := testkit.Data(t, "format1", "record")
	for name, args := range map[string][]string{
		"list":    {"record", "list", "--json", "--record", record},
		"show":    {"record", "show", "1b0855a3", "--json", "--record", record},
		"report":  {"report", "--all", "--format", "json", "--record", record},
		"dry-run": {"run", testkit.Data(t, "released", "files", "every-key.yaml"), "--dry-run", "--json"},
	} {
		now = append(now, printedKeys(name, decode[any](t, capbench(t, args...).exits(t, 0)))...)
	}
	status := capbench(t, "ladder", testkit.Data(t, "released", "files", "ladder.yaml"), "--status", "--json").exits(t, 4)
	now = append(now, printedKeys("ladder", decode[any](t, status))...)
	// These describe the machine, or are there only if it has the program.
	now = slices.DeleteFunc(now, regexp.MustCompile(`^dry-run.*\.(git|device|host|executable_sha256|no_witness)\b`).MatchString)
	wantKept(t, testkit.Data(t, "released", "json.txt"), now)
}

// The file is read to its end, where the empty record stops it. The test of JSON fields reads the other files.
func TestReleasedGateKeysAreKept(t *testing.T) {
	file := testkit.Data(t, "released", "files", "gated.yaml")
	testkit.WantText(t, capbench(t, "run", file, "--dry-run", "--record", t.TempDir()).exits(t, 2).stderr, "cases[1]", "no earlier campaign")
}

// Some of these verdicts would be stricter today. A campaign keeps the rules that it ran under.
func TestReleasedRecordVerifiesAndReports(t *testing.T) {
	record := testkit.Data(t, "released", "record")
	testkit.WantText(t, capbench(t, "record", "verify", "--record", record).exits(t, 0).stdout, "Campaigns: 9; verdicts recomputed: 9")
	var got []string
	for _, c := range listCampaigns(t, record) {
		got = append(got, fmt.Sprint(c.Verdict, " ", c.Current))
	}
	want := append([]string{"clean false"}, slices.Repeat([]string{"clean true"}, 8)...)
	if !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
	for _, format := range []string{"md", "html", "svg", "csv", "json"} {
		capbench(t, "report", "--all", "--record", record, "--format", format).exits(t, 0)
	}
}
