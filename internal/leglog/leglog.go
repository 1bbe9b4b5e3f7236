// Package leglog keeps a leg's raw output, in constant memory however much there is.
package leglog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/capbench/capbench/internal/secrets"
)

const (
	tailBytes = 2000
	tailLines = 10
)

// What a server prints between these two lines is not fatal: some report their own shutdown as an error. They stand in
// the log itself, since only its order can tell which side of them a line came on.
const (
	Stopping = "capbench: stopping the server"
	Stopped  = "capbench: the server has stopped"
)

var stopLines = NewPattern(regexp.MustCompile(Stopping + "|" + Stopped))

// A Log is a file that is written without secrets, and watched for fatal errors. It is safe for concurrent use.
type Log struct {
	mutex   sync.Mutex
	file    *os.File
	digest  hash.Hash
	secrets *secrets.Set
	held    string // may be the start of a secret
	tail    string
	lines   *Lines // nil if nothing is fatal

	fatals     int
	firstFatal string
}

// Create makes a new log and its folder. fatal matches the lines that report a fatal error, and may be nil.
func Create(path string, hidden *secrets.Set, fatal *regexp.Regexp) (*Log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	l := &Log{file: file, digest: sha256.New(), secrets: hidden}
	if fatal != nil {
		pattern := NewPattern(fatal)
		stopping := false
		l.lines = NewLines(func(line []byte) {
			stopping = string(line) == Stopping || stopping && string(line) != Stopped
			if stopping || !pattern.MayMatch(line) || !pattern.Match(line) {
				return
			}
			l.fatals++
			if l.fatals == 1 {
				l.firstFatal = string(line[:min(len(line), 300)])
			}
		}, pattern, stopLines)
	}
	return l, nil
}

// Write implements [io.Writer].
func (l *Log) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	text := l.secrets.Hide(l.held + string(data))
	end := len(text) - l.secrets.Unfinished(text)
	l.held = text[end:]
	return len(data), l.emit(text[:end])
}

func (l *Log) emit(text string) error {
	data := []byte(text)
	if l.lines != nil {
		_, _ = l.lines.Write(data) // it cannot fail
	}
	l.tail += text[max(0, len(text)-tailBytes):]
	l.tail = l.tail[max(0, len(l.tail)-tailBytes):]
	written, err := l.file.Write(data)
	l.digest.Write(data[:written]) // a log that a full disk cut short is still the one that was recorded
	return err
}

// Close finishes the file. The methods below are for after it.
func (l *Log) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	err := l.emit(l.held)
	if l.lines != nil {
		l.lines.Flush()
	}
	return errors.Join(err, l.file.Sync(), l.file.Close())
}

// Digest returns the file's SHA-256.
func (l *Log) Digest() string { return hex.EncodeToString(l.digest.Sum(nil)) }

// Fatals returns how many lines reported a fatal error, and the first of them.
func (l *Log) Fatals() (count int, first string) { return l.fatals, l.firstFatal }

// Tail returns the last few lines.
func (l *Log) Tail() []string {
	lines := strings.FieldsFunc(strings.ToValidUTF8(l.tail, ""), func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(0, len(lines)-tailLines):]
}
