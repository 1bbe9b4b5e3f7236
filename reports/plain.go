package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// A fact is one labelled line about a campaign.
type fact struct{ Label, Value string }

func clip(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

// distinct returns the texts that are not empty, each once, in the order that they first appear.
func distinct(all []string) (kept []string) {
	for _, text := range all {
		if text != "" && !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}

// lines leaves out those that are empty.
func lines(all ...string) string {
	var text strings.Builder
	for _, line := range all {
		if line != "" {
			text.WriteString(Printable(line) + "\n")
		}
	}
	return text.String()
}

func indented(text string) string {
	return strings.TrimSuffix("  "+strings.ReplaceAll(text, "\n", "\n  "), "  ")
}

func aligned(facts []fact, indent string) string {
	if len(facts) == 0 {
		return ""
	}
	t := Table{Header: []string{indent + facts[0].Label, facts[0].Value}}
	for _, f := range facts[1:] {
		t.Add(indent+f.Label, f.Value)
	}
	return t.String()
}

// qualified adds a remark in brackets, if there is one.
func qualified(text, remark string) string {
	if remark == "" {
		return text
	}
	return text + " (" + remark + ")"
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// joinBlocks leaves a blank line between blocks, and leaves out those that are empty.
func joinBlocks(blocks []string) string {
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n")
}

func writeBlocks(w io.Writer, blocks []string) error {
	_, err := io.WriteString(w, joinBlocks(blocks))
	return err
}
