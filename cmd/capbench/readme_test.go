package main

import (
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

func TestTheReadmeShowsWhatItsRecordsGive(t *testing.T) {
	const record = "../../examples/h100"
	capbench(t, "record", "verify", "--record", record).exits(t, 0)
	if capbench(t, "report", "--record", record, "--model", "0.6b", "--format", "svg").exits(t, 0).stdout != string(testkit.Read(t, record+".svg")) {
		t.Error("the chart is stale: examples/h100.yaml has the command that draws it")
	}
	_, answers, _ := strings.Cut(string(testkit.Read(t, "../../README.md")), "```text\n")
	answers, _, _ = strings.Cut(answers, "```")
	testkit.WantText(t, answers, "Speed:", "Replay:", "Tokens:")
	testkit.WantText(t, capbench(t, "report", "--record", record, "--all").exits(t, 0).stdout, answers)
}
