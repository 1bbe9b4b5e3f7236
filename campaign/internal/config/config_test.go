package config_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

type part struct {
	Name string            `json:"name"`
	Env  map[string]string `json:"env"`
}

type file struct {
	MaxTokens *int          `json:"max_tokens"`
	Timeout   time.Duration `json:"timeout"`
	Share     float64       `json:"share"`
	Reset     bool          `json:"reset"`
	Parts     []part        `json:"parts"`
}

func read(t testing.TB, dir, name, text string) (decoded file, err error) {
	root, err := config.Read(testkit.Write(t, filepath.Join(dir, name), text))
	if err == nil {
		err = config.Decoder{}.Decode(root, &decoded)
	}
	return decoded, err
}

const plainYAML = `max_tokens: 64
timeout: 90s
share: 0.02
reset: true
parts:
  - name: "on"
    env: {Mixed_Case: 0, EMPTY: "", VERSION: 1.10, FLAG: true}
`

func TestEveryFormatAndWayOfSavingReadsTheSame(t *testing.T) {
	want := file{new(64), 90 * time.Second, 0.02, true, []part{{"on", map[string]string{"Mixed_Case": "0", "EMPTY": "", "VERSION": "1.10", "FLAG": "true"}}}}
	for name, text := range map[string]string{
		"plain.yaml":  plainYAML,
		"windows.YML": "\uFEFF" + strings.ReplaceAll(plainYAML, "\n", "\r\n\r\n"),
		"typed.yaml": `---
Max-Tokens: "64"
TIMEOUT: 90
share: 2%
reset: Yes
parts: [{Name: on, env: {<<: {Mixed_Case: 0, EMPTY: x}, EMPTY: '', VERSION: 1.10, FLAG: true}}]
---
`,
		"plain.JSON": "\uFEFF" + `{"max_tokens": 64, "timeout": "1m30s", "share": 2e-2, "reset": true,
			"parts": [{"name": "on", "env": {"Mixed_Case": 0, "EMPTY": "", "VERSION": 1.10, "FLAG": true}}]}`,
		"plain.toml": "\uFEFFmax_tokens = 64\r\ntimeout = '90s'\nshare = 0.02\nreset = true\n[[parts]]\nname = 'on'\n" +
			"env = {Mixed_Case = 0, EMPTY = '', VERSION = '1.10', FLAG = true}\n",
	} {
		if got, err := read(t, t.TempDir(), name, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheFileTheLineAndTheKey(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 10) + "]\n"
	}
	for _, c := range [][]string{
		{"c.yaml", "reset: true\nmax_token: 1", "c.yaml:2", `"max_token"`, "did you mean max_tokens?"},
		{"c.json", "{\n\"parts\": [{\n\"nime\": 1}]}", "c.json:3", `"parts[0].nime"`, "did you mean name?"},
		{"c.toml", "tiemout = 1", "c.toml", "did you mean timeout?"},
		{"c.yaml", "max_tokens: 1\nMAX_TOKENS: 2", "c.yaml:2", "twice"},
		{"c.json", `{"parts": [{"env": {"A": 1, "A": 2}}]}`, "parts[0].env.A", "twice"},
		{"c.yaml", "max_tokens: 6.4", "max_tokens", "whole number"},
		{"c.yaml", "timeout: soon", "timeout", "10m"},
		{"c.yaml", "share: .nan", "share", "a number"},
		{"c.yaml", "parts: one", "parts", "a list"},
		{"c.yaml", "parts: [{env: {A: }}]", "parts[0].env.A", `""`},
		{"c.yaml", "- 1", "keys with values"},
		{"c.yaml", "reset: true\n---\nreset: false", "second document"},
		{"c.yaml", "parts:\n\t- x", "line 2", "tabs"},
		{"c.toml", "reset = true\nshare = ", "line 2"},
		{"c.json", "{\n\"reset\": true,\n}", "line 3"},
		{"c.yaml", "parts: &self [*self]", "limit of 32"},
		{"c.json", strings.Repeat("[", 100_000), "limit of 32"},
		{"c.toml", "a = " + strings.Repeat("[", 4_000_000), "c.toml"},
		{"c.yaml", bomb, "more values than the limit"},
		{"c.yaml", strings.Repeat("#", 17<<20), "limit of 16 MiB"},
	} {
		_, err := read(t, t.TempDir(), c[0], c[1])
		testkit.WantError(t, err, problem.ExitBadInput, c[2:]...)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(plainYAML)
	f.Add(`{"parts": [{"name": null}]}`)
	f.Add("[[parts]]\nenv = {A = 1979-05-27}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"c.yaml", "c.json", "c.toml"} {
			if _, err := read(t, dir, name, text); err != nil {
				testkit.WantError(t, err, problem.ExitBadInput, name)
			}
		}
	})
}
