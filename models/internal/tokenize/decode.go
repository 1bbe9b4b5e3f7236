package tokenize

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A decoder rewrites vocabulary pieces on their way back to text. It may change its argument.
type decoder = func(pieces []string) []string

func newDecoder(c component) (decoder, error) {
	switch c.Type {
	case "":
		return func(pieces []string) []string { return []string{strings.Join(pieces, " ")} }, nil
	case "Sequence":
		stages, err := buildAll(c.Decoders, newDecoder)
		return chain(stages), err
	case "ByteLevel":
		return decodeByteLevel, nil
	case "ByteFallback":
		return decodeByteFallback, nil
	case "Fuse":
		return func(pieces []string) []string { return []string{strings.Join(pieces, "")} }, nil
	case "Replace":
		replace, err := newReplacer("decoder", c)
		return eachPiece(func(_ int, piece string) string { return replace(piece) }), err
	case "Strip":
		return eachPiece(func(_ int, piece string) string {
			for range min(c.Start, len(piece)) {
				piece = strings.TrimPrefix(piece, c.Content)
			}
			for range min(c.Stop, len(piece)) {
				piece = strings.TrimSuffix(piece, c.Content)
			}
			return piece
		}), nil
	case "Metaspace":
		return eachPiece(func(i int, piece string) string {
			if i == 0 && c.prependScheme() != "never" {
				return strings.ReplaceAll(piece, c.Replacement, "")
			}
			return strings.ReplaceAll(piece, c.Replacement, " ")
		}), nil
	}
	return nil, refuse("decoder", c.Type)
}

func eachPiece(change func(index int, piece string) string) decoder {
	return func(pieces []string) []string {
		for i, piece := range pieces {
			pieces[i] = change(i, piece)
		}
		return pieces
	}
}

func decodeByteLevel(pieces []string) []string {
	var data []byte
	for _, piece := range pieces {
		data = appendUnspelled(data, piece)
	}
	return []string{lossyText(data)}
}

// decodeByteFallback turns each run of pieces such as <0xE2> into the text that its bytes spell.
func decodeByteFallback(pieces []string) []string {
	var decoded []string
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			decoded = append(decoded, slices.Repeat([]string{"\uFFFD"}, len(run))...)
		} else if len(run) > 0 {
			decoded = append(decoded, string(run))
		}
		run = run[:0]
	}
	for _, piece := range pieces {
		if len(piece) == len("<0x00>") && strings.HasPrefix(piece, "<0x") && strings.HasSuffix(piece, ">") {
			if value, err := strconv.ParseUint(piece[3:5], 16, 8); err == nil {
				run = append(run, byte(value))
				continue
			}
		}
		flush()
		decoded = append(decoded, piece)
	}
	flush()
	return decoded
}
