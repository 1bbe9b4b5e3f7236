package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

type generated struct {
	Prompt  []int32 `json:"prompt"`
	Tokens  []int32 `json:"tokens"`
	Text    string  `json:"text"`
	TokS    float64 `json:"tok_s"`
	Replays int     `json:"replays"`
}

func TestGenerateGivesTheTokensOfTransformers(t *testing.T) {
	dir := testkit.Data(t, "checkpoints", "qwen3")
	want := testkit.ReadJSON[struct{ Cases []generated }](t, filepath.Join(dir, "expected.json")).Cases[1]
	for arm, replays := range map[string]int{"default": 0, "opt-out": 0, "captured": len(want.Tokens) - 1} {
		got := decode[generated](t, capbench(t, "generate", "--device", "cpu", "--model", dir, "--arm", arm,
			"--prompt-ids", fmt.Sprint(want.Prompt), "--max-tokens", fmt.Sprint(len(want.Tokens)), "--json").exits(t, 0))
		if !slices.Equal(got.Prompt, want.Prompt) || !slices.Equal(got.Tokens, want.Tokens) || got.Replays != replays || got.TokS <= 0 {
			t.Errorf("%s: got %+v, want %v with %d replays", arm, got, want.Tokens, replays)
		}
	}
}

func TestAnExportedPresetSaysTheSame(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "exported")
	capbench(t, "export", "--model", "seeded:tiny-moe", dir).exits(t, 0)
	say := func(model string) string {
		return capbench(t, "generate", "--device", "cpu", "--model", model, "--prompt-ids", "1,2,3").exits(t, 0).stdout
	}
	if got, want := say(dir), say("seeded:tiny-moe"); got != want || len(got) < 64 {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDevicesListsEveryKindAndWhyOneIsMissing(t *testing.T) {
	kinds, defaults := map[string]bool{}, 0
	for _, d := range decode[[]deviceStatus](t, capbench(t, "devices", "--json").exits(t, 0)) {
		kinds[d.Kind] = d.Available
		if d.Available == (d.Why != "") {
			t.Errorf("got %+v", d)
		}
		if d.Default {
			defaults++
		}
	}
	if len(kinds) != 4 || !kinds["cpu"] || defaults != 1 {
		t.Errorf("got %v, with %d defaults", kinds, defaults)
	}
}
