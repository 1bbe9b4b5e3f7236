// Package promptfile reads prompts from plain text, JSON Lines and ShareGPT files.
//
// A file is read once from start to end, and only the sample is kept, so memory does not grow with a data set.
package promptfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

const (
	// MaxCount is the most prompts that a campaign takes, and maxBytes their size together.
	MaxCount = 1000
	maxBytes = 8 << 20
	// defaultCount is the size of a sample from a file that is too large to take whole.
	defaultCount = 100
	// maxRowBytes bounds one line or object. It is above maxBytes, since a conversation is more than its prompt.
	maxRowBytes = 16 << 20
)

// A Query says which prompts to take from a file.
type Query struct {
	Path  string
	Count int // 0 for all of them, or for a sample if a campaign cannot take that many
	Seed  int64
}

// A Sample is the prompts that were taken, in the file's order.
type Sample struct {
	Prompts []records.Prompt
	Source  records.PromptSource
}

// Read returns the same prompts for the same contents, count and seed. A larger sample holds the smaller.
func Read(query Query) (Sample, error) {
	file, err := os.Open(query.Path)
	if err != nil {
		return Sample{}, textfile.Unreadable(query.Path, err)
	}
	defer file.Close()
	hash, picked := sha256.New(), newSampler(query)
	if err := scan(io.TeeReader(file, hash), query.Path, picked.offer); err != nil {
		return Sample{}, problem.BadInput("%s: %w", query.Path, err)
	}
	prompts := picked.prompts()
	switch {
	case picked.total == 0:
		return Sample{}, problem.BadInput("%s has no prompts: put one on each line, as text or as JSON such as {\"prompt\": \"Hello\"}", query.Path)
	case len(prompts) == 0:
		return Sample{}, problem.BadInput("%s has only prompts over %d KiB, too long for a sample of %d: lower --prompts-count", query.Path, picked.longest()>>10, picked.count)
	}
	source := records.PromptSource{File: query.Path, Digest: fmt.Sprintf("%x", hash.Sum(nil)), Total: picked.total, Taken: len(prompts)}
	if source.Taken < source.Total {
		source.Seed = &query.Seed
	}
	return Sample{prompts, source}, nil
}

// otherFormats are known by their extensions. Read as lines of text, they would make prompts of nonsense.
var otherFormats = []string{".csv", ".tsv", ".parquet", ".arrow", ".xlsx", ".yaml", ".yml", ".toml", ".zip", ".zst", ".bz2", ".xz"}

// scan visits each prompt of a file. Its name says whether it is JSON, or else its first bytes do.
func scan(file io.Reader, name string, visit func(records.Prompt)) error {
	name, zipped := strings.CutSuffix(strings.ToLower(name), ".gz")
	if zipped {
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			return fmt.Errorf("it cannot be unzipped (%w): fetch it again", err)
		}
		file = unzipped
	}
	text := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	switch extension := filepath.Ext(name); {
	case slices.Contains(otherFormats, extension):
		return fmt.Errorf("prompts are not read from %s files: convert it to JSON Lines, with {\"prompt\": \"…\"} on each line", extension)
	case extension == ".json" || extension == ".jsonl" || extension == ".ndjson" || startsAsJSON(text):
		return scanJSON(text, visit)
	}
	return scanLines(text, visit)
}

// jsonRow is how a file of objects starts, as few sentences do.
var jsonRow = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"\w+"\s*:`)

func startsAsJSON(text *bufio.Reader) bool {
	start, _ := text.Peek(512) // a short file gives what it has, and the next read repeats any error
	return jsonRow.Match(start)
}

// scanLines takes each line that is not blank, without the spaces at its end, which nobody sees but a tokenizer.
func scanLines(text io.Reader, visit func(records.Prompt)) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRowBytes)
	lines.Split(anyLineEnding)
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
		}
		// Files that were joined keep their byte order marks.
		line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\uFEFF")), " \t")
		if len(bytes.TrimSpace(line)) > 0 {
			visit(records.Prompt{Text: string(line)})
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %d MiB: put each prompt on a line of its own", number, maxRowBytes>>20)
	}
	return unreadable(lines.Err())
}

// anyLineEnding is [bufio.ScanLines] for which a carriage return alone ends a line too.
func anyLineEnding(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it cannot be read (%w): check that it is a whole file", err)
}
