package campaign

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// load takes settings as KEY=VALUE.
func load(t testing.TB, name, text string, given ...string) ([]Campaign, error) {
	var settings []Setting
	for _, setting := range given {
		key, value, _ := strings.Cut(setting, "=")
		settings = append(settings, Setting{Key: key, Value: value, Origin: "--" + key})
	}
	return Load(testkit.Write(t, filepath.Join(t.TempDir(), name), text), settings...)
}

func mustLoad(t testing.TB, name, text string, given ...string) []Campaign {
	t.Helper()
	all, err := load(t, name, text, given...)
	testkit.Must(t, err)
	return all
}

func wantJSON(t *testing.T, value any, want string) {
	t.Helper()
	if got, _ := json.Marshal(value); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestASweepCrossesItsKeysInEveryFormat(t *testing.T) {
	for name, text := range map[string]string{
		"c.yaml": "env: {threads: kept}\nSweep: {Max-Tokens: [4, 8], env.THREADS: [1, '02']}",
		"c.json": `{"env": {"threads": "kept"}, "sweep": {"max_tokens": [4, 8], "env": {"THREADS": [1, "02"]}}}`,
		"c.toml": "env.threads = 'kept'\n[sweep]\nmax_tokens = [4, 8]\nenv.THREADS = [1, '02']",
	} {
		var got []string
		for _, c := range mustLoad(t, name, text) {
			params, _ := json.Marshal(c.Params)
			got = append(got, fmt.Sprint(*c.MaxTokens, c.Env, " ", string(params)))
		}
		slices.Sort(got) // TOML keeps no order
		if want := []string{
			`4 map[THREADS:02 threads:kept] {"env.THREADS":"02","max_tokens":4}`, `4 map[THREADS:1 threads:kept] {"env.THREADS":1,"max_tokens":4}`,
			`8 map[THREADS:02 threads:kept] {"env.THREADS":"02","max_tokens":8}`, `8 map[THREADS:1 threads:kept] {"env.THREADS":1,"max_tokens":8}`,
		}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAHigherLayerReplacesAnAxisOrAddsOne(t *testing.T) {
	const file = "sweep: {repeat: [2, 3], max_tokens: [4, 8]}\n"
	for _, c := range []struct {
		more     string
		settings []string
		want     string
	}{
		{"", []string{"repeat=9"}, "max_tokens=4|max_tokens=8"},
		{"", []string{"repeat=9", "max_tokens=9"}, ""},
		{"", []string{"sweep=repeat=[5]", "sweep=warmup= 0, 1,", "max_tokens=9"}, "repeat=5 warmup=0|repeat=5 warmup=1"},
		{"cases: [{repeat: 9}, {sweep: {max_tokens: 5}}]", nil, "cases[0] max_tokens=4|cases[0] max_tokens=8|cases[1] repeat=2 max_tokens=5|cases[1] repeat=3 max_tokens=5"},
		{"", []string{"repeat=9", "max_tokens=9", "sweep=env.API_KEY=hunter22"}, "env.API_KEY=<secret>"},
	} {
		var labels []string
		for _, c := range mustLoad(t, "c.yaml", file+c.more, c.settings...) {
			labels = append(labels, c.Label)
		}
		if got := strings.Join(labels, "|"); got != c.want {
			t.Errorf("%q with %q: got %s, want %s", c.more, c.settings, got, c.want)
		}
	}
}

func TestASweepReachesOneArm(t *testing.T) {
	for file, want := range map[string]string{
		"arms: [{name: b, env: {A: 1}}, b.2]": "b map[A:1]|b.2 map[N:7]",
		"preset: llama.cpp":                   "default map[]|captured map[N:7]",
		"repeat: 2":                           "default map[]|opt-out map[]|captured map[N:7]",
	} {
		last, _, _ := strings.Cut(want[strings.LastIndex(want, "|")+1:], " ")
		var got []string
		for _, arm := range mustLoad(t, "c.yaml", file, "sweep=arms."+last+".env.N=6,7")[1].Arms {
			got = append(got, fmt.Sprint(arm.Name, " ", arm.Env))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

func TestABadSweepIsRefusedAtItsPlace(t *testing.T) {
	const many = "[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18]"
	for file, words := range map[string]string{
		"sweep: [1, 2]":                                       "c.yaml:1: sweep is a list",
		"sweep: {concurency: [1, 2]}":                         "did you mean concurrency?",
		"sweep: {THREADS: [1, 2]}":                            "write env.THREADS",
		"{save: r.json, sweep: {repeat: [1, 2]}}":             "each over the last",
		"swep: {repeat: [1, 2]}":                              "did you mean sweep?",
		"sweep:\n  repeat: [2, many]":                         `c.yaml:2: repeat is "many"`,
		"sweep: {repeat: []}":                                 "needs from 1 to 256 values",
		"sweep: {repeat: [2, 2]}":                             "has 2 twice",
		"sweep: {repeat: [2, ~]}":                             "an empty value",
		"sweep: {repeat: [2], Repeat: [3]}":                   "swept twice",
		"sweep: {record: [a, b]}":                             "cannot be swept",
		"sweep: {arms.captrued.env.A: [1]}":                   "arms.captured.env",
		"sweep: {env.A: [1]}\narms: [{name: a, env: {A: 2}}]": "would change nothing",
		"sweep: {repeat: " + many + ", warmup: " + many + "}": "limit of 256",
	} {
		_, err := load(t, "c.yaml", file)
		testkit.WantError(t, err, problem.ExitBadInput, words)
	}
	_, err := load(t, "c.yaml", "repeat: 2", "sweep=concurrency")
	testkit.WantError(t, err, problem.ExitBadInput, "--sweep concurrency=1,8,32")
}

func TestPromptsAddUpInALayerAndAreReplacedByAHigherOne(t *testing.T) {
	prompts := testkit.Write(t, filepath.Join(t.TempDir(), "p.txt"), "b\nc\n")
	file := "prompts: [a]\nprompts_file: " + prompts
	both := mustLoad(t, "c.yaml", file)[0]
	wantJSON(t, both.Prompts, `[{"text":"a"},{"text":"b"},{"text":"c"}]`)
	if sample := mustLoad(t, "c.yaml", file, "prompts_count=1", "seed=7")[0]; len(sample.Prompts) != 2 || *sample.PromptsFrom.Seed != 7 || both.PromptsFrom.Taken != 2 {
		t.Errorf("got %+v from %+v", sample.Prompts, sample.PromptsFrom)
	}
	wantJSON(t, mustLoad(t, "c.yaml", file, "prompt=z")[0].Prompts, `[{"text":"z"}]`)
	wantJSON(t, mustLoad(t, "c.yaml", file, "sweep=prompt_tokens=8,600")[1].Prompts, `[{"length":600}]`)
}

func TestALadderGivesEachPointARowAndItsHostAWholeFile(t *testing.T) {
	dir := t.TempDir()
	prompts := testkit.Write(t, filepath.Join(dir, "p.txt"), "007\n")
	file := "models: [m]\nhosts: [a, b]\nsweep: {env.N: [1, 2]}\nprompts_file: " + prompts
	grid, err := LoadLadder(testkit.Write(t, filepath.Join(dir, "l.yaml"), file), Selection{})
	testkit.Must(t, err)
	var places []string
	for _, cell := range grid.Cells {
		places = append(places, cell.Model+" on "+cell.Host.Name)
	}
	wantJSON(t, places, `["m env.N=1 on a","m env.N=1 on b","m env.N=2 on a","m env.N=2 on b"]`)
	testkit.Write(t, prompts, "") // the host has no such file
	onHost := mustLoad(t, "cell.yaml", grid.Cells[2].Campaign)
	wantJSON(t, []any{len(onHost), onHost[0].Params, onHost[0].Env, onHost[0].Prompts, onHost[0].PromptsFrom.Total}, `[1,{"env.N":2},{"N":"2"},[{"text":"007"}],1]`)
}

// FuzzLoad wants any file to be either campaigns or bad input.
func FuzzLoad(f *testing.F) {
	f.Add("sweep: {arms.a.server.request.b.c: [1, {d: e}], env: {A: x}}\narms: [a]\ncases: [{sweep: {prompt_tokens: 3}}]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "file") {
			return // it would read whatever path the fuzzer made up
		}
		if all, err := load(t, "c.yaml", text); len(all) == 0 && problem.ExitCode(err) != problem.ExitBadInput {
			t.Errorf("no campaign, and %v", err)
		}
	})
}
