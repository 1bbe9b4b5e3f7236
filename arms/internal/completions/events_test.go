package completions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestEveryFramingOfTheStandardReadsAlike(t *testing.T) {
	const first, second = `{"choices":[{"token_ids":[1]}]}`, `{"choices":[{"token_ids":[2,3],"finish_reason":"length"}]}`
	plain := "data: " + first + "\n\ndata: " + second + "\n\n"
	for name, stream := range map[string]string{
		"plain":              plain,
		"byte order mark":    "\uFEFF" + plain,
		"CR":                 strings.ReplaceAll(plain, "\n", "\r"),
		"CRLF":               strings.ReplaceAll(plain, "\n", "\r\n"),
		"several data lines": strings.ReplaceAll(plain, ":[", ":\ndata: ["),
		"pings":              "event: ping\ndata: 2026-01-01 00:00:00\n\n: ping\n\nretry: 5\n\n" + plain,
		"named, with ids":    strings.ReplaceAll(plain, "data: ", "id: 1\nevent: completion\ndata:"),
		"no last blank line": strings.TrimSpace(plain),
	} {
		answer := &Answer{}
		err := New(records.OpenAIAPI, "", "", Changes{}).readStream(iotest.OneByteReader(strings.NewReader(stream)), Request{MaxTokens: 3}, answer)
		if err != nil || !slices.Equal(answer.Tokens, []int32{1, 2, 3}) {
			t.Errorf("%s: got %v, %v", name, answer.Tokens, err)
		}
	}
}

func TestAServersErrorIsQuotedHoweverItIsSent(t *testing.T) {
	for _, stream := range []string{"event: error\ndata: out of memory\n\n", `data: {"error": "out of memory"}`, "error: out of memory\n\n"} {
		_, err := read(records.OpenAIAPI, stream)
		testkit.WantText(t, fmt.Sprint(err), "out of memory")
	}
}
