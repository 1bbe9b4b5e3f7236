package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// The ids are those of transformers 5.17's apply_chat_template, with add_generation_prompt.
func TestAChatGetsTheIdsThatTransformersGives(t *testing.T) {
	model := testkit.SmolLM2(t)
	for _, c := range []struct {
		messages []models.Message
		want     []int32
	}{
		{[]models.Message{{Role: "user", Content: "Hi é"}}, []int32{
			1, 9690, 198, 2683, 359, 253, 5356, 5646, 11173, 3365, 3511, 308, 34519, 28, 7018, 411, 407, 19712, 8182, 2, 198, 1, 4093, 198, 26843, 26411, 2, 198, 1, 520, 9531, 198,
		}},
		{[]models.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "A"}, {Role: "assistant", Content: "B"}, {Role: "user", Content: "C"}}, []int32{
			1, 9690, 198, 6077, 5453, 30, 2, 198, 1, 4093, 198, 49, 2, 198, 1, 520, 9531, 198, 50, 2, 198, 1, 4093, 198, 51, 2, 198, 1, 520, 9531, 198,
		}},
	} {
		if _, ids, err := model.EncodeChat(c.messages); err != nil || !slices.Equal(ids, c.want) {
			t.Errorf("%v gave %v and %v", c.messages, ids, err)
		}
	}
}

// withChatFiles returns a model whose tokenizer puts <s>, which is 2, before any text.
func withChatFiles(t *testing.T, files map[string]string) *models.Model {
	dir := filepath.Join(t.TempDir(), "model")
	testkit.Must(t, os.CopyFS(dir, os.DirFS(testkit.Data(t, "checkpoints", "llama"))))
	testkit.Write(t, filepath.Join(dir, "tokenizer.json"), `{
		"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "<s>": 2}, "merges": []}, "added_tokens": [{"id": 2, "content": "<s>", "special": true}],
		"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
			"special_tokens": {"<s>": {"ids": [2]}}}}`)
	for name, text := range files {
		testkit.Write(t, filepath.Join(dir, name), text)
	}
	return testkit.Model(t, dir)
}

func TestATemplateIsFoundWhereverItIsSavedAndAddsItsOwnStart(t *testing.T) {
	const template = `{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}{% if add_generation_prompt %}b{% endif %}`
	for _, files := range []map[string]string{
		{"tokenizer_config.json": `{"bos_token": "<s>", "eos_token": null, "chat_template": "` + template + `"}`},
		{"tokenizer_config.json": `{"bos_token": {"content": "<s>"}, "chat_template": [{"name": "default", "template": "` + template + `"}, {"name": "rag", "template": "a"}]}`},
		{"tokenizer_config.json": `{"bos_token": "<s>", "chat_template": "a"}`, "chat_template.jinja": template},
	} {
		if text, ids, err := withChatFiles(t, files).EncodeChat([]models.Message{{Role: "user", Content: "a"}}); err != nil || text != "<s>ab" || !slices.Equal(ids, []int32{2, 0, 1}) {
			t.Errorf("%v gave %q, %v and %v", files, text, ids, err)
		}
	}
	_, _, err := withChatFiles(t, map[string]string{"chat_template.jinja": `{{ raise_exception("roles must alternate") }}`}).EncodeChat(nil)
	testkit.WantError(t, err, problem.ExitBadInput, "roles must alternate")
	if _, _, err := withChatFiles(t, nil).EncodeChat(nil); !errors.Is(err, models.ErrNoChatTemplate) {
		t.Errorf("without a template: %v", err)
	}
}
