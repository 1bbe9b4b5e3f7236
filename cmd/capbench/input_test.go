package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

func TestBadInputGetsOneMessageAndWritesNothing(t *testing.T) {
	cutOff := t.TempDir()
	testkit.Must(t, os.CopyFS(cutOff, os.DirFS(testkit.Data(t, "checkpoints", "llama"))))
	testkit.Must(t, os.Truncate(filepath.Join(cutOff, "model.safetensors"), 50_000))
	otherArchitecture := filepath.Dir(testkit.Write(t, filepath.Join(t.TempDir(), "config.json"), `{"model_type": "mamba"}`))
	llama, file := testkit.Data(t, "checkpoints", "llama"), func(text string) string { return writeCampaign(t, "c.yaml", text) }

	const bad, refused = problem.ExitBadInput, problem.ExitRefused
	for word, c := range map[string]struct {
		code int
		args []string
	}{
		"does not exist":             {bad, []string{"--model", "/no/such/model"}},
		"cut off":                    {bad, []string{"--model", cutOff}},
		"token id 4096":              {bad, []string{"--prompt-ids", "1,4096"}},
		"token id -1":                {bad, []string{"--prompt-ids", "-1"}},
		`--prompt-ids: prompts[0]`:   {bad, []string{"--prompt-ids", "1,two"}},
		"prompt 0 is empty":          {bad, []string{"--prompt", ""}},
		"context of 512":             {bad, []string{"--model", llama, "--prompt-ids", strings.Repeat("1,", 500)}},
		"has no tokenizer.json":      {bad, []string{"--model", llama, "--prompt", "hello"}},
		"(--max-tokens) is 1":        {bad, []string{"--max-tokens", "1"}},
		"no repeat is warm":          {bad, []string{"--repeat", "1"}},
		"(--triples) is 0":           {bad, []string{"--triples", "0"}},
		`--repeat: repeat is "lots"`: {bad, []string{"--repeat", "lots"}},
		`unknown device "gpu"`:       {bad, []string{"--device", "gpu"}},
		"cannot read missing.yaml":   {bad, []string{"missing.yaml"}},
		"did you mean command?":      {bad, []string{file("arms: [{name: a, comand: [x]}]")}},
		"has no keys":                {bad, []string{file("# to do\n")}},
		"did you mean cases?":        {bad, []string{file("case: []")}},
		"two arms are named":         {bad, []string{file("arms: [default, default]")}},
		"it has no command":          {bad, []string{file("arms: [eager]")}},
		"there is no shell":          {bad, []string{file("arms: [{name: a, command: [./engine --bench]}]")}},
		`match is "alike"`:           {bad, []string{file("arms: [{name: default, match: alike}]")}},
		`did you mean "captured"?`:   {bad, []string{file("waivers: [{arm: capture, gate: tokens}]")}},
		"cases[1]":                   {bad, []string{file("cases: [{model: seeded:tiny}, {model: seeded:huge}]")}},
		"mamba":                      {refused, []string{"--model", otherArchitecture, "--device", "cuda:99"}},
		"cuda":                       {refused, []string{"--device", "cuda:99"}},
		"sliding_window":             {refused, []string{"--model", testkit.Data(t, "checkpoints", "mistral"), "--max-tokens", "400"}},
		"cannot reset":               {refused, []string{"--reset"}},
	} {
		t.Run(word, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "record")
			o := capbench(t, append([]string{"run", "--device", "cpu", "--record", dir}, c.args...)...).exits(t, c.code)
			testkit.WantText(t, o.stderr, word)
			if _, err := os.Stat(dir); err == nil || o.stdout != "" || strings.Count(o.stderr, "\n") != 1 {
				t.Errorf("want one line on stderr and no record, got:\n%s%s", o.stdout, o.stderr)
			}
		})
	}
}

func TestMisusedCommandsAreBadInput(t *testing.T) {
	notAFolder := testkit.Write(t, filepath.Join(t.TempDir(), "file"), "")
	for word, args := range map[string][]string{
		"Did you mean":       {"rnu"},
		"unknown flag":       {"run", "--tripples", "2"},
		"at most 1":          {"run", "a.yaml", "b.yaml"},
		`"lsit"`:             {"record", "lsit"},
		"there is no record": {"record", "show", "--record", t.TempDir()},
		"cannot write":       append(quickRun, "--record", notAFolder),
		"one prompt":         {"generate"},
		"not a built-in arm": {"generate", "--prompt", "x", "--arm", "eager"},
		"takes a preset":     {"export", "--model", "owner/model", t.TempDir()},
		"no control":         {"controls", "--only", "leek"},
	} {
		testkit.WantText(t, capbench(t, args...).exits(t, problem.ExitBadInput).stderr, word)
	}
}
