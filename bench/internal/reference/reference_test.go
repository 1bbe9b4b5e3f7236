package reference

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

const smallest = `{"capbench_reference": 1, "max_tokens": 2, "answers": [
	{"own": true, "prompt": {"text": "p", "max_tokens": 2}, "count": 2, "tokens": [5, 6], "top": [[[5, 0], [7, -0.5]]]}]}`

func TestAReferenceReadsBackAsItWasWrittenOrAsGitChangedIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.json")
	first, err := Read(testkit.Write(t, path, "\ufeff"+strings.ReplaceAll(smallest, "\n", "\r\n")))
	testkit.Must(t, err)
	testkit.Must(t, CheckWritable(path))
	testkit.Must(t, Write(path, *first))
	second, err := Read(path)
	testkit.Must(t, err)
	if !reflect.DeepEqual(first.Answers, second.Answers) || first.Answers[0].Top[0][1].Value != -0.5 {
		t.Errorf("%+v came back as %+v", first, second)
	}
}

func TestABadReferenceIsRefusedWithItsRemedy(t *testing.T) {
	for text, words := range map[string]string{
		"model: a":       "not a reference",
		`{"id": "x"}`:    "no capbench_reference key",
		smallest[:100]:   "damaged",
		"<<<<<<< HEAD\n": "damaged",
		`{"capbench_reference": 2, "answers": "elsewhere"}`:       "format 2, and this capbench reads up to 1",
		`{"capbench_reference": 1}`:                               "no answers",
		strings.Replace(smallest, `"count": 2`, `"count": 1`, 1):  "do not agree",
		strings.Replace(smallest, `[5, 6]`, `[5, -6]`, 1):         "negative",
		strings.Replace(smallest, `"text": "p"`, `"text": ""`, 1): "no prompt",
	} {
		_, err := Read(testkit.Write(t, filepath.Join(t.TempDir(), "r.json"), text))
		testkit.WantError(t, err, problem.ExitBadInput, "r.json", words, "compare --save")
	}
}

func TestSavingLosesNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	other := testkit.Write(t, filepath.Join(dir, "c.yaml"), "model: a")
	testkit.WantError(t, CheckWritable(other), problem.ExitBadInput, "not a reference")
	testkit.WantError(t, CheckWritable(dir), problem.ExitBadInput, "a folder")
	testkit.WantError(t, CheckWritable(filepath.Join(other, "r.json")), problem.ExitBadInput, "cannot be written")
	testkit.Must(t, CheckWritable(filepath.Join(dir, "new", "r.json")))
}

func TestOnlyWhatIsKnownToBeAnotherModelIsRefused(t *testing.T) {
	named := func(name, digest string) records.Model { return records.Model{Name: name, Digest: digest} }
	shape := Shape{Layers: 28, Hidden: 1024}
	saved := File{Origin: Origin{Model: Model{Model: named("Qwen/Qwen3-0.6B", "a"), Shape: shape}}}
	for want, models := range map[string][]Model{
		"same": {
			{Model: named("/weights/copy", "a")},
			{Model: named("/data/qwen3-0.6b/", "")},
			{Model: named("hub/models--Qwen--Qwen3-0.6B/snapshots/1a2b", "")},
		},
		"unknown": {
			{},
			{Model: named("qwen3-bf16.gguf", "b"), Shape: shape},
			{Model: named("qwen3:0.6b-fp16", ""), Tagged: true},
		},
		"other": {
			{Model: named("Qwen/Qwen3-4B", "")},
			{Model: named("Qwen/Qwen3-0.6B-Base", "")},
			{Model: named("Qwen/Qwen3-0.6B", "b")},
			{Model: named("model.gguf", "b"), Shape: Shape{Layers: 36, Hidden: 2560}},
			{Model: named("qwen3:4b", ""), Tagged: true},
			{Model: records.Model{Name: "seeded:qwen3-0.6b", Digest: "b", Seeded: true}, Shape: shape},
		},
	} {
		for _, model := range models {
			sure, err := saved.CheckModel(model)
			if (err != nil) != (want == "other") || sure == (want == "unknown") {
				t.Errorf("%+v gave %t and %v, want %s", model, sure, err, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(smallest)
	path := filepath.Join(f.TempDir(), "r.json")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Read(testkit.Write(t, path, text)); err == nil {
			testkit.Must(t, Write(path, *file))
		} else {
			testkit.WantError(t, err, problem.ExitBadInput)
		}
	})
}
