package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/ardanlabs/jinja"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
)

const (
	tokenizerConfigName = "tokenizer_config.json"
	chatTemplateName    = "chat_template.jinja"
	maxTemplateBytes    = 64 << 20 // a tokenizer's configuration lists its added tokens too
)

// ErrNoChatTemplate is matched by the error of [Model.EncodeChat] for a model that has none.
var ErrNoChatTemplate = errors.New("has no chat template")

// A Message is one turn of a chat.
type Message struct{ Role, Content string }

// A chatTemplate is Jinja source, with the text of the special tokens that it may name.
type chatTemplate struct{ Source, BOS, EOS string }

// EncodeChat applies the model's chat template, ready for the assistant's turn, as transformers' apply_chat_template does.
func (m *Model) EncodeChat(messages []Message) (text string, ids []int32, err error) {
	template, err := m.chatTemplate()
	if err != nil {
		return "", nil, err
	}
	if template.Source == "" {
		return "", nil, problem.BadInput("the model %s %w: choose an instruction-tuned one, or leave out --chat", m.Name, ErrNoChatTemplate)
	}
	if text, err = template.render(messages); err != nil {
		return "", nil, problem.BadInput("the chat template of %s fails on a prompt (%w): check the order of its roles, or give it as text", m.Name, err)
	}
	ids, err = m.EncodeAlone(text)
	return text, ids, err
}

func (t chatTemplate) render(messages []Message) (string, error) {
	compiled, err := jinja.Compile(t.Source)
	if err != nil {
		return "", err
	}
	turns := make([]any, len(messages))
	for i, message := range messages {
		turns[i] = map[string]any{"role": message.Role, "content": message.Content}
	}
	return compiled.Render(map[string]any{"messages": turns, "add_generation_prompt": true, "bos_token": t.BOS, "eos_token": t.EOS})
}

// chatTemplate has no source if the model has none. A file of its own beats the one in the tokenizer's configuration.
func (m *Model) chatTemplate() (template chatTemplate, err error) {
	if m.Seeded() {
		return template, nil
	}
	if m.gguf != nil {
		return m.ggufTemplate()
	}
	var config struct {
		Template namedTemplates `json:"chat_template"`
		BOS      specialToken   `json:"bos_token"`
		EOS      specialToken   `json:"eos_token"`
	}
	if path := filepath.Join(m.Dir, tokenizerConfigName); exists(path) {
		err = textfile.ReadJSON(path, maxTemplateBytes, &config)
	}
	var source []byte
	if path := filepath.Join(m.Dir, chatTemplateName); err == nil && exists(path) {
		source, err = textfile.Read(path, maxTemplateBytes)
	}
	return chatTemplate{cmp.Or(string(source), string(config.Template)), string(config.BOS), string(config.EOS)}, err
}

// A specialToken is saved as its text, or as an object with that under "content".
type specialToken string

func (t *specialToken) UnmarshalJSON(data []byte) error {
	var object struct{ Content string }
	if json.Unmarshal(data, &object) == nil {
		*t = specialToken(object.Content)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// namedTemplates is saved as one template, or as a list of which the one named "default" counts.
type namedTemplates string

func (t *namedTemplates) UnmarshalJSON(data []byte) error {
	var list []struct{ Name, Template string }
	if json.Unmarshal(data, &list) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	for _, named := range list {
		if named.Name == "default" {
			*t = namedTemplates(named.Template)
		}
	}
	return nil
}

func (m *Model) ggufTemplate() (chatTemplate, error) {
	pieces := m.gguf.Strings("tokenizer.ggml.tokens")
	piece := func(key string) string {
		if id := m.gguf.Int(key, -1); id >= 0 && id < len(pieces) {
			return pieces[id]
		}
		return ""
	}
	template := chatTemplate{m.gguf.Text("tokenizer.chat_template"), piece("tokenizer.ggml.bos_token_id"), piece("tokenizer.ggml.eos_token_id")}
	return template, m.gguf.Err()
}
