package arms

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestAskingAgainForMissingIDsIsNoSilence(t *testing.T) {
	var askedAgain, heardOf atomic.Int64
	stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Stream bool }
		switch {
		case json.NewDecoder(r.Body).Decode(&body) != nil:
		case body.Stream:
			fmt.Fprint(w, events(`{"content": "é", "tokens": [8], "tokens_predicted": 2, "stop": true, "stop_type": "limit"}`))
		default:
			askedAgain.Add(1)
			fmt.Fprint(w, `{"content": "é", "tokens": [7, 8]}`)
		}
	}))
	defer stub.Close()

	server := Server{Server: records.Server{API: records.LlamaAPI, URL: stub.URL}, Watch: &Watch{Alive: func() { heardOf.Store(askedAgain.Load()) }}}
	request := protocol.Request{MaxTokens: 2, Repeat: 1, Prompts: []protocol.Prompt{{Text: "a"}, {Text: "b"}, {Text: "a"}}}
	outcome, err := server.Run(t.Context(), request, io.Discard)
	testkit.Must(t, err)
	if last := outcome.Generations[2].Tokens; !slices.Equal(last, []int32{7, 8}) || askedAgain.Load() != 2 || heardOf.Load() != 2 {
		t.Errorf("got %v after %d further requests, of which the watch heard of %d", last, askedAgain.Load(), heardOf.Load())
	}
}
