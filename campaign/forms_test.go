package campaign_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func loadText(t *testing.T, name, text string) (campaign.Campaign, error) {
	t.Helper()
	all, err := campaign.Load(testkit.Write(t, filepath.Join(t.TempDir(), name), text))
	if err != nil {
		return campaign.Campaign{}, err
	}
	return all[0], all[0].Validate(records.Run)
}

func TestOrdinaryFormsReadAsThePlainOne(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for ordinary, plain := range map[string]string{
		"timeout: 1h 30m": "timeout: 5400", "max_tokens: 1_024": "max_tokens: 1024", "equivalence: 2 %": "equivalence: 0.02",
		"prompts: Once upon a time, there": "prompts: ['Once upon a time, there']", "prompts: {ids: [1, 2]}": "prompts: [[1, 2]]",
		"unset: FOO": "unset: [FOO]", "env: [A=1, B=x=y]": "env: {A: 1, B: x=y}", "device: [cuda:0, cuda:1]": "device: 'cuda:0,cuda:1'",
		"record: ~/bench": "record: /home/me/bench", "record: $HOME/bench": "record: /home/me/bench",
		"env: A=1": "env: {A: 1}", "prompts: [[1 2], {ids: '3, 4'}]": "prompts: [[1, 2], [3, 4]]",
		"server: {headers: ['X-Key: a==']}": "server: {headers: {X-Key: a==}}",
	} {
		got, err := loadText(t, "c.yaml", "command: engine\narms: a\n"+ordinary)
		want, _ := loadText(t, "c.yaml", "command: [engine]\narms: [a]\n"+plain)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is not %s: %v", ordinary, plain, err)
		}
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	manyKeys := "[env]\n"
	for i := range 10_001 {
		manyKeys += fmt.Sprintf("K%d = 1\n", i)
	}
	for _, c := range [][3]string{
		{"c.json", `{"prompts": [504, 3575, 282]}`, "[[504, 3575, …]]"},
		{"c.json", "{\n\"prompts\": [\"caf\xe9\"]}", "line 2 is not UTF-8"},
		{"c.yaml", "```yaml\nname: x\n```", "line 1 is a Markdown fence"},
		{"c.yaml", "repeat: 2\nname:\u00a0x\nwarmup: 0", "line 2 has a no-break space"},
		{"c.yaml", "env:\n\u00a0\u00a0NAME: x", "line 2 has a no-break space"},
		{"c.toml", "name = 'x'\rrepeat =\u00a02\r", "line 2 has a no-break space"},
		{"c.yaml", "prompts: 504, 3575, 282", "[[504, 3575, …]]"},
		{"c.yaml", "prompts:\n- Question: why?", "put it in quotes"},
		{"c.yaml", `patterns: {tok_s: "(\d+)"}`, "single quotes"},
		{"c.toml", `patterns.tok_s = "(\d+)"`, "single quotes"},
		{"c.yaml", "args: --threads 4", "give a list"},
		{"c.yaml", "replays: required", "belongs in an item of arms"},
		{"c.yaml", "arms: [{name: a, max_tokens: 4}]", "belongs at the top"},
		{"c.yaml", "url: http://localhost", "belongs under server"},
		{"c.yaml", "{triples: 10000, command: [x], arms: [a, b, c, d]}", "limit of 30000"},
		{"c.toml", "name = 'x'\n\nrepeat = 1.5", "c.toml:3: repeat"},
		{"c.toml", "name = 'x'\nname = 'y'", "not valid TOML"},
		{"c.toml", manyKeys, "limit of 10000"},
	} {
		if _, err := loadText(t, c[0], c[1]); !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q gave %v, want %q", c[1], err, c[2])
		}
	}
}

func TestValuesStayAsWrittenInEveryFormat(t *testing.T) {
	values := []string{"1.10", "1e-3", "1.0", "-0", "12345678901234567890.5", "true"}
	for name, own := range map[string][]string{
		"c.json": nil,
		"c.yaml": {"0x10", "1_000", "+1", "2026-01-02", "007", "on", "1:30", ".5", "null", "~"},
		"c.toml": {"0x10", "1_000", "+1", "2026-01-02", "2026-01-02T03:04:05Z", "inf"},
	} {
		want := slices.Concat(values, own)
		list := strings.Join(want, ", ")
		text := fmt.Sprintf(`{"command": ["x"], "arms": [{"name": "a", "args": [%s], "env": {"V": 1.10}}]}`, list)
		if name == "c.toml" {
			text = fmt.Sprintf("command = ['x']\n[[arms]]\nname = 'a'\nargs = [%s]\n[arms.env]\nV = 1.10\n[[arms]]\nname = 'b'\nenv.W = 2\n", list)
		}
		c, err := loadText(t, name, text)
		testkit.Must(t, err)
		if arm := c.Arms[0]; !slices.Equal(arm.Args, want) || !maps.Equal(arm.Env, map[string]string{"V": "1.10"}) {
			t.Errorf("%s gave %q and %v", name, arm.Args, arm.Env)
		}
	}
}
