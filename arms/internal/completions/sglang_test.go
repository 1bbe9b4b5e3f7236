package completions

import (
	"fmt"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestSGLangsStreamReadsAlikeWhetherOrNotItIsIncremental(t *testing.T) {
	const (
		one, two, three = `[[-0.1,7,null],[-3,1,null]]`, `[[-0.2,8,null],[null,2,null]]`, `[[-0.3,9,null]]`
		running, ended  = `null`, `{"type":"length","length":3}`
	)
	event := func(text, ids string, total int, top, finish string) string {
		return fmt.Sprintf(`{"text":%q,"output_ids":[%s],"meta_info":{"completion_tokens":%d,"output_top_logprobs":[%s],"finish_reason":%s}}`, text, ids, total, top, finish)
	}
	for name, events := range map[string][]string{
		"incremental": {event("a", "7", 1, one, running), event("bc", "8,9", 3, two+","+three, ended)},
		"cumulative":  {event("a", "7", 1, one, running), event("ab", "7,8", 2, one+","+two, running), event("abc", "7,8,9", 3, one+","+two+","+three, ended)},
	} {
		answer, err := read(records.SGLangAPI, sse(events))
		testkit.Must(t, err)
		got := fmt.Sprintf("%v %s %v %s", answer.Tokens, answer.Text, answer.Top, answer.Finish)
		if want := "[7 8 9] abc [[{7 -0.1 <nil>} {1 -3 <nil>}] [{8 -0.2 <nil>}] [{9 -0.3 <nil>}]] length"; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
