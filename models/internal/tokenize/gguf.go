package tokenize

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models/internal/gguf"
)

const ggufKey = "tokenizer.ggml."

// The kinds of token in a GGUF vocabulary that matter here.
const (
	normalToken = 1 + iota
	unknownToken
	controlToken
	userToken
)

// A pretokenizer is what a name in tokenizer.ggml.pre stands for.
type pretokenizer struct {
	patterns   []string // each cuts up what the one before it left
	likeLlama3 bool     // a word that is in the vocabulary skips merging, and text begins with a token unless the file says otherwise
}

const (
	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|`
	beforeWord   = `[^\r\n\p{L}\p{N}]?`
	spaces       = `|\s*[\r\n]+|\s+(?!\S)|\s+`
	upper, lower = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
)

var (
	llama3Words = pretokenizer{[]string{contractions + beforeWord + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces}, true}
	qwen2Words  = pretokenizer{[]string{contractions + beforeWord + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces}, false}

	pretokenizers = map[string]pretokenizer{
		"default":   {[]string{`[\p{P}\$\+<=>\^~\|]+`, gpt2Pattern, `\p{N}+`, `[0-9]{3}`}, false},
		"gpt-2":     {[]string{gpt2Pattern}, false},
		"smollm":    {[]string{`\p{N}`, gpt2Pattern}, false},
		"llama-bpe": llama3Words, "llama3": llama3Words, "llama-v3": llama3Words,
		"qwen2": qwen2Words, "deepseek-r1-qwen": qwen2Words,
		"qwen35": {[]string{contractions + beforeWord + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaces}, false},
		"tekken": {[]string{beforeWord + upper + `*` + lower + `+|` + beforeWord + upper + `+` + lower + `*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces}, true},
	}
)

// InGGUF reports whether a model's metadata names a tokenizer.
func InGGUF(f *gguf.File) bool {
	return !slices.Contains([]string{"", "none", "no_vocab"}, f.Name(ggufKey+"model"))
}

// CheckGGUF refuses a file whose tokenizer is not implemented, without reading its vocabulary.
func CheckGGUF(f *gguf.File) error {
	model, pre := f.Name(ggufKey+"model"), cmp.Or(f.Name(ggufKey+"pre"), "default")
	_, known := pretokenizers[pre]
	switch {
	case f.Err() != nil:
		return f.Err()
	case model == "gpt2" && !known:
		return problem.Refused("%s: pre-tokenizer %.60q is not implemented (only %s are): choose another model",
			f.Paths[0], pre, strings.Join(slices.Sorted(maps.Keys(pretokenizers)), ", "))
	case InGGUF(f) && model != "gpt2" && model != "llama":
		return problem.Refused("%s: tokenizer %.60q is not implemented (only gpt2 and llama are): choose another model", f.Paths[0], model)
	}
	return nil
}

// FromGGUF reads the tokenizer in a model's metadata, and gives the ids that llama.cpp gives. It is for package models.
func FromGGUF(f *gguf.File) (*Tokenizer, error) {
	if err := CheckGGUF(f); err != nil {
		return nil, err
	}
	t, err := parseGGUF(f)
	if f.Err() != nil {
		return nil, f.Err()
	}
	if err != nil {
		return nil, problem.BadInput("%s: its tokenizer is damaged: %w; download it again, or give the prompt as ids with --prompt-ids", f.Paths[0], err)
	}
	return t, nil
}

func parseGGUF(f *gguf.File) (t *Tokenizer, err error) {
	pieces, kinds := f.Strings(ggufKey+"tokens"), f.Ints(ggufKey+"token_type")
	if kinds == nil {
		kinds = slices.Repeat([]int32{normalToken}, len(pieces))
	}
	if len(kinds) < len(pieces) {
		return nil, errors.New("it has fewer token types than tokens")
	}
	t = &Tokenizer{
		model:  &bpe{vocabulary: make(map[string]int32, len(pieces)), merges: map[[2]int32]merge{}, unknown: -1},
		pieces: make(map[int32]string, len(pieces)), normalize: func(text string) string { return text },
	}
	for id, piece := range pieces {
		t.model.vocabulary[piece], t.pieces[int32(id)] = int32(id), piece
		if kind := kinds[id]; kind == unknownToken || kind == controlToken || kind == userToken {
			t.rawTokens.add(addedToken{ID: int32(id), Content: piece})
		}
	}
	begins, defaultBegin, defaultEnd := true, 1, 2
	if f.Name(ggufKey+"model") == "llama" {
		err = t.useScores(f, pieces, kinds)
	} else {
		pre := pretokenizers[cmp.Or(f.Name(ggufKey+"pre"), "default")]
		begins, defaultBegin, defaultEnd = pre.likeLlama3, -1, -1
		err = t.useMerges(f, pre)
	}
	if id := f.Int(ggufKey+"bos_token_id", defaultBegin); id >= 0 && f.Bool(ggufKey+"add_bos_token", begins) {
		t.prefix = []int32{int32(id)}
	}
	if id := f.Int(ggufKey+"eos_token_id", defaultEnd); id >= 0 && f.Bool(ggufKey+"add_eos_token", false) {
		t.suffix = []int32{int32(id)}
	}
	return t, err
}

// useMerges completes a byte-level tokenizer.
func (t *Tokenizer) useMerges(f *gguf.File, pre pretokenizer) error {
	var stages []splitter
	for _, pattern := range pre.patterns {
		stage, err := splitByPattern(pattern, "Isolated", false)
		if err != nil {
			return err
		}
		stages = append(stages, stage)
	}
	t.split = inSequence(append(stages, rewrite(func(text string, _ bool) string { return spellBytes(text) }))...)
	t.decode, t.model.wholeWords = decodeByteLevel, pre.likeLlama3
	for rank, rule := range f.Strings(ggufKey + "merges") {
		left, right, _ := strings.Cut(rule, " ")
		if !t.model.addMerge(left, right, int32(rank)) {
			return fmt.Errorf("merge %d, %.60q, uses a piece that is not in the vocabulary", rank, rule)
		}
	}
	return nil
}

// useScores completes a SentencePiece tokenizer, in which any two pieces that spell a third may merge, and the
// third with the highest score goes first.
func (t *Tokenizer) useScores(f *gguf.File, pieces []string, kinds []int32) error {
	const space, longestPiece = "▁", 256 // trying every cut of a piece takes quadratic time
	scores := f.Floats(ggufKey + "scores")
	if scores == nil {
		scores = make([]float32, len(pieces))
	}
	if len(scores) < len(pieces) {
		return errors.New("it has fewer scores than tokens")
	}
	ascending := slices.Compact(slices.Sorted(slices.Values(scores)))
	for id, piece := range pieces {
		if kinds[id] == unknownToken {
			t.model.unknown = int32(id)
		}
		place, _ := slices.BinarySearch(ascending, scores[id])
		for cut := range piece {
			if cut > 0 && len(piece) <= longestPiece {
				t.model.addMerge(piece[:cut], piece[cut:], int32(len(ascending)-place))
			}
		}
	}
	prefix := ""
	if f.Bool(ggufKey+"add_space_prefix", true) {
		prefix = " "
	}
	t.model.byteFallback = true
	t.split = rewrite(func(text string, _ bool) string { return strings.ReplaceAll(prefix+text, " ", space) })
	t.decode = func(pieces []string) []string {
		text := strings.ReplaceAll(strings.Join(decodeByteFallback(pieces), ""), space, " ")
		return []string{strings.TrimPrefix(text, prefix)}
	}
	return nil
}
