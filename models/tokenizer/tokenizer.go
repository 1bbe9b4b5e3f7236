// Package tokenizer reads Hugging Face's tokenizer.json for byte-level and byte-fallback BPE, and gives the ids
// that Hugging Face's own library gives. A component that is not implemented is refused by name.
package tokenizer

import "github.com/capbench/capbench/models/internal/tokenize"

// A Tokenizer converts between text and token ids. It is safe for concurrent use.
type Tokenizer struct{ loaded tokenize.Tokenizer }

// Load reads a tokenizer.json of at most 64 MiB.
func Load(path string) (*Tokenizer, error) {
	loaded, err := tokenize.Load(path)
	if err != nil {
		return nil, err
	}
	return &Tokenizer{*loaded}, nil
}

// Encode returns the ids of text, with the special tokens that the tokenizer adds, such as beginning-of-text.
// Special tokens written out in the text become their ids. Text may be at most 8 MiB.
func (t *Tokenizer) Encode(text string) ([]int32, error) { return t.loaded.Encode(text) }

// Decode returns the text of ids, special tokens included. It skips ids that the tokenizer lacks, as a model's
// padded vocabulary has, and writes U+FFFD for bytes that are not UTF-8.
func (t *Tokenizer) Decode(ids []int32) string { return t.loaded.Decode(ids) }
