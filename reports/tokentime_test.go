package reports

import (
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestATokensTimeIsChartedWhereTheBusyTimeIsKnown(t *testing.T) {
	e := &records.Entry{Verdict: &records.Verdict{Status: records.Clean, Arms: []records.ArmResult{
		{Name: "eager", TokensPerSecond: new(250.0), PerToken: records.Counts{records.BusySeconds: 0.001}},
		{Name: "unwatched", TokensPerSecond: new(900.0)},
	}}}
	p := painter{Entry: e, arms: []string{"eager", "unwatched"}}
	option, err := p.tokenTime().Option()
	testkit.Must(t, err)
	testkit.WantText(t, string(option), `["eager: 4 ms, idle 75%"]`, "busy for 1 ms", "idle for 3 ms")
	e.Verdict.Arms = e.Verdict.Arms[1:]
	if p.tokenTime() != nil {
		t.Error("there is a chart of nothing")
	}
}
