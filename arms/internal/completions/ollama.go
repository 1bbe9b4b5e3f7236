package completions

import (
	"bufio"
	"bytes"
	"encoding/json"
	"iter"

	"github.com/capbench/capbench/internal/sys/textfile"
)

// ollama is Ollama's own API. Its OpenAI routes cannot turn off the repeat penalty, which it applies even at a
// temperature of 0, and they wrap every prompt in the chat template.
type ollama struct{}

func (ollama) path(request Request) string {
	if request.isChat() {
		return "/api/chat"
	}
	return "/api/generate"
}

func (ollama) body(request Request) map[string]any {
	options := map[string]any{
		"num_predict": request.MaxTokens, "temperature": request.Temperature,
		"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, // a Modelfile may set any of these
	}
	if request.Temperature > 0 {
		options["seed"] = request.Seed
	}
	// Left to itself it cuts a long prompt, and drops old tokens from a full context, without a word.
	body := map[string]any{"stream": true, "options": options, "truncate": false, "shift": false}
	if request.isChat() {
		body["messages"] = request.Messages
	} else {
		body["prompt"], body["raw"] = request.Text, true
	}
	return body
}

// parse leaves out Ollama's own timings, whose meaning differs between its runners.
func (ollama) parse(data []byte) (chunk, error) {
	var event struct {
		Response textfile.Exact `json:"response"`
		Thinking textfile.Exact `json:"thinking"`
		Message  struct {
			Content  textfile.Exact `json:"content"`
			Thinking textfile.Exact `json:"thinking"`
		} `json:"message"`
		Done   bool   `json:"done"`
		Reason string `json:"done_reason"`
		Count  int    `json:"eval_count"`
		Prompt *int   `json:"prompt_eval_count"` // the whole prompt, cached or not
	}
	err := json.Unmarshal(data, &event)
	text := string(event.Thinking + event.Message.Thinking + event.Response + event.Message.Content)
	return chunk{text: text, finish: event.Reason, total: event.Count, promptCount: event.Prompt, summary: event.Done && text == ""}, err
}

// lines is events for a stream that has one JSON object on each line.
func (s *eventStream) lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(s)
		lines.Buffer(nil, maxAnswerBytes)
		for lines.Scan() {
			data := bytes.TrimSpace(lines.Bytes())
			var failure struct{ Error any }
			if json.Unmarshal(data, &failure) == nil && failure.Error != nil {
				yield(nil, reportedError(data))
				return
			}
			if len(data) > 0 && !yield(data, nil) {
				return
			}
		}
		if lines.Err() != nil {
			yield(nil, lines.Err())
		}
	}
}
