package tokenize_test

import (
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models/internal/gguf"
	"github.com/capbench/capbench/models/internal/tokenize"
)

func TestAGGUFVocabularyGivesTheIDsThatLlamaCppGives(t *testing.T) {
	for _, pre := range []string{"default", "llama-bpe", "qwen2", "qwen35", "smollm", "tekken"} {
		path := testkit.Data(t, "gguf", "vocabulary-"+pre)
		file, err := gguf.Open(path + ".gguf")
		testkit.Must(t, err)
		defer file.Close()
		vocabulary, err := tokenize.FromGGUF(file)
		testkit.Must(t, err)
		for _, want := range testkit.ReadJSON[[]struct {
			Text string
			IDs  []int32
		}](t, path+".json") {
			ids, err := vocabulary.Encode(want.Text)
			testkit.Must(t, err)
			if !slices.Equal(ids, want.IDs) {
				t.Errorf("%s, %q:\n got %v\nwant %v", pre, want.Text, ids, want.IDs)
			}
		}
		const text = " Two lines,\r\n\tand 东京."
		ids, err := vocabulary.Encode(text)
		testkit.Must(t, err)
		ids = slices.DeleteFunc(ids, func(id int32) bool { return id == 1 }) // the beginning of text
		if got := vocabulary.Decode(ids); got != text {
			t.Errorf("%s: %q came back as %q", pre, text, got)
		}
	}
}
