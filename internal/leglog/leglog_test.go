package leglog_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/leglog"
	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/internal/testkit"
)

func someText(t *rapid.T) string {
	return strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"hunter", "hunter2!", "2!", "h", "FATAL", "FA", "TAL", "\n", "\r", " é"})).Draw(t, "words"), "")
}

func writeInPieces(t *rapid.T, w io.Writer, text string) {
	for text != "" {
		size := rapid.IntRange(1, len(text)).Draw(t, "size")
		if _, err := io.WriteString(w, text[:size]); err != nil {
			t.Fatal(err)
		}
		text = text[size:]
	}
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

func TestALogIsTheSameHoweverItsTextIsCut(t *testing.T) {
	dir, count := t.TempDir(), 0
	var hidden secrets.Set
	hidden.Add("hunter2!")
	rapid.Check(t, func(rt *rapid.T) {
		count++
		text, path := someText(rt), filepath.Join(dir, fmt.Sprint(count))
		log, err := leglog.Create(path, &hidden, regexp.MustCompile("FATAL"))
		testkit.Must(t, err)
		writeInPieces(rt, log, text)
		testkit.Must(t, log.Close())

		want := strings.ReplaceAll(text, "hunter2!", secrets.Hidden)
		if got := string(testkit.Read(t, path)); got != want || log.Digest() != fmt.Sprintf("%x", sha256.Sum256([]byte(want))) {
			rt.Fatalf("the log is %q, want %q", got, want)
		}
		lines := linesOf(want)
		if got := log.Tail(); !slices.Equal(got, lines[max(0, len(lines)-10):]) {
			rt.Fatalf("its tail is %q", got)
		}
		if got, _ := log.Fatals(); got != len(slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, "FATAL") })) {
			rt.Fatalf("it has %d fatals", got)
		}
	})
}

func TestTwoStreamsNeverCutEachOthersLines(t *testing.T) {
	var log strings.Builder
	first, second := &leglog.Whole{To: &log}, &leglog.Whole{To: &log}
	fmt.Fprint(first, "one\nFA")
	fmt.Fprint(second, "two\n")
	fmt.Fprint(first, "TAL\nthree")
	testkit.Must(t, first.Flush())
	if log.String() != "one\ntwo\nFATAL\nthree" {
		t.Errorf("got %q", log.String())
	}
}

func TestAnEndlessLineIsKeptOnlyInPart(t *testing.T) {
	var lengths []int
	lines := leglog.NewLines(func(line []byte) { lengths = append(lengths, len(line)) })
	fmt.Fprint(lines, strings.Repeat("x", 3*leglog.MaxLineBytes), "\nnext")
	lines.Flush()
	if !slices.Equal(lengths, []int{leglog.MaxLineBytes, 4}) {
		t.Errorf("the lines have %v bytes", lengths)
	}
}

func TestALogIsNeverOverwritten(t *testing.T) {
	if _, err := leglog.Create(testkit.Write(t, filepath.Join(t.TempDir(), "log"), "earlier"), &secrets.Set{}, nil); err == nil {
		t.Error("it was")
	}
}
