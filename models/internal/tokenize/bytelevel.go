package tokenize

import (
	"strings"
	"unicode/utf8"
)

// Byte-level vocabularies spell each byte as one printable character: itself where Latin-1 prints it, else the
// next unused one from U+0100 up.
var letterOfByte, byteOfLetter = byteAlphabet()

func byteAlphabet() (letters [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	spare := rune(0x100)
	for b := range rune(256) {
		letters[b] = b
		if b <= ' ' || (b >= 0x7f && b <= 0xa0) || b == 0xad {
			letters[b] = spare
			spare++
		}
		bytes[letters[b]] = byte(b)
	}
	return letters, bytes
}

func spellBytes(text string) string {
	var spelled strings.Builder
	for i := range len(text) {
		spelled.WriteRune(letterOfByte[text[i]])
	}
	return spelled.String()
}

// appendUnspelled appends the bytes that piece spells. An added token may hold other characters, and is then text.
func appendUnspelled(dst []byte, piece string) []byte {
	start := len(dst)
	for _, letter := range piece {
		b, known := byteOfLetter[letter]
		if !known {
			return append(dst[:start], piece...)
		}
		dst = append(dst, b)
	}
	return dst
}

// lossyText writes one U+FFFD for each cut-off or stray sequence, as Unicode recommends. Go's own conversions
// write one for each byte or one for a whole run.
func lossyText(data []byte) string {
	var text strings.Builder
	for len(data) > 0 {
		letter, size := utf8.DecodeRune(data)
		if letter == utf8.RuneError && size == 1 {
			for size < len(data) && !utf8.FullRune(data[:size+1]) {
				size++
			}
		}
		text.WriteRune(letter)
		data = data[size:]
	}
	return text.String()
}
