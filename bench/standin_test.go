package bench_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/capbench/capbench/arms/protocol"
)

// The test binary is an engine if its first argument says so: a server with a port, and without one a protocol engine.
func init() {
	if len(os.Args) < 2 || os.Args[1] != "stand-in" {
		return
	}
	e := &standIn{graphs: os.Getenv("GRAPHS") == "1", fault: os.Getenv("FAULT"), hides: os.Getenv("HIDES"), seen: map[string]bool{}}
	e.step, _ = time.ParseDuration(os.Getenv("STEP")) // none if unset
	if len(os.Args) == 2 {
		e.serveAsReleased()
		os.Exit(0)
	}
	e.work = sync.NewCond(&e.mutex)
	go e.loop()
	fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Args[2], e))
	os.Exit(1)
}

// A standIn batches its requests. Its model picks by a hash of the history, with the next id 0.1 nats behind. Its
// fault, if it has one, is in its graphs.
type standIn struct {
	graphs bool
	fault  string
	hides  string // the logits, or the prompt's ids, without which it cannot be fed
	step   time.Duration

	mutex             sync.Mutex
	work              *sync.Cond
	running           []*sequence
	seen              map[string]bool
	peak, previous    int
	replays, captures int
	memory            int64
	leaked            [][]byte
}

type sequence struct {
	Model       string
	Prompt      any
	MaxTokens   int `json:"max_tokens"`
	Logprobs    int
	Temperature float64
	Seed        uint32
	Salt        string `json:"cache_salt"`

	ids    []uint32
	state  uint32
	made   int
	events chan map[string]any
}

func mix(state, value uint32) uint32 {
	return crc32.Update(state, crc32.IEEETable, []byte{byte(value), byte(value >> 8), byte(value >> 16)})
}

func (e *standIn) has(fault string) bool { return e.graphs && e.fault == fault }

func (e *standIn) isNew(key ...any) bool {
	defer func() { e.seen[fmt.Sprint(key...)] = true }()
	return !e.seen[fmt.Sprint(key...)]
}

func (e *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/v1/models":
		fmt.Fprint(w, map[bool]string{false: `{"data": [{"id": "base"}]}`, true: `{"data": [{"id": "base"}, {"id": "adapter"}]}`}[e.fault == "adapter"])
	case "/metrics":
		e.mutex.Lock()
		defer e.mutex.Unlock()
		fmt.Fprintf(w, "replays %d\ncaptures %d\nmemory %d\n", e.replays, e.captures, e.memory)
	case "/v1/completions":
		s := &sequence{}
		if json.NewDecoder(r.Body).Decode(s) != nil || e.fault == "no-sampling" && s.Temperature > 0 {
			http.Error(w, "this server is greedy", http.StatusBadRequest)
			return
		}
		if s.Temperature > 0 && (e.fault == "cannot-sample" || e.has("cannot-sample-in-graphs")) {
			http.Error(w, "the sampler broke", http.StatusInternalServerError)
			return
		}
		e.admit(s)
		for choice := range s.events {
			event, _ := json.Marshal(map[string]any{"choices": []any{choice}})
			fmt.Fprintf(w, "data: %s\n\n", event)
			w.(http.Flusher).Flush()
		}
	}
}

func (s *sequence) read() {
	switch prompt := s.Prompt.(type) {
	case string:
		for word := range strings.FieldsSeq(prompt) {
			s.ids = append(s.ids, crc32.ChecksumIEEE([]byte(word))%1000)
		}
	case []any:
		for _, id := range prompt {
			s.ids = append(s.ids, uint32(id.(float64)))
		}
	}
	s.state, s.events = uint32(len(s.Model)), make(chan map[string]any, s.MaxTokens)
	for _, id := range s.ids {
		s.state = mix(s.state, id)
	}
}

func (e *standIn) admit(s *sequence) {
	s.read()
	e.mutex.Lock()
	defer e.mutex.Unlock()
	length := len(s.ids)
	sharesPrefix := func(other *sequence) bool { return other.Salt == s.Salt }
	switch {
	case e.has("hang") && length == 9:
		time.Sleep(time.Minute)
	case e.has("length-7") && length == 7,
		e.has("length-336") && length == 336,
		e.has("new-shape") && e.isNew(length) && len(e.running) > 16,
		e.has("prefix-hit") && length > 300 && !e.isNew(s.Salt, s.ids[:300]),
		e.has("shared-prefix") && length > 100 && slices.ContainsFunc(e.running, sharesPrefix),
		e.has("join") && len(e.running) > 1 && e.running[0].made > 1,
		e.has("slot") && len(e.running) > 0 && e.peak == 8 && length > 99:
		s.state += 7
	case e.has("one-token") && s.MaxTokens == 1 && len(e.running) > 0:
		e.running[0].state += 7
	case e.has("first-rows-seed") && len(e.running) > 0 && e.running[0].Temperature > 0:
		s.Seed = e.running[0].Seed
	case e.has("memory-per-length") && e.isNew(length), e.has("memory-per-long-length") && length > 256 && e.isNew(length),
		e.has("bounded-cache") && len(e.seen) < 40 && e.isNew(length), e.has("padded-shapes") && e.isNew((length+7)/8):
		e.memory += 1 << 20
	case e.has("host-leak"):
		e.leaked = append(e.leaked, slices.Repeat([]byte{1}, 1<<20))
	}
	e.running = append(e.running, s)
	e.pick(s, 1)
	e.work.Signal()
}

func (e *standIn) loop() {
	for {
		e.mutex.Lock()
		for len(e.running) == 0 {
			e.work.Wait()
		}
		e.decode()
		e.mutex.Unlock()
		time.Sleep(e.step)
	}
}

func (e *standIn) decode() {
	batch := slices.Clone(e.running)
	size := len(batch)
	if e.has("drain") && e.peak >= 6 && size < e.previous {
		os.Exit(134)
	}
	e.peak, e.previous = max(e.peak, size), size
	stopped := e.has("eager-above-4") && size > 4 || e.has("graphs-stop") && batch[0].made > 200
	switch {
	case e.has("late-counter"):
		time.AfterFunc(2*time.Millisecond, e.countReplay)
	case e.graphs && !stopped:
		e.replays++
	}
	if e.has("recapture") {
		e.captures++
	}
	for _, s := range batch {
		if e.has("edge-in-batch") && size > 16 && s.made > 1 && len(s.ids)+s.made == 256 {
			s.state++
		}
		if e.has("long-context") && len(s.ids)+s.made > 600 || e.has("adapter") && s.Model == "adapter" && s.made == 300 {
			s.state++
		}
		e.pick(s, size)
	}
}

func (e *standIn) countReplay() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.replays++
}

func (e *standIn) pick(s *sequence, batch int) {
	best, gap := s.state%1000, 0.1
	token := best
	frozen := e.has("frozen-draw") && s.made > 0 || e.has("frozen-in-batches") && batch > 1
	switch {
	case s.Temperature > 0 && !frozen:
		token += uint32(rand.NewPCG(uint64(s.Seed), uint64(s.made)).Uint64() % 2)
	case e.fault == "near-ties" && batch%2 == 0 && best%16 == 0: // in every arm, as with sums in another order
		token++
	case e.has("drift"):
		gap = 0.4
	}
	choice := map[string]any{"text": " " + strconv.Itoa(int(token)), "token_ids": []uint32{token}}
	if s.made == 0 && e.hides != "prompt" {
		choice["prompt_token_ids"] = s.ids
	}
	if s.Logprobs > 0 && e.hides != "logits" {
		name := func(id uint32) string { return fmt.Sprint("token_id:", id) }
		const banned = 5000 // as end-of-text is, to go on past it
		top := map[string]float64{name(banned): 0, name(best): -1, name(best + 1): -1 - gap, name(best + 2): -4}
		choice["logprobs"] = map[string]any{"top_logprobs": []any{top}}
	}
	s.state, s.made = mix(s.state, token), s.made+1
	s.events <- choice
	if s.made == s.MaxTokens {
		close(s.events)
		e.running = slices.DeleteFunc(e.running, func(other *sequence) bool { return other == s })
	}
}

// serveAsReleased knows only the protocol's first keys, and has a context of 600 tokens.
func (e *standIn) serveAsReleased() {
	leg, err := protocol.Accept()
	if err != nil {
		panic(err)
	}
	for repeat := range leg.Request.Repeat {
		for i, prompt := range leg.Request.Prompts {
			s := &sequence{Prompt: prompt.Text, MaxTokens: leg.Request.MaxTokens}
			s.read()
			if len(s.ids) > 600 || e.has("short-context") && len(s.ids) > 500 {
				panic("the prompt is too long")
			}
			result := protocol.Result{Repeat: repeat, Prompt: i, DecodeSeconds: 1e-6}
			for range s.MaxTokens {
				e.pick(s, 1)
				result.Tokens = append(result.Tokens, int32((<-s.events)["token_ids"].([]uint32)[0]))
			}
			if err := leg.Report(result); err != nil {
				panic(err)
			}
		}
	}
}
