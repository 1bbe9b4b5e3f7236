package models

import (
	"path/filepath"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/models/internal/tokenize"
)

// HasTokenizer reports whether the model came with a tokenizer.json, or is a GGUF file with a vocabulary.
func (m *Model) HasTokenizer() bool {
	if m.gguf != nil {
		return tokenize.InGGUF(m.gguf)
	}
	return !m.Seeded() && exists(filepath.Join(m.Dir, tokenizerName))
}

// Encode returns the token ids of text. A seeded model takes each byte as one token.
func (m *Model) Encode(text string) ([]int32, error) {
	if m.Seeded() {
		ids := make([]int32, len(text))
		for i := range ids {
			ids[i] = int32(text[i])
		}
		return ids, nil
	}
	if err := m.loadTokenizer(); err != nil {
		return nil, err
	}
	return m.tokenizer.Encode(text)
}

// EncodeAlone is [Model.Encode] without the special tokens that the tokenizer puts around any text. A template writes its own.
func (m *Model) EncodeAlone(text string) ([]int32, error) {
	ids, err := m.Encode(text)
	if err != nil {
		return nil, err
	}
	added, _ := m.Encode("") // the tokenizer has just worked
	aroundWord, _ := m.Encode("a")
	before := 0
	for before < len(added) && added[before] == aroundWord[before] {
		before++
	}
	return ids[before : len(ids)-(len(added)-before)], nil
}

// Decode returns the text of ids, special tokens included.
func (m *Model) Decode(ids []int32) (string, error) {
	if err := m.loadTokenizer(); err != nil {
		return "", err
	}
	return m.tokenizer.Decode(ids), nil
}

// loadTokenizer waits until text is needed, so that a tokenizer we cannot read does not block prompts given as ids.
func (m *Model) loadTokenizer() (err error) {
	if m.tokenizer != nil {
		return nil
	}
	switch {
	case m.gguf != nil && m.HasTokenizer():
		m.tokenizer, err = tokenize.FromGGUF(m.gguf)
		return err
	case m.gguf != nil:
		return problem.BadInput("%s has no vocabulary: give the prompt as ids with --prompt-ids", m.Name)
	case !m.HasTokenizer():
		return problem.BadInput("%s has no %s: add one, or give the prompt as ids with --prompt-ids", m.Name, tokenizerName)
	}
	m.tokenizer, err = readTokenizer(m.Dir)
	return err
}

// readTokenizer lets the configuration override the split pattern, since Qwen3.5's tokenizer.json may have an older one.
func readTokenizer(dir string) (*tokenize.Tokenizer, error) {
	loaded, err := tokenize.Load(filepath.Join(dir, tokenizerName))
	path := filepath.Join(dir, tokenizerConfigName)
	if err != nil || !exists(path) {
		return loaded, err
	}
	var config struct {
		Pattern string `json:"pretokenize_regex"`
	}
	if err := textfile.ReadJSON(path, maxTemplateBytes, &config); err != nil {
		return nil, err
	}
	if config.Pattern == "" {
		return loaded, nil
	}
	if err := loaded.SplitBy(config.Pattern); err != nil {
		return nil, problem.BadInput("%s: pretokenize_regex: %w; correct the file or fetch it again", path, err)
	}
	return loaded, nil
}
