package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// A mockDecider speaks /v1/systemone, without capbench's types. It makes a token of every two bytes of the state, and
// its probabilities are a hash of the state.
type mockDecider struct {
	fault      string
	graphsUpTo int // tokens. It replays a graph for each 1,024 of a request that is no longer
	decimals   int // to round to, if not 0

	long, arrivals atomic.Int64 // in flight, and so far
	replays        atomic.Int64
	abandoned      atomic.Bool
}

const (
	mockPromptTokens = 100
	mockLongTokens   = 16384
)

func (m *mockDecider) start(t *testing.T) string {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return server.URL
}

func (m *mockDecider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		State     string
		Questions map[string]struct {
			Type     string
			Criteria any
		}
	}
	if r.URL.Path == "/metrics" {
		fmt.Fprintln(w, "replays_total", m.replays.Load())
		return
	}
	if r.URL.Path != "/v1/systemone" || json.NewDecoder(r.Body).Decode(&request) != nil {
		http.NotFound(w, r)
		return
	}
	tokens := mockPromptTokens + len(request.State)/2
	if m.fault == "short-context" && tokens > 2000 {
		http.Error(w, `{"detail": "the state is over 2000 tokens"}`, http.StatusUnprocessableEntity)
		return
	}
	if !m.work(r, tokens) {
		return
	}
	if tokens <= m.graphsUpTo {
		m.replays.Add(int64(tokens+1023) / 1024)
	}
	answers := map[string]any{}
	for id, question := range request.Questions {
		answers[id] = m.answer(question.Type, optionsOf(question.Criteria), m.logit(request.State+id, tokens))
	}
	response := map[string]any{"answers": answers}
	if m.fault != "no-usage" {
		response["usage"] = map[string]int{"input_tokens": tokens}
	}
	_ = json.NewEncoder(w).Encode(response)
}

// work keeps the two longest requests in flight until short ones have come beside them, and the third until its client
// leaves. It reports whether the client is still there.
func (m *mockDecider) work(r *http.Request, tokens int) bool {
	if tokens < mockLongTokens {
		if m.long.Load() > 0 || tokens < 2*mockPromptTokens {
			time.Sleep(5 * time.Millisecond)
		}
		return true
	}
	m.long.Add(1)
	defer m.long.Add(-1)
	lasts := 300 * time.Millisecond
	if m.arrivals.Add(1)%3 == 0 {
		lasts = time.Minute
	}
	select {
	case <-time.After(lasts):
		return true
	case <-r.Context().Done():
		m.abandoned.Store(true)
		return false
	}
}

// logit is how far the first option is ahead of the others.
func (m *mockDecider) logit(question string, tokens int) float64 {
	logit := 1 + float64(crc32.ChecksumIEEE([]byte(question))%1000)/500
	switch {
	case m.fault == "drifts-when-long" && tokens > 10240:
		return logit + 0.2
	case m.fault == "flips" && tokens > 1024 && tokens <= 4096,
		m.fault == "crosstalk" && m.long.Load() > 0 && tokens < mockLongTokens,
		m.fault == "leftovers" && m.arrivals.Load() == 3:
		return -logit
	case m.fault == "barely-first":
		return logit / 1000
	case m.fault == "barely-last":
		return -logit / 1000
	case m.fault == "constant":
		return 1
	}
	return logit
}

func optionsOf(criteria any) (keys []string) {
	switch criteria := criteria.(type) {
	case map[string]any:
		return slices.Sorted(maps.Keys(criteria))
	case []any:
		for level := range criteria {
			keys = append(keys, strconv.Itoa(level))
		}
		return keys
	}
	return []string{"true", "false"}
}

func (m *mockDecider) answer(kind string, keys []string, logit float64) map[string]any {
	probabilities, total := map[string]float64{}, math.Exp(logit)+float64(len(keys)-1)
	for i, key := range keys {
		p := 1 / total
		if i == 0 {
			p *= math.Exp(logit)
		}
		if scale := math.Pow10(m.decimals); m.decimals > 0 {
			p = math.Round(p*scale) / scale
		}
		probabilities[key] = p
	}
	if kind == "noul" {
		return map[string]any{"type": kind, "noul": probabilities["true"]}
	}
	return map[string]any{"type": kind, "probabilities": probabilities, "confidence": m.decimals}
}
