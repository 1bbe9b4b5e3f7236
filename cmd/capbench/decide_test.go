package main

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/engine/check/decidetest"
	"github.com/capbench/capbench/internal/testkit"
)

const oneQuestion = `{"state": "The lamp went out.", "questions": {"dark": {"type": "noul"}}}`

func decideOn(t *testing.T, body string, args ...string) output {
	path := testkit.Write(t, filepath.Join(t.TempDir(), "request.json"), body)
	return capbench(t, append([]string{"decide", "--device", "cpu", "--request", path}, args...)...)
}

func TestDecideGivesTheProbabilitiesOfCloudflaresCode(t *testing.T) {
	type response struct {
		Model   string
		Answers map[string]struct {
			Noul          float64
			Probabilities map[string]float64
		}
		Usage struct {
			Tokens int `json:"input_tokens"`
		}
	}
	cases, _ := decidetest.Cases(t, 1024)
	want := cases[1]
	for _, arm := range []string{"default", "opt-out", "captured"} {
		// The file is as Notepad saves it.
		got := decode[response](t, decideOn(t, "\ufeff"+want.Body+"\r\n", "--model", testkit.Data(t, "checkpoints", "clef"), "--arm", arm, "--json").exits(t, 0))
		action, urgent := got.Answers["action"].Probabilities["signal"], got.Answers["urgent"].Noul
		off := max(math.Abs(action-want.Cloudflare["action"]["signal"]), math.Abs(urgent-want.Cloudflare["urgent"]["true"]))
		if off > 1e-5 || action == 0 || got.Model != "clef" || got.Usage.Tokens != want.Tokens {
			t.Errorf("%s: got %+v, want %v", arm, got, want.Cloudflare)
		}
	}
}

func TestAnExportedClefDecidesAsItsPresetDoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "exported")
	capbench(t, "export", "--model", "seeded:tiny-clef", dir).exits(t, 0)
	preset := decideOn(t, oneQuestion).exits(t, 0)
	testkit.WantText(t, preset.stdout+preset.stderr, "dark", "likeliest", "2 replays", "seeded")
	if got := decideOn(t, oneQuestion, "--model", dir).exits(t, 0); got.stdout != preset.stdout {
		t.Errorf("got\n%s\nwant\n%s", got.stdout, preset.stdout)
	}
}

func TestDecideRefusesByName(t *testing.T) {
	testkit.WantText(t, decideOn(t, oneQuestion, "--device", "tenstorrent").exits(t, 3).stderr, "not implemented on tenstorrent")
	testkit.WantText(t, decideOn(t, oneQuestion, "--model", testkit.Data(t, "checkpoints", "gguf_qwen35")).exits(t, 3).stderr, "quantised")
	testkit.WantText(t, decideOn(t, strings.Replace(oneQuestion, "{", `{"images": ["data:"], `, 1)).exits(t, 3).stderr, "images")
	testkit.WantText(t, decideOn(t, strings.Replace(oneQuestion, `"noul"`, `"score", "criteria": ["low"]`, 1)).exits(t, 3).stderr, "2 to 10")
	testkit.WantText(t, decideOn(t, oneQuestion[:30]).exits(t, 2).stderr, "request.json", "not valid JSON")
	testkit.WantText(t, capbench(t, "decide").exits(t, 2).stderr, "--request")
}
