package completions

import (
	"encoding/json"
	"slices"

	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// sglang is SGLang's own API, which unlike its OpenAI routes names the best tokens by their ids. It has no chat, so
// that goes by the OpenAI route.
type sglang struct{}

func (sglang) path(request Request) string {
	if request.isChat() {
		return openAI{}.path(request)
	}
	return "/generate"
}

func (sglang) body(request Request) map[string]any {
	if request.isChat() {
		return openAI{}.body(request)
	}
	sampling := map[string]any{
		"max_new_tokens": request.MaxTokens, "temperature": request.Temperature,
		"repetition_penalty": 1, "ignore_eos": true, "skip_special_tokens": false,
	}
	if request.Temperature > 0 {
		sampling["sampling_seed"] = request.Seed
	}
	body := map[string]any{"stream": true, "sampling_params": sampling, "cache_salt": request.salt}
	if len(request.IDs) > 0 {
		body["input_ids"] = slices.Concat(request.IDs, request.then)
	} else {
		body["text"] = request.Text
	}
	if request.Top > 0 {
		body["return_logprob"], body["top_logprobs_num"] = true, request.Top
	}
	if request.expect != nil { // to go on from, after a token that is not the expected one
		body["return_prompt_token_ids"] = true
	}
	if request.Model != "" {
		body["lora_path"] = request.Model
	}
	return body
}

// An sglangLogprob is [log-probability, id, text].
type sglangLogprob [2]*float64

func (sglang) parse(data []byte) (chunk, error) {
	var event struct {
		Text      textfile.Exact `json:"text"`
		IDs       []int32        `json:"output_ids"`
		PromptIDs []int32        `json:"prompt_token_ids"`
		Meta      *struct {
			Tokens int                   `json:"completion_tokens"`
			Finish struct{ Type string } `json:"finish_reason"`
			Top    [][]sglangLogprob     `json:"output_top_logprobs"`
		} `json:"meta_info"`
	}
	if err := json.Unmarshal(data, &event); err != nil || event.Meta == nil {
		return openAI{}.parse(data)
	}
	c := chunk{text: string(event.Text), ids: event.IDs, promptIDs: event.PromptIDs, total: event.Meta.Tokens, finish: event.Meta.Finish.Type}
	for _, step := range event.Meta.Top {
		var top []records.Logit
		for _, choice := range step {
			if logprob, id := choice[0], choice[1]; logprob != nil && id != nil {
				top = append(top, records.Logit{Token: int32(*id), Value: *logprob})
			}
		}
		c.top = append(c.top, top)
	}
	// Without --incremental-streaming-output, each event has all of the answer so far.
	c.restates = c.total > 0 && len(c.ids) >= c.total
	return c, nil
}

// after returns what a chunk that restates the answer adds to it.
func (c chunk) after(a *Answer) chunk {
	c.ids, c.top = c.ids[min(a.Count, c.total):c.total], c.top[min(a.Count, c.total, len(c.top)):min(c.total, len(c.top))]
	c.text = c.text[min(len(a.Text), len(c.text)):]
	return c
}
