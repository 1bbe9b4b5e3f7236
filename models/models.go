// Package models opens what the built-in engine runs: a safetensors checkpoint or a GGUF file, on disk or on the
// Hugging Face Hub, or a seeded preset that needs no download.
//
// An error for bad input matches [io/fs.ErrInvalid]. One for an architecture, format or option that is not
// implemented matches [errors.ErrUnsupported].
package models

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/models/internal/gguf"
	"github.com/capbench/capbench/models/internal/hub"
	"github.com/capbench/capbench/models/tokenizer"
)

// A Model is a checked configuration with its weights.
type Model struct {
	Name    string // as it was given to Open
	Dir     string // the folder of the checkpoint or of the GGUF file; empty for a seeded preset
	Config  Config
	Weights *Weights
	// JointHead is nil unless the model is a Clef.
	JointHead *JointHead

	shards    []string
	files     []*safetensors.File
	gguf      *gguf.File // nil unless it is one
	tokenizer *tokenizer.Tokenizer
}

// Options adjust [Open]. The zero value is ready to use.
type Options struct {
	// Progress, if set, is called as a file downloads. total is 0 when the size is unknown.
	Progress func(file string, done, total int64)
}

// Open opens a folder, a GGUF file or any part of a split one, a Hugging Face id such as "Qwen/Qwen3-0.6B", a GGUF
// file under such an id, as in "owner/name/file.gguf", or one of [Presets]. Either kind of id takes an optional
// "@revision". What is on disk wins over an id of the same name. Weights are mapped, not read.
func Open(ctx context.Context, name string, options Options) (*Model, error) {
	if strings.HasPrefix(strings.ToLower(name), seededPrefix) {
		return openPreset(name)
	}
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		dir, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		return openFolder(name, dir)
	case err == nil && info.Mode().IsRegular() && (gguf.IsName(name) || gguf.HasMagic(name)):
		return openGGUF(name, name)
	case err == nil:
		return nil, problem.BadInput("model %s is a file, but not a GGUF one: give the folder that holds %s and the weights", name, configName)
	case ggufOnHub.MatchString(name):
		path, err := downloadGGUF(ctx, name, options.Progress)
		if err != nil {
			return nil, err
		}
		return openGGUF(name, path)
	case !hub.IsID(name) || gguf.IsName(name):
		return nil, problem.BadInput("model %q does not exist: give a folder, a GGUF file, a Hugging Face id (owner/name or owner/name/file.gguf) or a preset (%s)",
			name, strings.Join(Presets(), ", "))
	}
	dir, err := download(ctx, name, options.Progress)
	if err != nil {
		return nil, err
	}
	return openFolder(name, dir)
}

// Seeded reports whether the weights come from a hash instead of from training.
func (m *Model) Seeded() bool { return m.Dir == "" }

// Path returns what opens this very model again without asking the Hub: its folder, or its first GGUF file. It is
// empty for a seeded preset.
func (m *Model) Path() string {
	if m.gguf != nil {
		return m.gguf.Paths[0]
	}
	return m.Dir
}

// HasTokenizer reports whether the model came with a tokenizer.json, or is a GGUF file with a vocabulary.
func (m *Model) HasTokenizer() bool {
	if m.gguf != nil {
		return tokenizer.InGGUF(m.gguf)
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
		m.tokenizer, err = tokenizer.FromGGUF(m.gguf)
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
func readTokenizer(dir string) (*tokenizer.Tokenizer, error) {
	loaded, err := tokenizer.Load(filepath.Join(dir, tokenizerName))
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

// Close unmaps the weights. Close every session on the model first.
func (m *Model) Close() error {
	var errs []error
	for _, file := range m.files {
		errs = append(errs, file.Close())
	}
	if m.gguf != nil {
		errs = append(errs, m.gguf.Close())
	}
	return errors.Join(errs...)
}
