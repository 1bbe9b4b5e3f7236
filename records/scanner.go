package records

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
)

// A Damage is a line that cannot be read. It is skipped, and the rest of the record stays readable.
type Damage struct {
	File string `json:"file"`
	Line int    `json:"line"` // from 1
	Why  string `json:"why"`

	retracts string // the campaign that the line set out to supersede, if that much of it is left
}

func (d Damage) String() string { return fmt.Sprintf("%s:%d: %s", d.File, d.Line, d.Why) }

// A Scanner reads a record line by line, in the manner of [bufio.Scanner].
type Scanner struct {
	// Want, if set, picks the lines to decode. The others are passed over at a fraction of the cost: the first
	// 16 MiB of them are checked to be JSON, and the rest only to be whole at both ends.
	Want func(kind Kind, id string) bool

	outline bool // legs are decoded only up to their generations

	reader  *bufio.Reader
	name    string
	number  int
	passed  int // bytes that Want did not pick
	raw     []byte
	line    Line
	damaged []Damage
	err     error
}

// NewScanner returns a scanner of r. name is the file's, for messages.
func NewScanner(r io.Reader, name string) *Scanner {
	return &Scanner{reader: bufio.NewReaderSize(r, 1<<20), name: name}
}

// Scan moves to the next sound line. It returns false at the end, or at a line of a newer [Format].
func (s *Scanner) Scan() bool {
	for s.err == nil {
		if tooLong := s.readLine(); tooLong {
			s.damage(fmt.Errorf("it is longer than the limit of %d MiB", MaxLineBytes>>20))
		} else if len(s.raw) > 0 && !s.canSkip() && s.decode() {
			return true
		}
	}
	return false
}

// Line returns the line that Scan found.
func (s *Scanner) Line() Line { return s.line }

// Damaged lists the lines skipped so far because they could not be read.
func (s *Scanner) Damaged() []Damage { return s.damaged }

// Err returns what ended the scan early. For a newer format it matches [errors.ErrUnsupported].
func (s *Scanner) Err() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

func (s *Scanner) readLine() (tooLong bool) {
	s.raw, s.err = s.raw[:0], bufio.ErrBufferFull
	for errors.Is(s.err, bufio.ErrBufferFull) {
		var piece []byte
		piece, s.err = s.reader.ReadSlice('\n')
		tooLong = tooLong || len(s.raw)+len(piece) > MaxLineBytes
		if !tooLong {
			s.raw = append(s.raw, piece...)
		}
	}
	s.number++
	// A byte order mark can start any line once git has joined two files.
	s.raw = bytes.TrimSpace(bytes.TrimPrefix(s.raw, []byte("\uFEFF")))
	return tooLong
}

var (
	idPattern = regexp.MustCompile(`^\w[\w.-]{0,63}$`) // ids become folder names
	kinds     = []Kind{KindCampaign, KindLeg, KindVerdict, KindSupersede}
	lineStart = []byte(`{"format":` + strconv.Itoa(Format) + `,"kind":"`)
)

// checkedBytes covers all of most records, and costs a long one a twentieth of a second.
const checkedBytes = 16 << 20

// head reads a line's kind and id where the writer puts them, without decoding it.
func head(line []byte) (kind Kind, id string, rest []byte, found bool) {
	rest, ours := bytes.CutPrefix(line, lineStart)
	if !ours {
		return "", "", nil, false
	}
	kindText, rest, _ := bytes.Cut(rest, []byte(`","id":"`))
	idText, rest, found := bytes.Cut(rest, []byte(`","seq":`))
	if !found || len(kindText) > 16 || len(idText) > 64 || bytes.ContainsRune(idText, '\\') {
		return "", "", nil, false
	}
	return Kind(kindText), string(idText), rest, true
}

// canSkip is false for a line that the writer did not leave whole, which is then decoded, and so reported.
func (s *Scanner) canSkip() bool {
	if s.Want == nil {
		return false
	}
	kind, id, rest, found := head(s.raw)
	if !found || !slices.Contains(kinds, kind) || s.Want(kind, id) {
		return false
	}
	s.passed += len(s.raw)
	if s.passed <= checkedBytes {
		return json.Valid(s.raw)
	}
	return bytes.HasSuffix(rest, []byte("}}")) && !bytes.Contains(rest, lineStart[2:]) // one line may have run into the next
}

func (s *Scanner) decode() bool {
	const tooNew = "record format %d is newer than this capbench, which reads up to %d: upgrade capbench"
	if s.outline && s.decodeOutline() {
		return true
	}
	err := unmarshal(s.raw, &s.line)
	switch line := s.line; {
	case line.Format > Format:
		s.err = newerFormat{Damage{File: s.name, Line: s.number, Why: fmt.Sprintf(tooNew, line.Format, Format)}}
	case isConflictMarker(s.raw):
		s.damage(errors.New("it is a conflict marker from git: delete it, and keep the lines of both sides"))
	case err != nil:
		s.damage(fmt.Errorf("it is not a whole line of a record (%w)", err))
	case line.Format < 1 || line.Seq < 0 || !idPattern.MatchString(line.ID) || !line.hasContents():
		s.damage(errors.New("its format, kind, id, seq or contents are missing"))
	default:
		return s.Want == nil || s.Want(line.Kind, line.ID)
	}
	return false
}

// decodeOutline decodes a leg as far as its generations, which are nearly all of its bytes. It reports false for any
// line but a leg as the writer leaves it.
func (s *Scanner) decodeOutline() bool {
	kind, id, _, _ := head(s.raw)
	start, _, found := bytes.Cut(s.raw, []byte(`,"generations":[`))
	if kind != KindLeg || !found || !idPattern.MatchString(id) || !bytes.HasSuffix(s.raw, []byte("}}")) {
		return false
	}
	return unmarshal(append(slices.Clip(start), "}}"...), &s.line) == nil && s.line.Leg != nil && s.line.Leg.Log != ""
}

// unmarshal tries a decoder that is twice as fast first. Where that objects, encoding/json has the last word.
func unmarshal(text []byte, line *Line) error {
	*line = Line{}
	if jsonv2.Unmarshal(text, line) == nil {
		return nil
	}
	*line = Line{}
	return json.Unmarshal(text, line)
}

func isConflictMarker(line []byte) bool {
	return len(line) >= 7 && bytes.ContainsAny(line[:1], "<=>|") && bytes.Count(line[:7], line[:1]) == 7
}

func (s *Scanner) damage(why error) {
	damage := Damage{File: s.name, Line: s.number, Why: why.Error()}
	if kind, id, _, _ := head(s.raw); kind == KindSupersede {
		damage.retracts = id
	}
	s.damaged = append(s.damaged, damage)
}

func (l Line) hasContents() bool {
	return (l.Kind == KindCampaign && l.Campaign != nil) || (l.Kind == KindLeg && l.Leg != nil) ||
		(l.Kind == KindVerdict && l.Verdict != nil) || (l.Kind == KindSupersede && l.Supersede != nil)
}

type newerFormat struct{ Damage }

func (n newerFormat) Error() string { return n.String() }

func (newerFormat) Is(target error) bool { return target == errors.ErrUnsupported }
