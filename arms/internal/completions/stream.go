package completions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/capbench/capbench/records"
)

// missing stands for an id that a stream left out.
const missing = -1

// A Request asks for one completion.
type Request struct {
	Text      string
	IDs       []int32           // the prompt, if given; else Text is
	Messages  []records.Message // of a chat, which the server puts in its own template. IDs are then only for feeding tokens
	MaxTokens int
	Top       int // how many of each step's best tokens to report, which slows a server

	Temperature float64 // 0 is greedy
	Seed        int64
	Model       string // in place of the client's
	Cache       bool   // it may share a prefix with the client's earlier requests that allowed that too

	// Progress, if set, is told how many tokens have come so far.
	Progress func(tokens int)

	salt   string  // requests share a prefix cache only if they share this
	then   []int32 // tokens that follow the prompt
	expect []int32 // if given, the answer is dropped at the first token that differs
}

// An Answer is one completion, with the times at which it arrived.
type Answer struct {
	Tokens []int32 // nil if the server gives no ids
	Count  int
	// Guessed says that Count is only that of the events, since the server gave neither ids nor a count.
	Guessed bool
	Text    []byte
	Top     [][]records.Logit // log-probabilities, which differ from logits by a constant at each step
	Finish  string
	// PromptCount is how many tokens the server took the prompt for, or nil if it does not say.
	PromptCount *int

	Sent, Ended time.Time
	First, Last time.Time       // when those tokens arrived
	Events      int             // how many times tokens arrived
	FirstCount  int             // tokens that came with the first, or 0 if the stream does not show that
	Gaps        []time.Duration // one for each of the rest
	Timings     *Timings        // nil unless the server gives its own

	promptIDs    []int32
	firstGuessed bool
}

// Timings are a server's own, with times in milliseconds.
type Timings struct {
	Prefill float64 `json:"prompt_ms"`
	Decode  float64 `json:"predicted_ms"` // from the first token to the last
	// Drafted is how many of the tokens were guessed right beforehand, and so took no pass of their own.
	Drafted int `json:"draft_n_accepted"`
}

// A chunk is one event of a stream.
type chunk struct {
	ids, promptIDs []int32
	text, finish   string
	top            [][]records.Logit // for each of ids
	total          int               // tokens so far, or 0 if it does not say
	promptCount    *int              // tokens of the prompt, if it says
	summary        bool              // it only sums up, so no token arrived with it
	restates       bool              // it has all of the answer so far, and not only what is new
	timings        *Timings
}

// Complete streams one completion. On an error the answer is of no use.
func (c *Client) Complete(ctx context.Context, request Request) (*Answer, error) {
	request, err := c.templated(ctx, request)
	if err != nil {
		return nil, err
	}
	answer, body := &Answer{}, c.body(request)
	answer.Sent = time.Now()
	stream, err := c.open(ctx, c.api.path(request), body)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	err = c.readStream(stream, request, answer)
	answer.Ended = time.Now()
	return answer, cmp.Or(err, answer.checkPrompt(request))
}

// checkPrompt holds the server to the ids that it was sent. One that reads only text may take them for no prompt at all.
func (a *Answer) checkPrompt(request Request) error {
	sent := len(request.IDs) + len(request.then)
	if len(request.IDs) == 0 || request.isChat() || a.PromptCount == nil || *a.PromptCount == sent || a.Finish == records.FullContext {
		return nil
	}
	return fmt.Errorf("the server was sent a prompt of %d ids, but counts %d tokens in it: if it takes only text, set server.text_only", sent, *a.PromptCount)
}

// contextError matches how llama.cpp, vLLM, SGLang and OpenAI's own API refuse a request that is too long.
var contextError = regexp.MustCompile(`(?i)context[ _](size|length|window)|max(imum)?[ _]model[ _]len|maximum allowed length`)

// IsFullContext reports whether a completion failed because the server's context has no room for it.
func IsFullContext(err error) bool {
	if refusal, answered := errors.AsType[*StatusError](err); answered {
		return contextError.MatchString(refusal.Body)
	}
	said, reported := errors.AsType[reportedError](err)
	return reported && contextError.MatchString(string(said))
}

// IsServerError reports whether the server itself said that it had failed, by its status or in its stream.
func IsServerError(err error) bool {
	status, answered := errors.AsType[*StatusError](err)
	_, reported := errors.AsType[reportedError](err)
	return reported || answered && status.Status >= http.StatusInternalServerError
}

func (c *Client) readStream(stream io.Reader, request Request, answer *Answer) error {
	source := &eventStream{body: stream}
	events := source.events()
	if c.api == (ollama{}) {
		events = source.lines()
	}
	for data, err := range events {
		if said, reported := errors.AsType[reportedError](err); reported {
			return fmt.Errorf("the server reported an error: %w", reportedError(c.quote(string(said))))
		}
		if err != nil {
			return fmt.Errorf("the stream broke after %d tokens: %w", answer.Count, err)
		}
		next, err := c.api.parse(data)
		if err != nil {
			return fmt.Errorf("the server sent a broken event (%w): %s", err, c.quote(string(data)))
		}
		from := len(answer.Tokens)
		if err := answer.add(next, source.readAt, request.MaxTokens); err != nil {
			return err
		}
		if request.Progress != nil {
			request.Progress(answer.Count)
		}
		if parting(answer.Tokens, request.expect, from) >= 0 {
			return nil
		}
	}
	// A few events may have two tokens, as where a character takes both. More than that, and the first may have any number.
	if answer.firstGuessed && 100*answer.Events < 97*answer.Count {
		answer.FirstCount = 0
	}
	switch {
	case answer.First.IsZero() && answer.Count == 0:
		return fmt.Errorf("the server streamed no token%s: check that server.api is the one that it speaks", c.ending(source))
	case answer.Finish == "" && answer.Count < request.MaxTokens:
		return fmt.Errorf("the stream ended after %d tokens of %d, with no reason given%s", answer.Count, request.MaxTokens, c.ending(source))
	}
	return nil
}

func (a *Answer) add(c chunk, arrived time.Time, maxTokens int) error {
	if c.restates {
		c = c.after(a)
	}
	added := max(len(c.ids), c.total-a.Count)
	if added == 0 && c.total == 0 && c.text != "" && a.Tokens == nil && a.Count < maxTokens {
		added, a.Guessed = 1, true
	} else if added > 0 || c.total > 0 {
		a.Guessed = false
	}
	switch {
	case added > maxTokens-a.Count:
		return fmt.Errorf("the server sent more than the %d tokens that were asked for", maxTokens)
	case len(a.Text)+len(c.text) > maxAnswerBytes:
		return fmt.Errorf("the server sent over %d MiB of text", maxAnswerBytes>>20)
	case len(c.ids) > 0 && slices.Min(c.ids) < 0:
		return errors.New("the server sent a negative token id")
	}
	a.Count, a.Text = a.Count+added, append(a.Text, c.text...)
	if len(c.ids) > 0 || a.Tokens != nil {
		a.Tokens = append(append(a.Tokens, slices.Repeat([]int32{missing}, a.Count-len(c.ids)-len(a.Tokens))...), c.ids...)
	} else if c.summary && c.total > 0 {
		a.Count = c.total
	}
	if len(c.top) > 0 && len(c.top) == len(c.ids) {
		a.Top = append(append(a.Top, make([][]records.Logit, a.Count-len(c.top)-len(a.Top))...), c.top...)
	}
	if c.finish != "" {
		a.Finish = c.finish
	}
	a.PromptCount = cmp.Or(c.promptCount, a.PromptCount)
	if c.timings != nil {
		a.Timings = c.timings
	}
	if a.promptIDs == nil {
		a.promptIDs = c.promptIDs
	}

	switch {
	case added == 0:
	case a.First.IsZero():
		a.First, a.Last, a.FirstCount = arrived, arrived, added
		a.Events, a.firstGuessed = 1, a.Guessed
	case !c.summary:
		a.Gaps = append(a.Gaps, slices.Repeat([]time.Duration{arrived.Sub(a.Last) / time.Duration(added)}, added)...)
		a.Last = arrived
		a.Events++
	}
	return nil
}

// parting returns the first step, of those from one on, at which a known token is not the expected one, or -1.
func parting(tokens, expected []int32, from int) int {
	for step := from; step < min(len(tokens), len(expected)); step++ {
		if tokens[step] != missing && tokens[step] != expected[step] {
			return step
		}
	}
	return -1
}
