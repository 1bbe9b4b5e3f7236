package completions

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/capbench/capbench/records"
)

func TestAServerIsHeldToTheIDsThatItWasSent(t *testing.T) {
	ids := Request{IDs: []int32{5, 6, 7}, MaxTokens: 1}
	for _, c := range []struct {
		api     records.API
		request Request
		event   string
		want    string
	}{
		{records.OpenAIAPI, ids, `"usage": {"prompt_tokens": 0}`, "3 ids, but counts 0"},
		{records.OpenAIAPI, ids, `"usage": {"prompt_tokens": 4}`, "3 ids, but counts 4"},
		{records.LlamaAPI, ids, `"tokens_evaluated": 1`, "3 ids, but counts 1"},
		{records.OpenAIAPI, ids, `"usage": {"prompt_tokens": 3}`, "<nil>"},
		{records.OpenAIAPI, ids, `"usage": null`, "<nil>"},
		{records.OpenAIAPI, Request{Text: "hi", MaxTokens: 1}, `"usage": {"prompt_tokens": 9}`, "<nil>"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "data: {%s, %s}\n\n", `"choices": [{"token_ids": [1]}], "tokens": [1]`, c.event)
		}))
		if _, err := New(c.api, server.URL, "", Changes{}).Complete(t.Context(), c.request); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s gave %v, want %s", c.event, err, c.want)
		}
		server.Close()
	}
}
