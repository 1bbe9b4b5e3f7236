package systemone

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strings"
	"testing"
)

const sample = `{"model":"m","state":{"b":3.0,"a":[1e2]},"questions":{` +
	`"z":{"type":"choice","instructions":"Which?","criteria":{"y":null,"x":"ex"}},` +
	`"a":{"type":"noul"},` +
	`"m":{"type":"score","instructions":{"k":1},"criteria":["low",null,"high"]}},"images":[]}`

func mustParse(t *testing.T, body string) Request {
	t.Helper()
	request, err := Parse([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestARequestIsWrittenAsItWasRead(t *testing.T) {
	written, err := json.Marshal(mustParse(t, sample))
	if err != nil || string(written) != sample {
		t.Errorf("got %s, %v\nwant %s", written, err, sample)
	}
}

func TestABadRequestIsNamed(t *testing.T) {
	for body, want := range map[string]string{
		`[]`:                         "not a JSON object",
		`{"state":`:                  "not valid JSON",
		`{"questions":{}}`:           `no "state"`,
		`{"state":1,"questions":{}}`: "no questions",
		`{"state":{"a":1,"a":2}}`:    `"/state/a" twice`,
		`{"state":"\ud800"}`:         `not valid JSON at "/state"`,
		`{"state":1,"questions":{"q":{"type":"Noul"}}}`:                    `question "q" has no known type`,
		`{"state":1,"questions":{"q":{"type":"choice","criteria":["a"]}}}`: `question "q" has no choices`,
		`{"state":1,"questions":{"q":{"type":"score","criteria":{}}}}`:     `question "q" has no levels`,
	} {
		if _, err := Parse([]byte(body)); !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}

func TestTheBoundsAreExact(t *testing.T) {
	for _, c := range []struct {
		kind               string
		questions, options int
		want               string
	}{
		{Choice, 64, 16, ""}, {Choice, 4, 256, ""}, {Score, 1, 2, ""}, {Score, 1, 10, ""},
		{Choice, 65, 2, "at most 64"}, {Choice, 1, 257, "at most 256"}, {Choice, 5, 205, "at most 1024"},
		{Score, 1, 1, "2 to 10"}, {Score, 1, 11, "2 to 10"},
	} {
		var request Request
		for range c.questions {
			request.Questions = append(request.Questions, Question{Type: c.kind, Options: make([]Option, c.options)})
		}
		err := request.Check()
		if errors.Is(err, errors.ErrUnsupported) != (c.want != "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestOnlyMediaThatIsThereCounts(t *testing.T) {
	for images, want := range map[string]string{`[]`: "", `null`: "", `["data:"]`: "images", `"data:"`: "images"} {
		if got := mustParse(t, strings.Replace(sample, "[]", images, 1)).Media(); got != want {
			t.Errorf("%s: got %q, want %q", images, got, want)
		}
	}
}

func TestAResponseHasTheRoutesFields(t *testing.T) {
	request := mustParse(t, sample)
	decision := Decision{[][]float64{{0.25, 0.75}, {0.125, 0.875}, {0.5, 0.25, 0.25}}, 7}
	const want = `{"model":"m","answers":{` +
		`"z":{"type":"choice","choice":"x","confidence":0.75,"probabilities":{"y":0.25,"x":0.75}},` +
		`"a":{"type":"noul","noul":0.125},` +
		`"m":{"type":"score","score":0.75,"confidence":0.5,"legend":{"0":"low","1":null,"2":"high"},` +
		`"probabilities":{"0":0.5,"1":0.25,"2":0.25}}},"usage":{"input_tokens":7,"output_tokens":0}}`
	if got, err := request.Respond(decision); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if got, err := request.ReadResponse([]byte(want)); err != nil || !reflect.DeepEqual(got, decision) {
		t.Errorf("read back %v, %v", got, err)
	}
	for _, spoilt := range [][2]string{{`"a":`, `"b":`}, {`"y":`, `"w":`}, {"0.125", "1.5"}, {"0.125", "null"}, {"answers", "error"}} {
		if _, err := request.ReadResponse([]byte(strings.Replace(want, spoilt[0], spoilt[1], 1))); err == nil {
			t.Errorf("a response with %s for %s was accepted", spoilt[1], spoilt[0])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, body []byte) {
		request, err := Parse(body)
		if err != nil {
			return
		}
		written, err := json.Marshal(request)
		if err != nil {
			t.Fatal(err)
		}
		if again := mustParse(t, string(written)); len(again.Questions) != len(request.Questions) {
			t.Errorf("%s has %d questions, not %d", written, len(again.Questions), len(request.Questions))
		}
	})
}
