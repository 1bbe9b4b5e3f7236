package ladder

import (
	"bytes"
	"strings"

	"github.com/capbench/capbench/internal/relay"
)

const (
	maxLineBytes = 2000
	keptLines    = 12
)

// lastLines is a writer that keeps the end of a program's complaints, in bounded memory.
type lastLines struct {
	each    func(line string) // if set, is given every line
	lines   []string
	partial []byte
}

func (l *lastLines) Write(text []byte) (int, error) {
	for piece := range bytes.Lines(text) {
		l.partial = append(l.partial, piece[:min(len(piece), maxLineBytes-len(l.partial))]...)
		if piece[len(piece)-1] == '\n' {
			l.endLine()
		}
	}
	return len(text), nil
}

func (l *lastLines) endLine() {
	line := strings.TrimSpace(strings.ToValidUTF8(string(l.partial), "?"))
	l.partial = l.partial[:0]
	if line == "" {
		return
	}
	if l.each != nil {
		l.each(line)
	}
	if _, isStep := relay.ReadStep(line); !isStep {
		l.lines = append(l.lines[max(0, len(l.lines)+1-keptLines):], line)
	}
}

// String returns the last lines. Call it after the last Write.
func (l *lastLines) String() string {
	l.endLine()
	return strings.Join(l.lines, "\n")
}
