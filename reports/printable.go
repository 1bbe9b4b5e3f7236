package reports

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// Printable spells out line breaks, escape sequences and marks that reorder text, so that s stays on its line.
func Printable(s string) string {
	if !strings.ContainsFunc(s, isUnprintable) && utf8.ValidString(s) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if isUnprintable(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isUnprintable(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

// ShellLine returns a command for a reader to copy into a shell. A word that is not printable takes the $'…' form of
// bash, zsh and POSIX.1-2024, and so stays on its line and still means the same.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellescape.Quote(word)
		if Printable(word) == word {
			continue
		}
		var escaped strings.Builder
		for _, b := range []byte(word) {
			switch {
			case b == '\n':
				escaped.WriteString(`\n`)
			case b < ' ' || b > '~' || b == '\'' || b == '\\':
				fmt.Fprintf(&escaped, `\%03o`, b)
			default:
				escaped.WriteByte(b)
			}
		}
		quoted[i] = "$'" + escaped.String() + "'"
	}
	return strings.Join(quoted, " ")
}
