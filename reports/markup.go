package reports

import (
	"regexp"
	"strings"
	"unicode"
)

// liveWord matches what GitHub turns into a link, a mention or an emoji in spite of any backslash. Only code is exempt.
var liveWord = regexp.MustCompile("[^\\s|`\\\\]*(?:@[^\\s|`\\\\]|://|(?i:www)\\.|#\\d|:[\\w+-]+:)[^\\s|`\\\\]*")

// listMarker matches a start that would make a list item or an underline of a line.
var listMarker = regexp.MustCompile(`^(\d+[.)]( |$)|[-+=])`)

// markdownText returns s as Markdown that shows just s, on one line, in a paragraph, a heading or a table's cell.
func markdownText(s string) string {
	s = strings.TrimSpace(Printable(s))
	var out strings.Builder
	done := 0
	for _, word := range liveWord.FindAllStringIndex(s, -1) {
		out.WriteString(backslashed(s[done:word[0]]) + "`" + s[word[0]:word[1]] + "`")
		done = word[1]
	}
	text := out.String() + backslashed(s[done:])
	if listMarker.MatchString(text) {
		digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
		text = text[:digits] + `\` + text[digits:]
	}
	return text
}

// backslashed spares an underscore inside a word, which means nothing there, so that the source stays readable.
func backslashed(s string) string {
	var out strings.Builder
	letters := []rune(s)
	inWord := func(i int) bool {
		return i >= 0 && i < len(letters) && (unicode.IsLetter(letters[i]) || unicode.IsDigit(letters[i]))
	}
	for i, r := range letters {
		if strings.ContainsRune("\\`*[]<>|~&#$", r) || (r == '_' && (!inWord(i-1) || !inWord(i+1))) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// markdownFence returns lines as a block of code that none of them can end.
func markdownFence(language string, all ...string) string {
	text, longest, run := lines(all...), 2, 0
	for _, r := range text {
		run++
		if r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + text + fence + "\n"
}

// markdown returns the table in GitHub's syntax.
func (t *Table) markdown() string {
	var text strings.Builder
	for i, row := range append([][]string{t.Header}, t.Rows...) {
		for column, cell := range row {
			cell = markdownText(cell)
			if t.isStruck(i-1, column) {
				cell = "~~" + cell + "~~"
			}
			text.WriteString("| " + cell + " ")
		}
		text.WriteString("|\n")
		if i > 0 {
			continue
		}
		for column := range row {
			if t.IsRight(column) {
				text.WriteString("|--:")
			} else {
				text.WriteString("|---")
			}
		}
		text.WriteString("|\n")
	}
	return text.String()
}
