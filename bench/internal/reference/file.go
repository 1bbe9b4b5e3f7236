// Package reference reads and writes the file in which a comparison saves what its arms said.
//
// The file is JSON with a line for each prompt, so that a change to it can be reviewed. Format 1 may gain keys, and
// every later release reads it.
package reference

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

const (
	format       = 1
	maxFileBytes = 64 << 20
	// MaxTokens is the most that a reference's answers have together. Every campaign that is held to it records a copy.
	MaxTokens = 1 << 17
)

// A File is a saved reference.
type File struct {
	Format int `json:"capbench_reference"`
	Origin
	Pieces  map[int32]string `json:"pieces,omitempty"`
	Answers []Answer         `json:"answers,omitempty"`

	Path   string `json:"-"`
	Digest string `json:"-"`
}

// An Origin is where a reference came from.
type Origin struct {
	Task    records.Task   `json:"task,omitempty"`
	Version string         `json:"capbench"`
	Git     *records.Git   `json:"git,omitempty"`
	Model   Model          `json:"model"`
	Device  records.Device `json:"device"`
	Engine  string         `json:"engine"` // built-in, a preset's name, or own
	Arm     string         `json:"arm"`
	// MaxTokens is the campaign's. Each prompt has its own as well.
	MaxTokens int `json:"max_tokens"`
}

// An Answer is one prompt, with what was said to it.
type Answer struct {
	// Own marks the user's prompts. The others were made up, to cross the lengths at which engines go wrong.
	Own    bool           `json:"own,omitempty"`
	Prompt records.Prompt `json:"prompt"`
	records.Saying
	// Tensors has the file of each of a forward's outputs.
	Tensors [][]byte `json:"tensors,omitempty"`
}

const remedy = "save it again with capbench compare --save"

// Read returns a file that is whole, or else bad input.
func Read(path string) (*File, error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	switch version, err := formatOf(data); {
	case err != nil:
		return nil, problem.BadInput("%s is not a reference, or is damaged (%w): %s", path, err, remedy)
	case version > format:
		return nil, problem.BadInput("%s is a reference of format %d, and this capbench reads up to %d: upgrade capbench, or %s", path, version, format, remedy)
	}
	file := &File{Path: path, Digest: fmt.Sprintf("%x", sha256.Sum256(data))}
	if err = textfile.DecodeJSON(data, file); err == nil {
		err = file.check()
	}
	if err != nil {
		return nil, problem.BadInput("the reference %s is damaged (%w): restore it, or %s", path, err, remedy)
	}
	return file, nil
}

// formatOf reads the version alone, since a later format may give any other key a new meaning.
func formatOf(data []byte) (int, error) {
	var start struct {
		Format int `json:"capbench_reference"`
	}
	err := textfile.DecodeJSON(data, &start)
	if err == nil && start.Format < 1 {
		err = errors.New("it has no capbench_reference key")
	}
	return start.Format, err
}

func (f *File) check() error {
	if !slices.ContainsFunc(f.Answers, func(a Answer) bool { return a.Own }) {
		return errors.New("it has no answers")
	}
	if f.Task != records.Generate {
		return f.checkCalls()
	}
	total := 0
	for i, a := range f.Answers {
		total += a.Prompt.MaxTokens
		switch {
		case a.Prompt.Text == "" && len(a.Prompt.IDs) == 0 && len(a.Prompt.Messages) == 0:
			return fmt.Errorf("answer %d has no prompt", i)
		case a.Text == "" && len(a.Tokens) == 0:
			return fmt.Errorf("answer %d has neither tokens nor text", i)
		case a.Count < 1 || a.Count > a.Prompt.MaxTokens || a.Tokens != nil && len(a.Tokens) != a.Count || len(a.Top) > len(a.Tokens):
			return fmt.Errorf("in answer %d, max_tokens, count, tokens and top do not agree in length", i)
		case slices.Min(slices.Concat([]int32{0}, a.Tokens, a.Prompt.IDs)) < 0:
			return fmt.Errorf("answer %d has a negative token id", i)
		case total > MaxTokens:
			return fmt.Errorf("it has more tokens than the limit of %d", MaxTokens)
		}
	}
	return nil
}

// CheckWritable finds out before the first leg what would make Write fail, or lose a file of another kind.
func CheckWritable(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return problem.BadInput("--save %s is a folder or a device: name a file", path)
	}
	if err == nil && info.Size() > 0 {
		// One that is damaged, as by a merge, is still ours to replace.
		if data, _ := textfile.Read(path, maxFileBytes); !bytes.Contains(data, []byte(`"capbench_reference"`)) {
			return problem.BadInput("--save %s would replace a file that is not a reference: name another, or remove it first", path)
		}
	}
	trial := errors.New("only a trial")
	if err := atomicfile.Write(path, func(io.Writer) error { return trial }); !errors.Is(err, trial) {
		return problem.BadInput("--save %s cannot be written (%w): choose a folder that you can write to", path, err)
	}
	return nil
}

// Write replaces the file at path, all at once.
func Write(path string, file File) error {
	file.Format = format
	if err := file.check(); err != nil {
		return fmt.Errorf("nothing can be saved, since %w: have the engine give its tokens or its text", err)
	}
	answers := file.Answers
	file.Answers = nil
	text, err := json.Marshal(file)
	if err != nil {
		return err
	}
	text = append(bytes.TrimSuffix(text, []byte("}")), `,"answers":[`...)
	for _, answer := range answers {
		line, err := json.Marshal(answer)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "\n%s,", line)
	}
	return atomicfile.WriteBytes(path, append(bytes.TrimSuffix(text, []byte(",")), "\n]}\n"...))
}
