package verdict

import (
	"strings"
	"testing"

	"github.com/capbench/capbench/records"
)

func TestArmsOfOneModelMustCountAPromptAlike(t *testing.T) {
	for _, c := range []struct {
		first, second *int
		loop, model   string
		want          string
	}{
		{new(5), new(6), "", "m", "b counts 6 tokens in prompt 0, and a counts 5"},
		{nil, new(4), "captured", "m", "b counts 4 tokens in prompt 0, and a counts 3"},
		{new(5), new(5), "", "m", ""}, {nil, new(6), "", "m", ""}, {new(5), new(6), "", "another", ""},
	} {
		j := newJudge(&records.Campaign{
			Model: records.Model{Name: "m"}, Arms: []records.Arm{{Name: "a", Loop: c.loop}, {Name: "b", Model: &records.Model{Name: c.model}}},
			Workloads: []records.Workload{{Name: "w", Prompts: []records.Prompt{{Text: "x", IDs: []int32{1, 2, 3}}}}},
		}, []records.Leg{
			{Arm: "a", Workload: "w", Generations: []records.Generation{{PromptTokens: c.first}}},
			{Arm: "b", Workload: "w", Generations: []records.Generation{{PromptTokens: c.second}}},
		})
		j.warnOfPromptCounts()
		if got := strings.Join(j.verdict.Warnings, ""); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOneCoreBesideACardIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		device       string
		cores, warns int
	}{{"cuda:0", 1, 1}, {"cuda:0", 2, 0}, {"cpu", 1, 0}} {
		j := newJudge(&records.Campaign{Mode: records.Run, Host: records.Host{Cores: c.cores}, Device: records.Device{Name: c.device}, Arms: []records.Arm{{Name: "a"}}}, nil)
		j.warnOfOneCore()
		if len(j.verdict.Warnings) != c.warns {
			t.Errorf("%+v gave %q", c, j.verdict.Warnings)
		}
	}
}
