// Package decidetest is the set of tests that every backend which can decide must pass.
package decidetest

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/internal/testkit"
)

// A Case is a request, and what the two references made of it on the tiny checkpoint.
type Case struct {
	Name         string
	Body         string `json:"request"`
	Tokens       int
	TokensSHA256 string                        `json:"tokens_sha256"`
	Cloudflare   map[string]map[string]float64 // by question and by key
	LlamaCpp     json.RawMessage               `json:"llama_cpp"` // its response, or null if it builds another prompt
}

// Cases returns those whose prompts have at most so many tokens.
func Cases(t testing.TB, mostTokens int) ([]Case, []systemone.Request) {
	cases := testkit.ReadJSON[struct{ Cases []Case }](t, testkit.Data(t, "checkpoints", "clef", "decisions.json")).Cases
	cases = slices.DeleteFunc(cases, func(c Case) bool { return c.Tokens > mostTokens })
	requests := make([]systemone.Request, len(cases))
	for i, c := range cases {
		testkit.Must(t, json.Unmarshal([]byte(c.Body), &requests[i]))
	}
	return cases, requests
}

// Decide returns the result of each request.
func Decide(t testing.TB, engine decide.Engine, requests ...systemone.Request) (results []decide.Result) {
	t.Helper()
	testkit.Must(t, engine.Serve(t.Context(), requests, func(_ int, result decide.Result) error {
		results = append(results, result)
		return nil
	}))
	return results
}

// FilledRequest has a state of so many bytes, and so many questions with so many options each.
func FilledRequest(stateBytes, questions, options int) systemone.Request {
	words := "the keeper wrote down the weather every hour, though nobody had asked to read it for years; "
	request := systemone.Request{State: systemone.Text(strings.Repeat(words, stateBytes/len(words)+1)[:stateBytes])}
	for i := range questions {
		question := systemone.Question{ID: strconv.Itoa(i), Type: systemone.Choice}
		for j := range options {
			key := strings.Repeat(string(rune('A'+j)), 8) // long enough to set the options apart
			question.Options = append(question.Options, systemone.Option{Key: key})
		}
		request.Questions = append(request.Questions, question)
	}
	return request
}

// A Divergence is how far the answers to some questions are from those of a reference.
type Divergence struct {
	Sum, Max             float64 // of their KL divergences
	Questions, OtherTops int
}

// Add counts each question of one request.
func (d *Divergence) Add(want, got [][]float64) {
	for i := range want {
		kl := 0.0
		for j, p := range want[i] {
			kl += p*math.Log(p/got[i][j]) - p + got[i][j] // the last two cancel, but for rounding in either sum
		}
		d.Sum, d.Max, d.Questions = d.Sum+kl, max(d.Max, kl), d.Questions+1
		if systemone.Top(want[i]) != systemone.Top(got[i]) {
			d.OtherTops++
		}
	}
}

// Mean returns the mean KL divergence, which is NaN if there were no questions.
func (d *Divergence) Mean() float64 { return d.Sum / float64(d.Questions) }

// MeetsRule applies the rule by which servers of Clef are judged.
func (d *Divergence) MeetsRule() bool { return d.Mean() <= 1e-4 && d.Max <= 1e-2 && d.OtherTops == 0 }

// Run holds the arms to both references and to each other, on the cases of at most so many tokens. Besides the rule, no
// question's KL divergence from Cloudflare's code may be over mostKL.
func Run(t *testing.T, device devices.Device, mostTokens int, mostKL float64) {
	byLoop := map[capture.Loop][]decide.Result{}
	for _, loop := range capture.Loops() {
		byLoop[loop] = MatchesReferences(t, device, loop, mostTokens, mostKL)
	}
	for i, eager := range byLoop[capture.Default] {
		if replayed := byLoop[capture.Captured][i]; !reflect.DeepEqual(eager.Decision, replayed.Decision) {
			t.Errorf("request %d: launched, it gives %v, but replayed %v", i, eager.Decision, replayed.Decision)
		}
	}
}

// MatchesReferences answers the cases of at most so many tokens in one session, and checks their replays too.
func MatchesReferences(t *testing.T, device devices.Device, loop capture.Loop, mostTokens int, mostKL float64) []decide.Result {
	cases, requests := Cases(t, mostTokens)
	results := Decide(t, decide.Engine{Device: device, Model: testkit.Model(t, testkit.Data(t, "checkpoints", "clef")), Loop: loop}, requests...)
	var cloudflare, llamaCpp Divergence
	for i, c := range cases {
		got, replays := results[i], 0
		if loop == capture.Captured {
			replays = (c.Tokens+1023)/1024 + 1
		}
		if got.InputTokens != c.Tokens || got.Replays != replays {
			t.Errorf("%s, %s: %d tokens and %d replays, want %d and %d", loop, c.Name, got.InputTokens, got.Replays, c.Tokens, replays)
		}
		cloudflare.Add(inOrder(requests[i], c.Cloudflare), got.Probabilities)
		if !systemone.IsNull(c.LlamaCpp) {
			want, err := requests[i].ReadResponse(c.LlamaCpp)
			testkit.Must(t, err)
			llamaCpp.Add(want.Probabilities, got.Probabilities)
		}
	}
	for name, d := range map[string]Divergence{"Cloudflare's code": cloudflare, "llama.cpp": llamaCpp} {
		t.Logf("%s against %s: mean KL %.1e and largest %.1e over %d questions", loop, name, d.Mean(), d.Max, d.Questions)
		if !d.MeetsRule() {
			t.Errorf("%s breaks the KL rule against %s: %+v", loop, name, d)
		}
	}
	if cloudflare.Max > mostKL {
		t.Errorf("%s: the largest KL divergence is %.1e, want at most %.0e", loop, cloudflare.Max, mostKL)
	}
	return results
}

func inOrder(request systemone.Request, byKey map[string]map[string]float64) [][]float64 {
	ordered := make([][]float64, len(request.Questions))
	for i, question := range request.Questions {
		for _, option := range question.Options {
			ordered[i] = append(ordered[i], byKey[question.ID][option.Key])
		}
	}
	return ordered
}

// Benchmark times one request in each arm, after a first that captures.
func Benchmark(b *testing.B, device devices.Device, name string, request systemone.Request) {
	for _, loop := range capture.Loops() {
		b.Run(string(loop), func(b *testing.B) {
			engine := decide.Engine{Device: device, Model: testkit.Model(b, name), Loop: loop}
			var seconds, tokens float64
			results := Decide(b, engine, slices.Repeat([]systemone.Request{request}, 1+b.N)...)
			for _, result := range results[1:] {
				seconds, tokens = seconds+result.Seconds, tokens+float64(result.InputTokens)
			}
			b.ReportMetric(0, "ns/op") // it would count loading
			b.ReportMetric(results[0].Seconds, "cold-s")
			b.ReportMetric(seconds/float64(b.N), "s/request")
			b.ReportMetric(tokens/seconds, "input-tok/s")
		})
	}
}
