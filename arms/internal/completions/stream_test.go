package completions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

var streams = []struct {
	name   string
	api    records.API
	events []string
	want   string
}{
	{"vLLM, with two tokens in a chunk", records.OpenAIAPI, []string{
		`{"choices":[{"text":"a","token_ids":[1],"finish_reason":null,"logprobs":null}],"usage":{"completion_tokens":1}}`,
		`{"choices":[{"text":"bc","token_ids":[2,3],"finish_reason":"length"}],"usage":{"completion_tokens":3}}`,
		`{"choices":[],"usage":{"completion_tokens":3}}`, `[DONE]`,
	}, `[1 2 3] 3 "abc" length 2 gaps`},
	{"only text, counted at the end", records.OpenAIAPI, []string{
		`{"choices":[{"text":"a"}]}`, `{"choices":[{"text":"bc"}]}`, `{"choices":[{"text":"","finish_reason":"length"}],"usage":{"completion_tokens":3}}`,
	}, `[] 3 "abc" length 1 gaps`},
	{"an early end of text", records.OpenAIAPI, []string{`{"choices":[{"text":"a","token_ids":[1],"finish_reason":"stop"}]}`}, `[1] 1 "a" stop 0 gaps`},
	{"llama-server, leaving out half a character", records.LlamaAPI, []string{
		`{"content":"a","tokens":[1],"tokens_predicted":1}`, `{"content":"é","tokens":[3],"tokens_predicted":3}`,
		`{"content":"","tokens":[],"stop":true,"stop_type":"limit","tokens_predicted":3,"timings":{"prompt_ms":1,"predicted_ms":2}}`,
	}, `[1 -1 3] 3 "aé" length 2 gaps`},
}

func sse(events []string) string {
	return ": ping\r\n\r\ndata: " + strings.Join(events, "\r\n\r\ndata:") + "\n\n"
}

func read(api records.API, stream string) (*Answer, error) {
	answer := &Answer{}
	return answer, New(api, "", "", Changes{}).readStream(strings.NewReader(stream), Request{MaxTokens: 3}, answer)
}

func TestEachServersStreamIsRead(t *testing.T) {
	for _, s := range streams {
		a, err := read(s.api, sse(s.events))
		if got := fmt.Sprintf("%v %d %q %s %d gaps", a.Tokens, a.Count, a.Text, a.Finish, len(a.Gaps)); err != nil || got != s.want {
			t.Errorf("%s: got %s, %v", s.name, got, err)
		}
	}
}

func TestABadStreamIsAnError(t *testing.T) {
	for event, want := range map[string]string{
		`{"choices":[{"token_ids":[1,2,3,4]}]}`: "more than the 3",
		`{"choices":[{"token_ids":[-5]}]}`:      "negative",
		`{"content":"a","tokens":[1]}`:          "server.api",
		strings.Repeat("x", maxAnswerBytes):     "too long",
	} {
		_, err := read(records.OpenAIAPI, sse([]string{event}))
		testkit.WantText(t, fmt.Sprint(err), want)
	}
}

func TestTokensThatArriveTogetherShareTheirWait(t *testing.T) {
	var a Answer
	began := time.Now()
	testkit.Must(t, a.add(chunk{ids: []int32{1}}, began, 4))
	testkit.Must(t, a.add(chunk{ids: []int32{2, 3}}, began.Add(10), 4))
	testkit.Must(t, a.add(chunk{ids: []int32{4}}, began.Add(17), 4))
	testkit.Must(t, a.add(chunk{total: 4, summary: true}, began.Add(99), 4))
	if !slices.Equal(a.Gaps, []time.Duration{5, 5, 7}) || a.Last.Sub(a.First) != 17 {
		t.Errorf("got %+v", a)
	}
}

func TestACounterIsPickedByItsLabels(t *testing.T) {
	const page = "# HELP n_total x\nn_total{mode=\"graph\",rank=\"0\"} 1.2e2\r\nn_total{rank=\"1\",mode=\"graph\"} 120 1700000\nn_total{mode=\"eager\"} 500\nn_total_more 900\n"
	for selector, want := range map[string]string{`n_total{mode="graph"}`: "120 true", `n_total{mode="other"}`: "0 true", "absent": "0 false"} {
		reading := counter(page, selector)
		gain, _ := reading.Since(&Reading{})
		if got := fmt.Sprint(gain, reading.Published); got != want || !IsSelector(selector) {
			t.Errorf("%s is %s, want %s", selector, got, want)
		}
	}
}

func TestDataParallelRanksAddUpAndOthersDoNot(t *testing.T) {
	page := func(format string, values ...any) *Reading { return counter(fmt.Sprintf(format, values...), "n") }
	const (
		ranks   = "n{dp_rank=\"0\",tp_rank=\"0\"} %d\nn{tp_rank=\"1\",dp_rank=\"0\"} %d\nn{dp_rank=\"1\",tp_rank=\"0\"} %d\n"
		unnamed = "n{gpu=\"0\"} %d\nn{gpu=\"1\"} %d\n"
	)
	for name, c := range map[string]struct {
		before, after *Reading
		want          string
	}{
		"two ranks of two":               {page(ranks, 10, 10, 5), page(ranks, 40, 40, 12), "37 true"},
		"the rank that was behind":       {page(unnamed, 100, 0), page(unnamed, 100, 15), "15 true"},
		"a counter that began again":     {page(unnamed, 100, 0), page(unnamed, 7, 0), "7 false"},
		"a page that could not be read":  {nil, page(unnamed, 100, 0), "0 false"},
		"a counter that has yet to show": {page("other 1"), page("n 9"), "9 true"},
	} {
		if got := fmt.Sprint(c.after.Since(c.before)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAStreamSaysWhetherItsFirstEventWasCounted(t *testing.T) {
	text, usage := `{"choices":[{"text":"a"}]}`, `{"choices":[{"finish_reason":"length"}],"usage":{"completion_tokens":3}}`
	for want, events := range map[string][]string{
		"1 of 3 in 3, guessed false": {text, text, text, usage},
		"0 of 3 in 2, guessed false": {text, text, usage},
		"1 of 3 in 3, guessed true":  {text, text, text},
		"2 of 3 in 2, guessed false": {`{"choices":[{"token_ids":[1,2]}]}`, `{"choices":[{"token_ids":[3]}]}`},
	} {
		a, err := read(records.OpenAIAPI, sse(events))
		if got := fmt.Sprintf("%d of %d in %d, guessed %t", a.FirstCount, a.Count, a.Events, a.Guessed); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, s := range streams {
		f.Add(s.api == records.LlamaAPI, sse(s.events))
	}
	f.Fuzz(func(t *testing.T, isLlama bool, stream string) {
		a, err := read(map[bool]records.API{true: records.LlamaAPI}[isLlama], stream)
		if err == nil && (a.Count > 3 || a.Tokens != nil && len(a.Tokens) != a.Count || len(a.Top) > a.Count) {
			t.Errorf("accepted %+v", a)
		}
		if value, _ := counter(stream, "n").Since(&Reading{}); value < 0 {
			t.Errorf("a counter is %d", value)
		}
	})
}
