package promptfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/capbench/capbench/records"
)

var errRowTooLarge = fmt.Errorf("it is larger than the limit of %d MiB: save the file as a list of prompts, or with one on each line", maxRowBytes>>20)

// listOfRows is how a file starts if it is one list of them. A list of numbers is a row itself, of token ids.
var listOfRows = regexp.MustCompile(`^\s*\[\s*[{"\[\]]`)

// scanJSON reads rows that follow each other, on a line each or not, or that are the items of one list.
func scanJSON(text *bufio.Reader, visit func(records.Prompt)) error {
	start, _ := text.Peek(512) // a short file gives what it has, and the next read repeats any error
	isList := listOfRows.Match(start) && !bareChat.Match(start)
	source := &boundedReader{Reader: text}
	rows := json.NewDecoder(source)
	if isList {
		_, _ = rows.Token() // it is the bracket that has just been seen
	}
	for number := 1; ; number++ {
		if isList && !rows.More() {
			return endOfList(rows)
		}
		var row any
		source.left = maxRowBytes
		err := rows.Decode(&row)
		if errors.Is(err, io.EOF) && !isList {
			return nil
		}
		var prompt records.Prompt
		if err == nil {
			prompt, err = promptOf(row)
		} else if !errors.Is(err, errRowTooLarge) {
			err = fmt.Errorf("it is not valid JSON (%w): correct it, or fetch the file again", err)
		}
		if err != nil {
			return fmt.Errorf("row %d, %s: %w", number, source.place(rows), err)
		}
		if !isBlank(prompt) {
			visit(prompt)
		}
	}
}

// bareChat is how a file starts if each of its rows is a list of messages.
var bareChat = regexp.MustCompile(`^\s*\[\s*\{\s*"(role|from)"\s*:`)

func endOfList(rows *json.Decoder) error {
	if _, err := rows.Token(); err != nil {
		return fmt.Errorf("its list is cut short (%w): fetch the file again", err)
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

// place names the line on which the decoder stands: the end of a row that it read, or the start of one that it could not.
func (r *boundedReader) place(rows *json.Decoder) string {
	unread, _ := io.ReadAll(rows.Buffered()) // it is in memory
	return fmt.Sprintf("near line %d", 1+r.lines-bytes.Count(unread, []byte("\n")))
}
