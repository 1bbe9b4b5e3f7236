package reports

import (
	"fmt"
	"html"
	"strings"

	"github.com/mattn/go-runewidth"
)

// A canvas sets text in an SVG picture, which can neither measure nor wrap it.
type canvas struct {
	strings.Builder
	y float64 // how far down it has got
}

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) text(class string, x, y, size float64, text string) {
	if text != "" {
		c.printf(`<text class="%s" x="%.1f" y="%.1f" font-size="%g">%s</text>`, class, x, y, size, html.EscapeString(Printable(text)))
	}
}

// level draws a horizontal line.
func (c *canvas) level(class string, left, right, y float64) {
	c.printf(`<path class="%s" d="M%g %.1fH%g"/>`, class, left, y, right)
}

// divide ends a panel.
func (c *canvas) divide() { c.level("rule", 0, svgWidth, c.y+0.5) }

// wrapped sets a paragraph across the picture.
func (c *canvas) wrapped(class string, size float64, text string) {
	c.wrappedFrom(svgMargin, class, size, text)
}

// wrappedFrom sets a paragraph from left to the margin, and cuts it short if it is very long.
func (c *canvas) wrappedFrom(left float64, class string, size float64, text string) {
	const mostLines = 6
	room := svgWidth - svgMargin - left
	words := strings.Fields(Printable(clip(text, 2000)))
	for line := 1; len(words) > 0 && line <= mostLines; line++ {
		count := 1
		for count < len(words) && (line == mostLines || textWidth(strings.Join(words[:count+1], " "), size) <= room) {
			count++
		}
		c.y += size + 5
		c.text(class, left, c.y, size, fit(strings.Join(words[:count], " "), size, room))
		words = words[count:]
	}
}

// textWidth errs on the wide side for the fonts that the picture names.
func textWidth(text string, size float64) (width float64) {
	for _, r := range Printable(text) {
		width += size * letterWidth(r)
	}
	return width
}

func letterWidth(r rune) float64 {
	switch {
	case strings.ContainsRune(" .,:;'!|()/ijlftrI·", r):
		return 0.34
	case strings.ContainsRune("mwMW@%…", r) || runewidth.RuneWidth(r) > 1:
		return 1
	case r >= 'A' && r <= 'Z':
		return 0.72
	case r >= '0' && r <= '9':
		return 0.64
	}
	return 0.6
}

// fit cuts text short to a width.
func fit(text string, size, room float64) string {
	text = Printable(text)
	if textWidth(text, size) <= room {
		return text
	}
	for i, r := range text {
		room -= size * letterWidth(r)
		if room < size {
			return text[:i] + "…"
		}
	}
	return text
}
