package reports_test

import (
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func TestOnlyAShareWellPastTheLimitIsPutDownToTheCache(t *testing.T) {
	entry := clean()
	entry.Verdict.Arms[1].Limit.Share, entry.Verdict.Arms[2].Limit.Share = 1.04, 1.64
	var out strings.Builder
	testkit.Must(t, reports.Text(&out, []*records.Entry{entry}))
	text := out.String()
	testkit.WantText(t, text, "104%", "fits in the processor's caches")
	if strings.Contains(text, "164%") {
		t.Errorf("a limit that does not hold is shown in:\n%s", text)
	}
}
