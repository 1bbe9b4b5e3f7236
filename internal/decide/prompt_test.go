package decide

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/internal/testkit"
)

func TestPromptsHaveTheTokensOfCloudflaresEncoder(t *testing.T) {
	model := testkit.Model(t, testkit.Data(t, "checkpoints", "clef"))
	expected := testkit.ReadJSON[struct {
		Cases []struct {
			Name, Request string
			Digest        string `json:"tokens_sha256"`
		}
	}](t, testkit.Data(t, "checkpoints", "clef", "decisions.json"))
	cut := 0
	for _, c := range expected.Cases {
		request, err := systemone.Parse([]byte(c.Request))
		testkit.Must(t, err)
		p, err := encode(model, request)
		testkit.Must(t, err)
		if fmt.Sprintf("%x", sha256.Sum256(mapped.Bytes(p.tokens))) != c.Digest {
			text, _ := model.Decode(p.tokens)
			t.Errorf("%s has other tokens than the reference's:\n%.3000s", c.Name, text)
		}
		cut += p.cut
	}
	if cut == 0 {
		t.Error("no state was cut")
	}
}

func FuzzCompactKeepsItsOwnSpelling(f *testing.F) {
	f.Add([]byte(`{"b": [1.50, 1e-7, -0, 12e20], "a": "\u0001\n<é"}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		once, err := compact(value)
		if err != nil || !json.Valid([]byte(once)) { // Python's Infinity is not JSON
			return
		}
		if twice, err := compact([]byte(once)); err != nil || twice != once {
			t.Errorf("%s became %s, and then %s (%v)", value, once, twice, err)
		}
	})
}
