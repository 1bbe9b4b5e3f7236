package arms

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/capbench/capbench/internal/leglog"
)

// maxKeptBytes is how much the patterns may keep of one process's output.
const maxKeptBytes = 8 << 20

// An output applies patterns to a process's stdout and stderr, in bounded memory, on their way to the log.
type output struct {
	*patterns
	generations int // that the process was asked for

	mutex    sync.Mutex
	kept     int
	stdout   bytes.Buffer // if all of it is the text
	line     []byte       // its line in progress
	flushes  []func() error
	arrivals []time.Time // of the lines that time a generation
}

// attach gives cmd its stdout and stderr. Call finish once it has ended.
func (o *output) attach(cmd *exec.Cmd, log io.Writer) {
	if !o.timed() && !o.replays.given() {
		cmd.Stdout, cmd.Stderr = log, log
		return
	}
	cmd.Stdout = o.stream(log)
	cmd.Stderr = cmd.Stdout // one pipe keeps the order of their lines
	if o.wholeStdout {
		cmd.Stdout = io.MultiWriter(o.stream(log), stdoutText{o})
	}
}

func (o *output) stream(log io.Writer) io.Writer {
	var only []*leglog.Pattern
	for _, p := range o.gathering() {
		only = append(only, p.expression)
	}
	lines, whole := leglog.NewLines(o.visit, only...), &leglog.Whole{To: log}
	o.flushes = append(o.flushes, func() error {
		lines.Flush()
		return whole.Flush()
	})
	return io.MultiWriter(whole, lines)
}

func (o *output) visit(line []byte) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, p := range o.gathering() {
		value, found := p.find(line)
		if !found {
			continue
		}
		p.matches++
		if p.matches <= o.generations && o.hasRoom(len(value)) {
			p.values = append(p.values, string(value))
			if p == &o.speed || p == &o.seconds {
				o.arrivals = append(o.arrivals, time.Now())
			}
		}
	}
}

func (o *output) hasRoom(size int) bool {
	o.kept += size
	return o.kept <= maxKeptBytes
}

// stdoutText keeps stdout as it is, blank lines too, but for the lines to skip.
type stdoutText struct{ *output }

func (s stdoutText) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for piece := range bytes.Lines(data) {
		if len(s.line) <= maxKeptBytes {
			s.line = append(s.line, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			s.endLine()
		}
	}
	return len(data), nil
}

func (o *output) endLine() {
	skipped := o.skip.expression.MayMatch(o.line) && o.skip.expression.Match(bytes.TrimRight(o.line, "\r\n"))
	if !skipped && o.hasRoom(len(o.line)) {
		o.stdout.Write(o.line)
	}
	o.line = o.line[:0]
}

func (o *output) finish() (err error) {
	for _, flush := range o.flushes {
		err = errors.Join(err, flush())
	}
	o.endLine()
	if o.kept > maxKeptBytes {
		return fmt.Errorf("the patterns match over %d MiB of its output: narrow them, or add patterns.skip", maxKeptBytes>>20)
	}
	return err
}
