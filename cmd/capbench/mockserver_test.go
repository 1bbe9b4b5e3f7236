package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// The test binary is a server if its first argument says so.
func init() {
	if len(os.Args) < 2 || os.Args[1] != "mock-server" {
		return
	}
	at := slices.Index(os.Args, "--port")
	if at < 0 {
		fmt.Println("mock 1.0")
		os.Exit(0)
	}
	worker := exec.Command("sleep", "100")
	if err := worker.Start(); err == nil {
		appendLine("pids", fmt.Sprintln(os.Getpid(), worker.Process.Pid))
	}
	server := &mockServer{quirk: os.Getenv("QUIRK"), graphs: !slices.Contains(os.Args, "--disable-decode-cuda-graph")}
	fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Args[at+1], server))
	os.Exit(1)
}

// mockServer speaks vLLM's completions API. Its model picks a hash of the history, with the next id 0.1 nats behind.
type mockServer struct {
	quirk, key string
	graphs     bool
	together   int64 // if set, no answer starts until so many requests have come for it

	polls, requests, steps atomic.Int64
}

type mockRequest struct {
	Model     string `json:"model"`
	Prompt    any    `json:"prompt"`
	MaxTokens int    `json:"max_tokens"`
	Logprobs  int    `json:"logprobs"`
}

func (m *mockServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case m.key != "" && r.Header.Get("Authorization") != "Bearer "+m.key:
		http.Error(w, "bad key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	case r.URL.Path == "/health" && (m.polls.Add(1) == 1 || m.quirk == "never-healthy"):
		http.Error(w, "loading", http.StatusServiceUnavailable)
	case r.URL.Path == "/health":
	case r.URL.Path == "/v1/models":
		fmt.Fprint(w, `{"data": [{"id": "served-name"}]}`)
	case r.URL.Path == "/metrics":
		mode := map[bool]string{true: "decode_cuda_graph", false: "decode_none"}[m.graphs && m.quirk != "falls-back"]
		fmt.Fprintf(w, "# TYPE x counter\nsglang:cuda_graph_passes_total{mode=%q,tp_rank=\"0\"} %d.0\n", mode, m.steps.Load())
	case r.URL.Path == "/v1/completions":
		var body json.RawMessage
		var request mockRequest
		if json.NewDecoder(r.Body).Decode(&body) != nil || json.Unmarshal(body, &request) != nil || request.Model != "served-name" {
			http.Error(w, "no such model", http.StatusNotFound)
			return
		}
		appendLine("requests", string(body)+"\n")
		m.complete(w, request)
	default:
		http.NotFound(w, r)
	}
}

func (m *mockServer) complete(w http.ResponseWriter, request mockRequest) {
	var history []int
	if text, isText := request.Prompt.(string); isText {
		history = []int{len(text)}
	} else {
		ids, _ := json.Marshal(request.Prompt)
		_ = json.Unmarshal(ids, &history)
	}
	prompt, number := slices.Clone(history), m.requests.Add(1)
	for deadline := time.Now().Add(10 * time.Second); m.together > 0 && request.Logprobs == 0 && m.requests.Load() < (number+m.together-1)/m.together*m.together; {
		time.Sleep(time.Millisecond)
		if time.Now().After(deadline) {
			http.Error(w, "too few requests are in flight", http.StatusBadRequest)
			return
		}
	}
	for step := range request.MaxTokens {
		best := int(crc32.ChecksumIEEE(fmt.Append(nil, history)) % 1000)
		token := best
		if step == 2 && request.Logprobs == 0 && number%2 == 0 || step == 2 && strings.HasPrefix(m.quirk, "always-") && len(history) == 3 {
			token += map[string]int{"tie": 1, "wrong": 2, "always-tie": 1}[m.quirk]
		}
		history = append(history, token)
		choice := map[string]any{"text": fmt.Sprint(" t", token), "token_ids": []int{token}, "prompt_token_ids": prompt}
		if request.Logprobs > 0 {
			name := func(id int) string { return fmt.Sprint("token_id:", id) }
			choice["logprobs"] = map[string]any{"top_logprobs": []any{map[string]float64{name(best): -1, name(best + 1): -1.1, name(best + 2): -4}}}
		}
		if step == request.MaxTokens-1 {
			choice["finish_reason"] = "length"
		}
		if m.quirk == "no-ids" {
			delete(choice, "token_ids")
		}
		if step == 2 && m.misbehave(w) {
			return
		}
		event, _ := json.Marshal(map[string]any{"choices": []any{choice}})
		fmt.Fprintf(w, "data: %s\r\n\r\n", event)
		w.(http.Flusher).Flush()
		m.steps.Add(int64(min(step, 1)))
		time.Sleep(cmp.Or(time.Duration(m.together), 1) * time.Millisecond)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// misbehave reports whether the answer has been cut off.
func (m *mockServer) misbehave(w http.ResponseWriter) bool {
	switch m.quirk {
	case "crash":
		fmt.Println("server: out of memory")
		os.Exit(7)
	case "hang":
		time.Sleep(time.Minute)
	case "broken":
		fmt.Fprint(w, "data: {\"choices\": [{\"te\n\n")
	case "error":
		fmt.Fprint(w, "data: {\"error\": {\"message\": \"engine died\"}}\n\n")
	case "abort":
		fmt.Fprint(w, "data: {\"choices\": [{\"finish_reason\": \"abort\"}]}\n\n")
	case "fatal":
		fmt.Println("CUDA error: an illegal memory access")
		return false
	case "cut":
	default:
		return false
	}
	return true
}
