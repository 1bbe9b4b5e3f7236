package completions

import (
	"testing"

	"github.com/capbench/capbench/records"
)

func TestAnAddressMayBeCopiedFromARequest(t *testing.T) {
	for _, ending := range []string{"", "/", "/v1", "/v1/", "/v1/completions", "/v1/chat/completions/"} {
		if got := New(records.OpenAIAPI, "http://box/proxy"+ending, "", Changes{}).url; got != "http://box/proxy" {
			t.Errorf("with %q the address is %s", ending, got)
		}
	}
}
