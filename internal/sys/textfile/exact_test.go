package textfile

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

var exactStrings = map[string]string{
	`"plain\n"`:                    "plain\n",
	"\"a\xffb\\t\\\\u0041\"":       "a\xffb\t\\u0041",
	`"\udcfe \ud83d\ude00 \u00e9"`: "\xfe 😀 é",
	`"\ud83d|\uFFFD"`:              "\xed\xa0\xbd|\uFFFD",
	`null`:                         "",
}

func TestAStringKeepsItsBytes(t *testing.T) {
	for data, want := range exactStrings {
		var got Exact
		if err := json.Unmarshal([]byte(data), &got); err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v; want %q", data, got, err, want)
		}
	}
	if got := Spelled("é\xff\uFFFD\xfe"); got != "é\uFFFD[ff]\uFFFD\uFFFD[fe]" {
		t.Errorf("got %q", got)
	}
}

func FuzzExact(f *testing.F) {
	for data := range exactStrings {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data string) {
		var exact Exact
		var plain string
		if json.Unmarshal([]byte(data), &plain) != nil {
			return
		}
		if err := json.Unmarshal([]byte(data), &exact); err != nil || !utf8.ValidString(Spelled(string(exact))) {
			t.Fatalf("%q gives %q, %v", data, exact, err)
		}
		if !strings.ContainsRune(plain, utf8.RuneError) && plain != string(exact) {
			t.Errorf("%q gives %q, want %q", data, exact, plain)
		}
	})
}
