package tokenize

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/capbench/capbench/internal/sys/textfile"
)

// bpe encodes one word by merging neighbouring symbols, the earliest-learned pair first.
type bpe struct {
	vocabulary   map[string]int32
	merges       map[[2]int32]merge
	unknown      int32 // -1 if there is none
	fuseUnknown  bool
	byteFallback bool
	wholeWords   bool // a word that is in the vocabulary skips merging
}

type merge struct{ rank, result int32 }

// mergeRule is a pair of pieces, which older files write as one string with a space between them.
type mergeRule [2]string

func (m *mergeRule) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[2]string)(m))
	}
	var joined string
	err := json.Unmarshal(data, &joined)
	m[0], m[1], _ = strings.Cut(joined, " ")
	return err
}

func newBPE(data json.RawMessage) (*bpe, error) {
	if err := checkBPE(data); err != nil {
		return nil, err
	}
	var file struct {
		Vocabulary   map[string]int32 `json:"vocab"`
		Merges       []mergeRule      `json:"merges"`
		Unknown      *string          `json:"unk_token"`
		FuseUnknown  bool             `json:"fuse_unk"`
		ByteFallback bool             `json:"byte_fallback"`
		IgnoreMerges bool             `json:"ignore_merges"`
	}
	if err := textfile.DecodeJSON(data, &file); err != nil {
		return nil, err
	}
	b := &bpe{file.Vocabulary, make(map[[2]int32]merge, len(file.Merges)), -1, file.FuseUnknown, file.ByteFallback, file.IgnoreMerges}
	for piece, id := range b.vocabulary {
		if id < 0 || id > maxID {
			return nil, fmt.Errorf("the id of %q is not from 0 to %d", piece, maxID)
		}
		if file.Unknown != nil && piece == *file.Unknown {
			b.unknown = id
		}
	}
	for rank, rule := range file.Merges {
		if !b.addMerge(rule[0], rule[1], int32(rank)) {
			return nil, fmt.Errorf("merge %d, %q, uses a piece that is not in the vocabulary", rank, rule)
		}
	}
	return b, nil
}

// addMerge reports whether the vocabulary has both pieces and what they spell together, and only then adds the rule.
func (b *bpe) addMerge(leftPiece, rightPiece string, rank int32) bool {
	left, hasLeft := b.vocabulary[leftPiece]
	right, hasRight := b.vocabulary[rightPiece]
	result, hasResult := b.vocabulary[leftPiece+rightPiece]
	if !hasLeft || !hasRight || !hasResult {
		return false
	}
	b.merges[[2]int32{left, right}] = merge{rank, result}
	return true
}

// checkBPE refuses other models before their vocabularies, which have other shapes, can fail to decode.
func checkBPE(data json.RawMessage) error {
	if data == nil {
		return errors.New("it has no model")
	}
	var file struct {
		Type    string  `json:"type"`
		Dropout float64 `json:"dropout"`
		Prefix  string  `json:"continuing_subword_prefix"`
		Suffix  string  `json:"end_of_word_suffix"`
	}
	switch err := textfile.DecodeJSON(data, &file); {
	case err != nil:
		return err
	case cmp.Or(file.Type, "BPE") != "BPE":
		return refuse("model", file.Type)
	case file.Dropout != 0:
		return refuse("option", "dropout")
	case file.Prefix != "":
		return refuse("option", "continuing_subword_prefix")
	case file.Suffix != "":
		return refuse("option", "end_of_word_suffix")
	}
	return nil
}

// encode appends word's ids to ids. It keeps the candidate pairs in a heap, because without a splitter the whole
// text is one word.
func (b *bpe) encode(ids []int32, word string) []int32 {
	if id, known := b.vocabulary[word]; known && b.wholeWords {
		return append(ids, id)
	}
	const merged = -1
	symbols := b.symbols(word)
	previous, next := make([]int, len(symbols)), make([]int, len(symbols))
	var queue candidates
	mergeAt := func(left int) (merge, bool) {
		if left < 0 || next[left] >= len(symbols) {
			return merge{}, false
		}
		m, found := b.merges[[2]int32{symbols[left], symbols[next[left]]}]
		return m, found
	}
	offer := func(left int) {
		if m, found := mergeAt(left); found {
			heap.Push(&queue, candidate{m.rank, left})
		}
	}
	for i := range symbols {
		previous[i], next[i] = i-1, i+1
		offer(i)
	}
	for len(queue) > 0 {
		best := heap.Pop(&queue).(candidate)
		m, found := mergeAt(best.left)
		if !found || m.rank != best.rank {
			continue // an earlier merge took one of its symbols
		}
		right := next[best.left]
		symbols[best.left], symbols[right], next[best.left] = m.result, merged, next[right]
		if next[right] < len(symbols) {
			previous[next[right]] = best.left
		}
		offer(previous[best.left])
		offer(best.left)
	}
	for i := 0; i < len(symbols); i = next[i] {
		ids = append(ids, symbols[i])
	}
	return ids
}

// symbols returns the ids of word's characters, before any merging.
func (b *bpe) symbols(word string) []int32 {
	symbols := make([]int32, 0, len(word))
	afterUnknown := false
	for _, letter := range word {
		ids := b.spell(string(letter))
		if ids == nil && b.unknown >= 0 && (!afterUnknown || !b.fuseUnknown) {
			symbols = append(symbols, b.unknown)
		}
		symbols, afterUnknown = append(symbols, ids...), ids == nil
	}
	return symbols
}

// spell returns the id of one character, or those of its bytes, or nil if the vocabulary has neither.
func (b *bpe) spell(letter string) []int32 {
	if id, known := b.vocabulary[letter]; known {
		return []int32{id}
	}
	var ids []int32
	for i := 0; b.byteFallback && i < len(letter); i++ {
		id, known := b.vocabulary[fmt.Sprintf("<0x%02X>", letter[i])]
		if !known {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}

type candidate struct {
	rank int32
	left int
}

// candidates is a heap with the lowest rank on top, and the leftmost among equals.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c candidates) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(c[i].rank, c[j].rank), cmp.Compare(c[i].left, c[j].left)) < 0
}
func (c *candidates) Push(item any) { *c = append(*c, item.(candidate)) }
func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
