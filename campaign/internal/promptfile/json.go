package promptfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/records"
)

var errRowTooLarge = fmt.Errorf("it is larger than the limit of %d MiB: save the file as a list of prompts, or with one on each line", maxRowBytes>>20)

// listOfRows is how a file starts if it is one list of them. A list of numbers is a row itself, of token ids.
var listOfRows = regexp.MustCompile(`^\s*\[\s*[{"\[\]]`)

// scanJSON reads rows that follow each other, on a line each or not, or that are the items of one list.
func scanJSON(text *bufio.Reader, visit func(records.Prompt)) error {
	start, _ := text.Peek(512) // a short file gives what it has, and the next read repeats any error
	isList := listOfRows.Match(start) && !bareChat.Match(start)
	source := &boundedReader{Reader: text, left: maxRowBytes}
	rows := json.NewDecoder(source)
	if isList {
		_, _ = rows.Token() // it is the bracket that has just been seen
	}
	for number := 1; ; number++ {
		source.left = maxRowBytes
		if !rows.More() && isList { // which also skips to the row's first line
			return endOfList(rows)
		}
		prompt, err := nextPrompt(rows)
		if errors.Is(err, io.EOF) && !isList {
			return nil
		}
		if err != nil {
			return fmt.Errorf("row %d, on line %d: %w", number, source.line(rows), err)
		}
		if !isBlank(prompt) {
			visit(prompt)
		}
	}
}

func nextPrompt(rows *json.Decoder) (records.Prompt, error) {
	var text json.RawMessage
	switch err := rows.Decode(&text); {
	case errors.Is(err, io.EOF), errors.Is(err, errRowTooLarge):
		return records.Prompt{}, err
	case err != nil:
		return records.Prompt{}, fmt.Errorf("it is not valid JSON (%w): correct it, or fetch the file again", err)
	case !utf8.Valid(text): // decoding would put U+FFFD in without a word
		return records.Prompt{}, errors.New("it is not UTF-8: save the file as UTF-8")
	}
	var row any
	if err := json.Unmarshal(text, &row); err != nil {
		return records.Prompt{}, fmt.Errorf("%w: correct it", err)
	}
	if fields, _ := row.(map[string]any); isRequest(fields) {
		return requestOf(text)
	}
	return promptOf(row)
}

// isRequest tells a System One body from a data set's row, which may have a state or questions beside its prompt.
func isRequest(fields map[string]any) bool {
	has := func(key string) bool { _, found := fields[key]; return found }
	return has("state") && has("questions") || (has("state") || has("questions")) && !slices.ContainsFunc(slices.Concat(idKeys, promptKeys), has)
}

// requestOf keeps the body as it was written, since its order and the spelling of its numbers are part of the prompt.
func requestOf(text []byte) (records.Prompt, error) {
	var compact bytes.Buffer
	_ = json.Compact(&compact, text) // it has been decoded once
	_, err := systemone.Parse(text)
	return records.Prompt{Request: compact.String()}, err
}

// bareChat is how a file starts if each of its rows is a list of messages.
var bareChat = regexp.MustCompile(`^\s*\[\s*\{\s*"(role|from)"\s*:`)

func endOfList(rows *json.Decoder) error {
	if _, err := rows.Token(); err != nil {
		return fmt.Errorf("its list is not valid JSON, or is cut short (%w): fetch the file again", err)
	}
	if _, err := rows.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after its list: keep one list, or put one prompt on each line")
	}
	return nil
}

// A boundedReader counts lines, and fails once a row has used up its bytes.
type boundedReader struct {
	io.Reader
	left  int
	lines int
}

func (r *boundedReader) Read(buffer []byte) (int, error) {
	if r.left <= 0 {
		return 0, errRowTooLarge
	}
	n, err := r.Reader.Read(buffer)
	r.left -= n
	r.lines += bytes.Count(buffer[:n], []byte("\n"))
	return n, err
}

// line returns the one on which the decoder stands: the last of a row that it has read, or the first of one that it cannot.
func (r *boundedReader) line(rows *json.Decoder) int {
	unread, _ := io.ReadAll(rows.Buffered()) // it is in memory
	return 1 + r.lines - bytes.Count(unread, []byte("\n"))
}
