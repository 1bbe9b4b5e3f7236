package config

import (
	"bytes"
	"fmt"
	"regexp"
)

var (
	fence = regexp.MustCompile("^\\s*```")
	// oddSpace is a no-break space where a plain one is part of the syntax: after a key, or in the indentation.
	oddSpace  = regexp.MustCompile(`^[\s-]*("?[\w.-]+"?\s*[:=]\s*)?\x{A0}|^\s*[\w.-]+\x{A0}+=`)
	oddIndent = regexp.MustCompile(`^\x{A0}+ *[\w-]+: `)
)

// pasteFault names what copying from a web page or a chat has left in a file, which a parser's own message would not.
// In a file that parsed, only YAML's indentation can have been misread.
func pasteFault(data []byte, failed bool) error {
	if line := lineWith(data, fence.Match); failed && line > 0 && fence.Match(data) {
		return fmt.Errorf("line %d is a Markdown fence: remove it, and the one at the end", line)
	}
	spaces := oddIndent
	if failed {
		spaces = oddSpace
	}
	if line := lineWith(data, spaces.Match); line > 0 {
		return fmt.Errorf("line %d has a no-break space, as text from a web page may: replace it with a plain one", line)
	}
	return nil
}

// lineWith returns the number of the first line that has a fault, or 0.
func lineWith(data []byte, fault func(line []byte) bool) int {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if fault(line) {
			return number
		}
	}
	return 0
}
