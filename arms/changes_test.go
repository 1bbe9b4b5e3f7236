package arms

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// heard is the last request that came to each path.
type heard map[string]struct {
	header http.Header
	body   map[string]any
}

// askCanned runs one generation of two tokens against a server that gives fixed answers, by path.
func askCanned(t *testing.T, server records.Server, prompt protocol.Prompt, answers map[string]string) (heard, Outcome, error) {
	asked := heard{}
	stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := asked[r.URL.Path]
		request.header = r.Header
		_ = json.NewDecoder(r.Body).Decode(&request.body) // a GET has none
		asked[r.URL.Path] = request
		if answer, known := answers[r.URL.Path]; known {
			fmt.Fprint(w, answer)
		} else if r.Method == http.MethodPost {
			http.Error(w, "unexpected fields from "+r.Header.Get("X-Tenant"), http.StatusUnprocessableEntity)
		}
	}))
	defer stub.Close()
	server.URL = stub.URL
	request := protocol.Request{Model: "m", MaxTokens: 2, Repeat: 1, Top: 2, Prompts: []protocol.Prompt{prompt}}
	runner := Server{Server: server, Process: Process{Env: map[string]string{"TENANT": "tenant-of-mine"}}}
	if err := runner.Check(request); err != nil {
		return nil, Outcome{}, err
	}
	outcome, err := runner.Run(t.Context(), request, io.Discard)
	return asked, outcome, err
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

var plainAnswer = map[string]string{"/v1/completions": events(`{"choices": [{"text": "a"}]}`, `{"choices": [{"text": "b", "finish_reason": "length"}]}`)}

func TestTheFileChangesEachRequest(t *testing.T) {
	server := records.Server{TextOnly: true}.WithChanges(records.RequestChanges{
		Request: map[string]any{"top_k": 1, "stream_options": map[string]any{"mine": true}},
		Omit:    []string{"cache_salt", "stream_options.continuous_usage_stats"},
		Headers: map[string]string{"X-Tenant": "id ${TENANT}, $TENANT, 5$"},
	})
	asked, _, err := askCanned(t, server, protocol.Prompt{Text: "p", IDs: []int32{1}}, plainAnswer)
	testkit.Must(t, err)
	body := asked["/v1/completions"].body
	if got := fmt.Sprint(body["prompt"], " ", body["top_k"], body["stream_options"], body["cache_salt"]); got != "p 1 map[include_usage:true mine:true] <nil>" {
		t.Errorf("the body is %v", body)
	}
	for _, path := range []string{"/health", "/v1/completions"} {
		if got := asked[path].header.Get("X-Tenant"); got != "id tenant-of-mine, tenant-of-mine, 5$" {
			t.Errorf("%s got the header %q", path, got)
		}
	}
	_, _, err = askCanned(t, server, protocol.Prompt{Text: "p"}, nil)
	testkit.WantError(t, err, problem.ExitIncomplete, "422", "server.omit")
	if strings.Contains(err.Error(), "tenant-of-mine") {
		t.Errorf("the header's value is in %v", err)
	}
}

func TestAChangeThatCannotWorkIsBadInput(t *testing.T) {
	for words, changes := range map[string]records.RequestChanges{
		"NOT_SET_HERE, which is not set": {Headers: map[string]string{"A": "$NOT_SET_HERE"}},
		"no request can carry":           {Headers: map[string]string{"A B": "c"}},
		"cannot change stream":           {Omit: []string{"stream"}},
		"cannot change prompt":           {Request: map[string]any{"prompt": "other"}},
	} {
		_, _, err := askCanned(t, records.Server{}.WithChanges(changes), protocol.Prompt{Text: "p"}, nil)
		testkit.WantError(t, err, problem.ExitBadInput, words)
	}
	_, _, err := askCanned(t, records.Server{API: records.OllamaAPI}, protocol.Prompt{IDs: []int32{1}}, nil)
	testkit.WantError(t, err, problem.ExitBadInput, "only text")
}

func TestAChatGoesThroughEachServersOwnTemplate(t *testing.T) {
	const top = `"logprobs": {"content": [{"top_logprobs": [{"token": "token_id:8", "logprob": -2}, {"token": "token_id:7", "logprob": -1}]}]}`
	chat := protocol.Prompt{Text: "Hi", Messages: []records.Message{{Role: "user", Content: "Hi"}}}
	for api, c := range map[records.API]struct {
		route   string
		answers map[string]string
		want    string
	}{
		records.OpenAIAPI: {"/v1/chat/completions", map[string]string{"/v1/chat/completions": events(
			`{"choices": [{"delta": {"role": "assistant", "content": null}}]}`,
			`{"choices": [{"delta": {"reasoning_content": "a"}, "token_ids": [7], `+top+`}]}`,
			`{"choices": [{"delta": {"content": "b"}, "token_ids": [7], `+top+`, "finish_reason": "length"}]}`)}, "ab [7 7] 2"},
		records.LlamaAPI: {"/apply-template", map[string]string{"/apply-template": `{"prompt": "<user>Hi"}`, "/completion": events(
			`{"content": "a", "tokens": [7]}`, `{"content": "b", "tokens": [8]}`, `{"stop": true, "stop_type": "limit"}`)}, "ab [7 8] 0"},
		records.OllamaAPI: {"/api/chat", map[string]string{"/api/chat": `{"message": {"thinking": "a"}}` + "\n" + `{"message": {"content": "b"}}` + "\n" +
			`{"done": true, "done_reason": "length", "eval_count": 2}`}, "ab [] 0"},
	} {
		asked, outcome, err := askCanned(t, records.Server{API: api}, chat, c.answers)
		testkit.Must(t, err)
		g := outcome.Generations[0]
		if got := fmt.Sprint(*g.Text, " ", g.Tokens, len(g.Top)); got != c.want || fmt.Sprint(asked[c.route].body["messages"]) != "[map[content:Hi role:user]]" {
			t.Errorf("%s gave %s after %v", api, got, asked)
		}
		if api == records.LlamaAPI && asked["/completion"].body["prompt"] != "<user>Hi" {
			t.Errorf("llama.cpp was asked %v", asked["/completion"].body)
		}
	}
}
