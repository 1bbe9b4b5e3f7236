package promptfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func read(t testing.TB, name, contents string, query Query) (Sample, error) {
	query.Path = testkit.Write(t, filepath.Join(t.TempDir(), name), contents)
	return Read(query)
}

func zipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

func TestEachFormatReadsAsPeopleSaveIt(t *testing.T) {
	const two, chat = `[{"text":"One"},{"text":" two é"}]`, `[{"messages":[{"role":"system","content":"Be brief"},{"role":"user","content":"Hi"}]}]`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("One\r\n two é\r\n")
	testkit.Must(t, err)
	for _, c := range []struct{ name, contents, want string }{
		{"p.txt", "One\n two é", two},
		{"p.txt", "\ufeffOne \t\r\n\r\n  \r\n two é\r\n", two},
		{"p.txt", "One\r two é\r", two},
		{"p.txt", wide, two},
		{"prompts", "[INST] One [/INST]\n{two}", `[{"text":"[INST] One [/INST]"},{"text":"{two}"}]`},
		{"p.txt", "{\"prompt\": \"One\"}\n{\"text\": \" two é\"}", two},
		{"P.JSONL", "\ufeff{\"Prompt\": \"One\", \"id\": 7}\r\n\r\n{\"prompt\": null, \"text\": \" two \\u00e9\"}\r\n{\"text\": \"\"}", two},
		{"p.jsonl.gz", zipped("\"One\"\n\" two é\"\n"), two},
		{"p.json", "[\n  \"One\",\n  {\n    \"prompt\": \" two é\"\n  }\n]\n", two},
		{"p.jsonl", "{\"ids\": [1, 2], \"max_tokens\": 9}\n{\"prompt\": [3]}\n[4, 5]", `[{"ids":[1,2],"max_tokens":9},{"ids":[3]},{"ids":[4,5]}]`},
		{"p.jsonl", "[1, 2]\n[3]", `[{"ids":[1,2]},{"ids":[3]}]`},
		{"p.jsonl", "{}\n{\"ids\": [\"1\", 2.0]}", `[{"ids":[1,2]}]`},
		{"p.json", "[[1, 2], [3]]", `[{"ids":[1,2]},{"ids":[3]}]`},
		{"p.jsonl", `{"messages": [{"role": "system", "content": "Be brief"}, {"role": "User", "content": [{"type": "text", "text": "Hi"}]},
			{"role": "assistant", "content": "Hello"}]}`, chat},
		{"p.jsonl", `[{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]`, chat},
		{"sharegpt.json", `[{"id": "a", "model": "gpt", "conversations": [{"from": "human", "value": "One"}, {"from": "gpt", "value": "No"}]},
			{"id": "b", "conversations": []}, {"conversations": [{"from": "gpt", "value": "No"}]},
			{"conversations": [{"from": "system", "value": "No"}, {"from": "Customer", "value": " two é"}, {"from": "human", "value": "No"}]}]`, two},
	} {
		sample, err := read(t, c.name, c.contents, Query{})
		if got, _ := json.Marshal(sample.Prompts); err != nil || string(got) != c.want || sample.Source.Seed != nil {
			t.Errorf("%s with %q gave %s and %v, want %s", c.name, c.contents, got, err, c.want)
		}
	}
}

func TestABadFileIsRefusedWithItsPlace(t *testing.T) {
	for _, c := range []struct{ name, contents, words string }{
		{"p.txt", "\n \n", "has no prompts"},
		{"p.json", "[]", "has no prompts"},
		{"p.txt", "One\ncaf\xe9", "line 2 is not UTF-8"},
		{"p.jsonl", "{\"prompt\": \"caf\xe9\"}", "not UTF-8"},
		{"p.csv", "prompt\nOne", "convert it to JSON Lines"},
		{"p.txt.gz", "One", "cannot be unzipped"},
		{"p.jsonl", "{\"prompt\": \"One\"}\n\n{\"prompt\": \"Two}\n", "row 2, on line 3: it is not valid JSON"},
		{"p.jsonl", "{\"prompt\": \"One\"}\n{\"question\": \"Two\"}\n", "row 2, on line 2: it has no prompt, only the keys question"},
		{"p.jsonl", `{"ids": [1, -2]}`, "not a token id"},
		{"p.jsonl", `{"ids": "1 2"}`, "not a list of token ids"},
		{"p.jsonl", `{"prompt": 7}`, "is not a prompt"},
		{"p.jsonl", `{"messages": [{"content": "Hi"}]}`, "has no role"},
		{"p.jsonl", `{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, "not all text"},
		{"p.json", `["One", "Two"`, "not valid JSON"},
		{"p.json", `["One"] ["Two"]`, "more after its list"},
		{"p.json", `{"data": "` + strings.Repeat("x", maxRowBytes+1<<20), "larger than the limit"},
	} {
		_, err := read(t, c.name, c.contents, Query{})
		testkit.WantError(t, err, problem.ExitBadInput, c.name, c.words)
	}
}

func numbered(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%06d\n", i)
	}
	return text.String()
}

func textsOf(sample Sample) (texts []string) {
	for _, prompt := range sample.Prompts {
		texts = append(texts, prompt.Text)
	}
	return texts
}

func TestASampleIsSettledByItsSeed(t *testing.T) {
	path := testkit.Write(t, filepath.Join(t.TempDir(), "p.txt"), numbered(MaxCount+1))
	draw := func(count int, seed int64) []string {
		sample, err := Read(Query{path, count, seed})
		testkit.Must(t, err)
		if sample.Source.Total != MaxCount+1 || sample.Source.Taken != len(sample.Prompts) || *sample.Source.Seed != seed {
			t.Fatalf("got %+v", sample.Source)
		}
		return textsOf(sample)
	}
	// Half of a fair sample lies in the file's first half: 2,000 draws stay within 4 standard deviations of that.
	early := 0
	for seed := range int64(20) {
		count := 10 + int(seed)
		few, more := draw(count, seed), draw(0, seed)
		missing := func(text string) bool { return !slices.Contains(more, text) }
		if len(few) != count || len(more) != defaultCount || !slices.IsSorted(more) || slices.ContainsFunc(few, missing) || slices.Equal(few, draw(count, seed+1)) {
			t.Fatalf("%q is not a part, of its own seed, of %q", few, more)
		}
		early += slices.IndexFunc(more, func(text string) bool { return text > "000500" })
	}
	if early < 910 || early > 1090 {
		t.Errorf("%d of 2000 are from the first half", early)
	}
}

func TestADataSetIsNotHeldInMemory(t *testing.T) {
	const rows, size = 8000, 1000
	row := fmt.Sprintf(`{"prompt": "%s"},`, strings.Repeat("x", size))
	parts := []io.Reader{strings.NewReader("[")}
	for range rows {
		parts = append(parts, strings.NewReader(row))
	}
	picked, live := newSampler(Query{}), []uint64{}
	testkit.Must(t, scan(io.MultiReader(append(parts, strings.NewReader(`"end"]`))...), "p.json", func(prompt records.Prompt) {
		picked.offer(prompt)
		if picked.total == rows/10 || picked.total == rows {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			live = append(live, memory.HeapAlloc)
		}
	}))
	if len(live) != 2 || live[1] > live[0]+rows*size/10 {
		t.Errorf("the live heap went through %d bytes", live)
	}
}

func FuzzScan(f *testing.F) {
	f.Add(`[{"conversations": [{"from": "human", "value": "a"}]}, [1], "b"]`, true)
	f.Add("{\"messages\": [{\"role\": \"user\", \"content\": [{\"text\": \"a\"}]}]}\n", false)
	f.Fuzz(func(t *testing.T, contents string, isJSON bool) {
		_ = scan(strings.NewReader(contents), map[bool]string{true: "p.json", false: "p.txt"}[isJSON], func(prompt records.Prompt) {
			if isBlank(prompt) {
				t.Errorf("%q gave a blank prompt", contents)
			}
		})
	})
}
