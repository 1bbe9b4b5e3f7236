package decisions

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func answer(rounding float64, probabilities ...float64) Answer {
	options := map[string]float64{}
	for i, p := range probabilities {
		if rounding > 0 {
			p = math.Round(p/rounding) * rounding
		}
		options[string(rune('a'+i))] = p
	}
	return Answer{records.Decisions{"q": options}, rounding}
}

func distribution(t *rapid.T, options int) []float64 {
	p := rapid.SliceOfN(rapid.Float64Range(-8, 8), options, options).Draw(t, "logits")
	total := floats.LogSumExp(p)
	for i := range p {
		p[i] = math.Exp(p[i] - total)
	}
	return p
}

func TestKLIsExactWithoutRoundingAndNeverMoreWithIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := rapid.IntRange(2, 20).Draw(t, "options")
		p, q := distribution(t, options), distribution(t, options)
		want := stat.KullbackLeibler(p, q)
		if got := Compare(answer(0, p...), answer(0, q...))[0].KL; math.Abs(got-want) > 1e-9 {
			t.Errorf("the KL is %g, want %g", got, want)
		}
		if got := Compare(answer(1e-4, p...), answer(1e-4, q...))[0].KL; got > want+1e-9 {
			t.Errorf("rounding made a KL of %g into %g", want, got)
		}
		if gap := Compare(answer(0, p...), answer(1e-4, p...))[0]; gap.KL > 1e-12 || gap.Disagrees {
			t.Errorf("rounding alone gave %+v", gap)
		}
	})
}

func TestRoundingToFourDecimalsHidesNoFault(t *testing.T) {
	for _, q := range [][]float64{{0.89, 0.11}, {1, 0}} {
		if gap := Compare(answer(1e-4, 0.9, 0.1), answer(1e-4, q...))[0]; gap.KL < 5e-4 || math.IsInf(gap.KL, 0) || gap.Disagrees {
			t.Errorf("against %v: %+v", q, gap)
		}
	}
	if !Compare(answer(1e-4, 0.5001, 0.4999), answer(1e-4, 0.4999, 0.5001))[0].Disagrees {
		t.Error("the closest order that the digits show was taken for a tie")
	}
}

func TestRoundingIsFound(t *testing.T) {
	single := float64(float32(0.9876))
	for want, options := range map[float64]map[string]float64{
		0:    {"a": 1e-9, "b": 1 - 1e-9},
		1e-2: {"a": 0.25, "b": 0.75},
		1e-3: {"a": 0.125, "b": 0.875},
		1e-4: {"true": single, "false": 1 - single},
	} {
		if got := Rounding([]records.Decisions{{"q": options}}); got != want {
			t.Errorf("%v: got %g, want %g", options, got, want)
		}
	}
}

func TestARulerFitsAnyTokenizerThatIsLinear(t *testing.T) {
	for _, charactersAToken := range []int{1, 4, 5} {
		count := func(body string) int {
			request, err := systemone.Parse([]byte(body))
			testkit.Must(t, err)
			testkit.Must(t, request.Check())
			return 150 + len(request.State)/charactersAToken
		}
		ruler := NewRuler([2]int{count(Probes()[0]), count(Probes()[1])})
		for _, want := range []int{1024, 1025, 16384} {
			if got := count(ruler.Request(want, want)); got != want {
				t.Errorf("with %d characters a token, a request of %d has %d", charactersAToken, want, got)
			}
		}
	}
}
