package arms

import (
	"encoding/json"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
)

func TestResultsReadAsEnginesWriteThem(t *testing.T) {
	request := protocol.Request{Repeat: 1, MaxTokens: 2, Prompts: make([]protocol.Prompt, 1)}
	read := func(keys string) (string, error) {
		g, err := parseResult([]byte(`{"repeat": 0, "prompt": 0, "decode_s": 0.5, "text": "1.0 NaN", `+keys+`}`), request)
		text, _ := json.Marshal(g)
		return string(text), err
	}
	for ordinary, plain := range map[string]string{
		`"replays": 63.0, "tokens": [1.0, 2e1]`:              `"replays": 63, "tokens": [1, 20]`,
		`"stream": true, "loss": NaN`:                        `"other": 1`,
		`"stream": {"id": 7}`:                                `"other": 1`,
		`"nonfinite": 1, "forced": 0`:                        `"nonfinite": true`,
		`"notes": {"n": 3, "s": "x"}`:                        `"notes": {"n": "3", "s": "x"}`,
		`"top": [[[1, 0.5], [2, -Infinity]]]`:                `"top": [[[1, 0.5]]]`,
		`"top": [[[1, NaN]]]`:                                `"top": [[]], "nonfinite": true`,
		`"model": {"a": 1}, "prompt_tokens": [7], "seed": 3`: `"seed": 3`,
		`"memory_bytes": -4096`:                              `"memory_bytes": null`,
	} {
		got, err := read(ordinary)
		if want, _ := read(plain); err != nil || got != want {
			t.Errorf("%s gave %s, %v", ordinary, got, err)
		}
	}
	for _, wrong := range []string{`"replays": 63.5`, `"prefill_s": NaN`, `"tokens": [1.5, 2]`} {
		if _, err := read(wrong); err == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}
