package completions

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// llama is llama-server's own API.
type llama struct{}

func (llama) path(Request) string { return "/completion" }

func (llama) body(request Request) map[string]any {
	body := map[string]any{
		"prompt": request.Text, "n_predict": request.MaxTokens, "n_probs": request.Top, "stream": true, "return_tokens": true,
		"repeat_penalty": 1, "ignore_eos": true,
	}
	if len(request.IDs) > 0 {
		body["prompt"] = slices.Concat(request.IDs, request.then)
	} else if len(request.then) > 0 {
		mixed := []any{request.Text}
		for _, id := range request.then {
			mixed = append(mixed, id)
		}
		body["prompt"] = mixed
	}
	return withSampling(body, request)
}

func (llama) parse(data []byte) (chunk, error) {
	var event struct {
		Content   textfile.Exact `json:"content"`
		Tokens    []int32        `json:"tokens"`
		Predicted int            `json:"tokens_predicted"`
		Evaluated *int           `json:"tokens_evaluated"` // the whole prompt, cached or not
		Stop      bool           `json:"stop"`
		StopType  string         `json:"stop_type"`
		Truncated bool           `json:"truncated"`
		Timings   *Timings       `json:"timings"`
		Steps     []struct {
			Top []struct {
				ID      int32    `json:"id"`
				Logprob *float64 `json:"logprob"` // null stands for minus infinity
			} `json:"top_logprobs"`
		} `json:"completion_probabilities"`
	}
	err := json.Unmarshal(data, &event)
	c := chunk{ids: event.Tokens, text: string(event.Content), total: event.Predicted, promptCount: event.Evaluated, timings: event.Timings, summary: event.Stop && len(event.Tokens) == 0}
	if event.Stop {
		c.finish = event.StopType
		if c.finish == "limit" {
			c.finish = "length"
		}
		if event.Truncated {
			c.finish = records.FullContext
		}
	}
	for _, step := range event.Steps {
		var top []records.Logit
		for _, choice := range step.Top {
			if choice.Logprob != nil {
				top = append(top, records.Logit{Token: choice.ID, Value: *choice.Logprob})
			}
		}
		c.top = append(c.top, top)
	}
	return c, err
}

// HasGaps reports whether the stream left out some of the ids. llama-server does that for a token that ends in the
// middle of a character.
func (a *Answer) HasGaps() bool { return slices.Contains(a.Tokens, missing) }

// FillGaps asks again without streaming, which gives every id. Unless that agrees with what was streamed, the answer
// is left with its text alone.
func (c *Client) FillGaps(ctx context.Context, request Request, answer *Answer) error {
	streamed := answer.Tokens
	answer.Tokens = nil
	if c.api != (llama{}) {
		return nil
	}
	request, err := c.templated(ctx, request)
	if err != nil {
		return err
	}
	request.MaxTokens, request.Top = len(streamed), 0
	body := c.body(request)
	body["stream"] = false
	data, err := c.read(ctx, c.api.path(request), body)
	if err != nil {
		return err
	}
	whole, err := c.api.parse(data)
	if len(whole.ids) == len(streamed) && parting(streamed, whole.ids, 0) < 0 && strings.HasPrefix(whole.text, string(answer.Text)) {
		answer.Tokens = whole.ids
	}
	return err
}
