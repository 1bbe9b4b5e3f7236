package completions

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// openAI is the completions API, with the fields that vLLM and SGLang add. Other servers ignore those.
type openAI struct{}

func (openAI) path(request Request) string {
	if request.isChat() {
		return "/v1/chat/completions"
	}
	return "/v1/completions"
}

func (openAI) body(request Request) map[string]any {
	body := map[string]any{
		"prompt": request.Text, "max_tokens": request.MaxTokens, "stream": true, "return_token_ids": true,
		"stream_options": map[string]any{"include_usage": true, "continuous_usage_stats": true},
		// A model's own generation_config.json may set a penalty, which vLLM would apply.
		"repetition_penalty": 1, "ignore_eos": true, "skip_special_tokens": false,
		"cache_salt": request.salt,
	}
	if len(request.IDs) > 0 {
		body["prompt"] = slices.Concat(request.IDs, request.then)
	}
	if request.Top > 0 {
		body["logprobs"], body["return_tokens_as_token_ids"] = request.Top, true
	}
	if request.isChat() {
		body = asChat(body, request)
	}
	return withSampling(body, request)
}

func (openAI) parse(data []byte) (chunk, error) {
	var event struct {
		Choices []struct {
			Text      textfile.Exact `json:"text"`
			Delta     delta          `json:"delta"`
			IDs       []int32        `json:"token_ids"`
			PromptIDs []int32        `json:"prompt_token_ids"`
			Finish    string         `json:"finish_reason"`
			Logprobs  struct {
				Top  []map[string]*float64 `json:"top_logprobs"`
				Chat []chatStep            `json:"content"`
			} `json:"logprobs"`
		} `json:"choices"`
		Usage struct {
			Tokens int  `json:"completion_tokens"`
			Prompt *int `json:"prompt_tokens"`
		} `json:"usage"`
		Timings   *Timings `json:"timings"`
		PromptIDs []int32  `json:"prompt_token_ids"` // where the chat route has them
	}
	err := json.Unmarshal(data, &event)
	c := chunk{total: event.Usage.Tokens, promptCount: event.Usage.Prompt, timings: event.Timings, summary: true}
	if len(event.Choices) > 0 {
		choice := event.Choices[0]
		c.ids, c.promptIDs = choice.IDs, slices.Concat(choice.PromptIDs, event.PromptIDs)
		c.text, c.finish = string(choice.Text)+choice.Delta.text(), choice.Finish
		c.summary = c.finish != "" && c.text == "" && len(c.ids) == 0
		for _, step := range choice.Logprobs.Top {
			c.top = append(c.top, byID(step))
		}
		for _, step := range choice.Logprobs.Chat {
			c.top = append(c.top, step.byID())
		}
	}
	return c, err
}

// byID returns a step's best tokens, best first. It is empty if the server names them by their text, as SGLang does.
func byID(step map[string]*float64) (top []records.Logit) {
	for name, logprob := range step {
		digits, isID := strings.CutPrefix(name, "token_id:")
		if id, err := strconv.ParseInt(digits, 10, 32); isID && err == nil && logprob != nil {
			top = append(top, records.Logit{Token: int32(id), Value: *logprob})
		}
	}
	slices.SortFunc(top, func(a, b records.Logit) int {
		return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Token, b.Token))
	})
	return top
}
