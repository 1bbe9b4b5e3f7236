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
	"github.com/capbench/capbench/models/internal/gguf"
	"github.com/capbench/capbench/models/internal/hub"
	"github.com/capbench/capbench/models/internal/tokenize"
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
	tokenizer *tokenize.Tokenizer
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
