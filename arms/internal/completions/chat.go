package completions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// isChat is false once tokens follow the prompt, which no chat route can be given.
func (r Request) isChat() bool { return r.Messages != nil && len(r.then) == 0 }

// asChat turns the body for OpenAI's completions route into one for its chat route.
func asChat(body map[string]any, request Request) map[string]any {
	delete(body, "prompt")
	body["messages"] = request.Messages
	if request.Top > 0 {
		body["logprobs"], body["top_logprobs"] = true, request.Top
	}
	return body
}

// A delta is the text of one event of the chat route. Servers differ in where they put a model's reasoning.
type delta struct {
	Content          textfile.Exact `json:"content"`
	Reasoning        textfile.Exact `json:"reasoning"`
	ReasoningContent textfile.Exact `json:"reasoning_content"`
}

func (d delta) text() string { return string(cmp.Or(d.Reasoning, d.ReasoningContent) + d.Content) }

// A chatStep is one token's log-probabilities, as the chat route gives them.
type chatStep struct {
	Top []struct {
		Token   string   `json:"token"`
		Logprob *float64 `json:"logprob"`
	} `json:"top_logprobs"`
}

func (s chatStep) byID() []records.Logit {
	named := map[string]*float64{}
	for _, choice := range s.Top {
		named[choice.Token] = choice.Logprob
	}
	return byID(named)
}

// templated has llama-server apply its chat template, and returns a plain request for the result. Its chat route would
// do the same, but gives no token ids.
func (c *Client) templated(ctx context.Context, request Request) (Request, error) {
	if request.Messages == nil || c.api != (llama{}) {
		return request, nil
	}
	key := fmt.Sprintf("%q %q", request.Model, request.Messages)
	text, known := c.chats.Load(key)
	if !known {
		body := c.body(request)
		body["messages"] = request.Messages
		data, err := c.read(ctx, "/apply-template", body)
		if err != nil {
			return request, err
		}
		var applied struct{ Prompt string }
		if json.Unmarshal(data, &applied) != nil || applied.Prompt == "" {
			return request, fmt.Errorf("/apply-template gave no prompt, but %s: check the model's chat template", c.quote(string(data)))
		}
		text = applied.Prompt
		c.chats.Store(key, text)
	}
	request.Text, request.IDs, request.Messages = text.(string), nil, nil
	return request, nil
}
