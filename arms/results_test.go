package arms

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/testkit"
)

var twoRepeats = protocol.Request{MaxTokens: 3, Repeat: 2, Prompts: make([]protocol.Prompt, 1)}

const (
	firstResult  = `{"repeat": 0, "prompt": 0, "tokens": [1, 2, 3], "decode_s": 0.1, "top": [[[1, 17.5], [9, 15.1]]], "mine": 1}`
	secondResult = `{"repeat": 1, "prompt": 0, "tokens": [1, 2], "decode_s": 0.1, "finish_reason": "stop"}`
)

func TestResultsMayBeInAnyOrderAndSavedOnWindows(t *testing.T) {
	got, err := readResults(strings.NewReader("\uFEFF"+secondResult+"\r\n\r\n"+firstResult), twoRepeats)
	testkit.Must(t, cmp.Or(err, checkWhole(got, twoRepeats, time.Second)))
	if len(got) != 2 || got[0].Top[0][1].Token != 9 || got[0].Replays != nil || got[1].Repeat != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestABadResultSpoilsTheLegAndKeepsWhatCameBefore(t *testing.T) {
	for line, want := range map[string]string{
		`{"repeat": 1, "prompt": 0, "tok`:                                   "line 2",
		firstResult:                                                         "reported already",
		`{"prompt": 0, "decode_s": 1}`:                                      `"repeat"`,
		`{"repeat": 1, "prompt": 1, "decode_s": 1}`:                         `"prompt"`,
		`{"repeat": 1, "prompt": 0, "tokens": [1, 2, 3]}`:                   "decode_s",
		`{"repeat": 1, "prompt": 0, "tokens": [1, 2], "decode_s": 1}`:       "finish_reason",
		`{"repeat": 1, "prompt": 0, "tokens": [1, 2, 3, 4], "decode_s": 1}`: "max_tokens",
		`{"repeat": 1, "prompt": 0, "tokens": "abc", "decode_s": 1}`:        "tokens",
		`{"repeat": 1, "prompt": 0, "decode_s": 1, "replays": -1}`:          "replays",
		`{"repeat": 1, "prompt": 0, "decode_s": 1, "top": [[[1]]]}`:         "[id, logit]",
		strings.Repeat(" ", maxResultBytes) + "x":                           "limit",
		"": "repeat 1 of prompt 0 is missing",
	} {
		got, err := readResults(strings.NewReader(firstResult+"\n"+line+"\n"), twoRepeats)
		err = cmp.Or(err, checkWhole(got, twoRepeats, time.Second))
		if err == nil || len(got) != 1 {
			t.Fatalf("%.80s: got %d generations, %v", line, len(got), err)
		}
		testkit.WantText(t, err.Error(), want)
	}
}

func FuzzResults(f *testing.F) {
	f.Add(firstResult + "\n" + secondResult)
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := readResults(strings.NewReader(text), twoRepeats)
		if _, err := json.Marshal(got); err != nil || len(got) > twoRepeats.Repeat {
			t.Errorf("%d generations were accepted; recording them: %v", len(got), err)
		}
	})
}
