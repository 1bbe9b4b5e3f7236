package main

import (
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

func TestTheReadmeShowsWhatItsRecordGives(t *testing.T) {
	const record = "../../examples/llama-cpp"
	report := func(format string) string {
		return capbench(t, "report", "--record", record, "--format", format).exits(t, 0).stdout
	}
	capbench(t, "record", "verify", "--record", record).exits(t, 0)
	if report("svg") != string(testkit.Read(t, record+".svg")) {
		t.Errorf("the picture is stale: %s.yaml has the command that draws it", record)
	}
	_, answers, _ := strings.Cut(string(testkit.Read(t, "../../README.md")), "```text\n")
	answers, _, _ = strings.Cut(answers, "```")
	testkit.WantText(t, answers, "Speed:", "Replay:", "Tokens:")
	testkit.WantText(t, report("text"), answers)
}

func TestTheExamplesRecordsVerify(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"llama-cpp", "h100", "qwen35", "concurrency"} {
		wantVerified(t, testkit.Data(t, "..", "examples", example))
	}
}
