// Package textfile reads text as people save it, within stated limits.
package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/capbench/capbench/internal/problem"
)

// MaxDepth is how deeply the values of any input file may nest.
const MaxDepth = 32

// Read returns a file of at most limit bytes as UTF-8. A byte order mark is dropped, and UTF-16 is converted.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, Unreadable(path, err)
	}
	if int64(len(data)) > limit {
		return nil, problem.BadInput("%s is larger than the limit of %d MiB: check that it is the right file", path, limit>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, problem.BadInput("%s is not text (%w): save it as UTF-8", path, err)
	}
	return data, nil
}

// Unreadable describes a failure to open or read the input at path.
func Unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return problem.BadInput("cannot read %s (%w): check the path and its permissions", path, err)
}

// ReadJSON decodes a JSON file of at most limit bytes into value.
func ReadJSON(path string, limit int64, value any) error {
	data, err := Read(path, limit)
	if err != nil {
		return err
	}
	if err := DecodeJSON(data, value); err != nil {
		return problem.BadInput("%s: %w; correct the file or fetch it again", path, err)
	}
	return nil
}

// DecodeJSON is [json.Unmarshal] with a limit on nesting, and errors in the file's terms instead of Go's.
func DecodeJSON(data []byte, value any) error {
	if jsonDepth(data) > MaxDepth {
		return fmt.Errorf("values nest deeper than the limit of %d levels", MaxDepth)
	}
	err := json.Unmarshal(data, value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf("line %d is not valid JSON: %w", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("unexpected JSON %s", mismatch.Value)
		}
		return fmt.Errorf("%q cannot be this JSON %s", mismatch.Field, mismatch.Value)
	}
	return err
}

func jsonDepth(data []byte) int {
	depth, deepest, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return deepest
}
