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
	if testkit.Must(t, err); !reflect.DeepEqual(first.Answers, second.Answers) || first.Answers[0].Top[0][1].Value != -0.5 {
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
	saved := File{Origin: Origin{Model: records.Model{Name: "Qwen/Qwen3-0.6B", Digest: "a"}}}
	for model, want := range map[records.Model]string{
		{Name: "/weights/copy", Digest: "a"}:                   "same",
		{Name: "/data/qwen3-0.6b/"}:                            "same",
		{Name: "hub/models--Qwen--Qwen3-0.6B/snapshots/1a2b"}:  "same",
		{Name: "qwen3-bf16.gguf", Digest: "b"}:                 "unknown",
		{}:                                                     "unknown",
		{Name: "Qwen/Qwen3-4B"}:                                "other",
		{Name: "Qwen/Qwen3-0.6B", Digest: "b"}:                 "other",
		{Name: "seeded:qwen3-0.6b", Digest: "b", Seeded: true}: "other",
	} {
		sure, err := saved.CheckModel(model)
		if got := map[[2]bool]string{{true, true}: "same", {false, true}: "unknown", {true, false}: "other"}[[2]bool{sure, err == nil}]; got != want {
			t.Errorf("%+v is %q (%v), want %s", model, got, err, want)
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
