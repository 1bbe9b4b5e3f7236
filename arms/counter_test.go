package arms

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// countingServer makes three tokens for each request, and counts two replays for it on one of two ranks.
type countingServer struct {
	late bool // its counter has no page until a request has come, and by then stands high
	// hold, if set, is called before request number n is answered.
	hold func(n int)

	mutex sync.Mutex
	asked int
	ranks [2]int
}

func (s *countingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	n, ranks := s.asked, s.ranks
	if r.Method == http.MethodPost {
		s.asked++
		s.ranks[n%2] += 2
	}
	s.mutex.Unlock()
	var request struct{ Prompt string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	switch {
	case r.URL.Path == "/health":
	case r.URL.Path == "/metrics" && (n > 0 || !s.late):
		fmt.Fprintf(w, "n{dp_rank=\"0\"} %d\nn{dp_rank=\"1\"} %d\n", 1000+ranks[0], ranks[1])
	case r.Method != http.MethodPost:
		http.NotFound(w, r)
	case request.Prompt == "too long":
		http.Error(w, `{"message": "This model's maximum context length is 8 tokens."}`, http.StatusBadRequest)
	case request.Prompt == "nearly too long":
		fmt.Fprint(w, `data: {"choices": [{"text": "\udcff", "token_ids": [1], "finish_reason": "length"}]}`+"\n\n")
	default:
		if s.hold != nil {
			s.hold(n)
		}
		fmt.Fprint(w, `data: {"choices": [{"token_ids": [1, 2, 3], "finish_reason": "length"}]}`+"\n\n")
	}
}

func (s *countingServer) run(t *testing.T, request protocol.Request) (Outcome, error) {
	server := httptest.NewServer(s)
	defer server.Close()
	request.MaxTokens = 3
	arm := Server{Server: records.Server{URL: server.URL, ReplayMetric: "n"}, Concurrency: request.Concurrency}
	return arm.Run(t.Context(), request, io.Discard)
}

func counts(o Outcome) string {
	all := []*int{o.Replays, o.WarmupReplays}
	for _, g := range o.Generations {
		all = append(all, g.Replays)
	}
	text, _ := json.Marshal(all)
	return string(text)
}

func TestACounterIsReadSoThatTheWarmUpCannotSupplyIt(t *testing.T) {
	for want, c := range map[string]struct {
		late        bool
		concurrency int
	}{
		"[8,4,2,2,2,2]":             {false, 1},
		"[null,null,null,2,2,2]":    {true, 1},
		"[8,4,null,null,null,null]": {false, 2},
		"[4,0,null,null,null,null]": {true, 2},
	} {
		request := protocol.Request{Prompts: []protocol.Prompt{{Text: "a"}, {Text: "b"}}, Repeat: 2, Timed: true, Warmup: 1, Concurrency: c.concurrency}
		outcome, err := (&countingServer{late: c.late}).run(t, request)
		if got := counts(outcome); err != nil || got != want {
			t.Errorf("%+v: got %s, %v; want %s", c, got, err, want)
		}
	}
}

func TestAWarmRepeatDoesNotWaitForTheOneBefore(t *testing.T) {
	// Requests 2 and 3 are the first warm repeat. One of them ends only once the next repeat has begun.
	begun := make(chan struct{})
	server := &countingServer{hold: func(n int) {
		switch n {
		case 4:
			close(begun)
		case 2:
			select {
			case <-begun:
			case <-time.After(20 * time.Second):
				t.Error("a slot stood empty")
			}
		}
	}}
	_, err := server.run(t, protocol.Request{Prompts: []protocol.Prompt{{Text: "a"}, {Text: "b"}}, Repeat: 3, Timed: true, Warmup: 1, Concurrency: 2})
	testkit.Must(t, err)
}

func TestAFullContextSpoilsOnlyATimedLeg(t *testing.T) {
	request := protocol.Request{Prompts: []protocol.Prompt{{Text: "nearly too long"}, {Text: "too long"}, {Text: "a"}}, Repeat: 1}
	outcome, err := (&countingServer{}).run(t, request)
	testkit.Must(t, err)
	g := outcome.Generations
	if got := fmt.Sprint([]string{g[0].FinishReason, *g[0].Text, g[1].FinishReason, g[2].FinishReason}); got != "[context \uFFFD[ff] context length]" {
		t.Errorf("got %s", got)
	}
	request.Timed = true
	_, err = (&countingServer{}).run(t, request)
	testkit.WantText(t, fmt.Sprint(err), "prompt 1 does not fit in the server's context")
}

func TestResultsAreTimedByOurOwnClock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results")
	testkit.Write(t, path, "")
	stop := watchResults(path, nil)
	before := time.Now()
	testkit.Must(t, os.WriteFile(path, []byte("{}\n{}\n{"), 0o600))
	times := stop()
	if len(times) != 2 || times[0].Before(before) {
		t.Fatalf("two lines came at %v", times)
	}

	generations := []records.Generation{{WallSeconds: 9}, {WallSeconds: 9}}
	setWallTimes(generations, []time.Time{before, before.Add(time.Second)})
	if generations[0].WallSeconds != 0 || generations[1].WallSeconds != 1 {
		t.Errorf("got %+v", generations)
	}
}
