package main

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

const mockCampaign = "program: [SELF, mock-server]\nmodel: m\nmax_tokens: 6\nrepeat: 2\ntriples: 1\nwitness: false\n"

func TestAServerIsStartedForEachLegAndAskedGreedily(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": mockCampaign + "preset: vllm\narms: [default, {name: captured, env: {QUIRK: always-tie}}]"})
	ran := decode[judged](t, capbench(t, "run", "c.yaml", "--json").exits(t, 0))
	if c := ran.Comparisons[0]; c.Tokens != records.NearTie || c.Difference.Step != 2 || strings.Contains(c.Coverage, "to step") {
		t.Errorf("got %+v", c)
	}
	if s := ran.Arms[0].Serving; s == nil || s.FirstToken.P50 <= 0 || s.BetweenTokens == nil || ran.Arms[0].Details[0].Value != "mock 1.0" {
		t.Errorf("got %+v", ran.Arms[0])
	}
	wantEnded(t, "pids", 0)

	const timed = 4
	salts := map[any]bool{}
	for i, line := range strings.Split(strings.TrimSpace(string(testkit.Read(t, "requests"))), "\n") {
		var body map[string]any
		testkit.Must(t, json.Unmarshal([]byte(line), &body))
		if body["temperature"] != 0.0 || body["ignore_eos"] != true || salts[body["cache_salt"]] || (body["logprobs"] == nil) != (i < timed) {
			t.Errorf("request %d is %s", i, line)
		}
		salts[body["cache_salt"]] = true
	}
}

func TestAServersCounterStandsInForReplays(t *testing.T) {
	const sglang = mockCampaign + "preset: sglang\nserver: {api: openai}\n"
	inFolder(t, map[string]string{"c.yaml": sglang + "env: {QUIRK: no-ids}", "eager.yaml": sglang + "env: {QUIRK: falls-back}"})
	ran := decode[judged](t, capbench(t, "run", "c.yaml", "--json").exits(t, 0))
	if *ran.Arms[0].Replays != 0 || *ran.Arms[1].Replays != 10 || !strings.Contains(ran.Comparisons[0].Coverage, "compared as text") {
		t.Errorf("got %+v", ran)
	}
	testkit.WantText(t, capbench(t, "run", "eager.yaml").exits(t, problem.ExitFailed).stdout, "a total of 0 replays for 5 warm steps")
}

func TestAServerThatMisbehavesSpoilsItsLegAndIsStopped(t *testing.T) {
	for quirk, want := range map[string]string{
		"crash": "exit status 7", "broken": "broken event", "error": "engine died", "cut": "after 2 tokens of 6", "abort": `"abort"`,
		"fatal": "illegal memory access", "hang": "timeout", "never-healthy": "never became healthy",
	} {
		t.Run(quirk, func(t *testing.T) {
			timeout := map[bool]string{true: "3s", false: "1m"}[quirk == "hang" || quirk == "never-healthy"]
			inFolder(t, map[string]string{"c.yaml": mockCampaign + "preset: vllm\nenv: {QUIRK: " + quirk + "}"})
			o := capbench(t, "run", "c.yaml", "--timeout", timeout).exits(t, problem.ExitIncomplete)
			testkit.WantText(t, o.stderr, "leg 1 (triple 1: default)", want, "attempt1.log")
			wantEnded(t, "pids", 0)
		})
	}
}

func runningServer(t *testing.T, mock *mockServer, more string) {
	t.Helper()
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	inFolder(t, map[string]string{"c.yaml": fmt.Sprintf("max_tokens: 6\nrepeat: 2\ntriples: 1\narms: [a, b]\nserver: {url: %s/v1, key_variable: Mine}\n%s", server.URL, more)})
	t.Setenv("Mine", "right-passphrase")
}

func TestAServerThatIsAlreadyUpTakesItsKeyFromAVariable(t *testing.T) {
	runningServer(t, &mockServer{key: "right-passphrase"}, "")
	testkit.WantText(t, capbench(t, "run", "c.yaml").exits(t, 0).stdout, "first token", "between tokens", "A/A run")
	t.Setenv("Mine", "wrong-passphrase")
	o := capbench(t, "run", "c.yaml").exits(t, problem.ExitIncomplete)
	testkit.WantText(t, o.stderr, "401", "server.key_variable")
	if all := o.stdout + o.stderr + string(testkit.Read(t, recorded.DefaultDir+"/record.jsonl")); strings.Contains(all, "-passphrase") {
		t.Errorf("a key got out:\n%s", all)
	}
}

func TestUnderConcurrencyMatchGovernsAnArmAgainstItself(t *testing.T) {
	for _, c := range []struct {
		quirk, match string
		code         int
		want         records.Tokens
	}{
		{"", "identical", 0, records.Identical},
		{"tie", "identical", 1, records.Nondeterministic},
		{"tie", "near-tie", 0, records.NearTie},
		{"tie", "", 0, records.NearTie},
		{"wrong", "", 1, records.Nondeterministic},
		{"wrong", "near-tie", 1, records.Nondeterministic},
		{"wrong", "any", 0, records.Divergent},
	} {
		t.Run(c.quirk+" "+c.match, func(t *testing.T) {
			runningServer(t, &mockServer{quirk: c.quirk, together: 4}, "concurrency: 4\nmatch: "+c.match)
			ran := decode[judged](t, capbench(t, "run", "c.yaml", "--json").exits(t, c.code))
			if arm := ran.Arms[0]; ran.Comparisons[0].Tokens != c.want || arm.Serving.Concurrency != 4 || arm.Timing != "total of 4 requests in flight" {
				t.Errorf("got %+v", ran)
			}
		})
	}
}

func TestOneRequestAtATimeAnArmMustAgreeWithItself(t *testing.T) {
	runningServer(t, &mockServer{quirk: "tie"}, "match: any")
	testkit.WantText(t, capbench(t, "run", "c.yaml").exits(t, problem.ExitFailed).stdout, "nondeterministic")
}
