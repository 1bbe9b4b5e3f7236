package shrink

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/records"
)

// crowded returns a case with a bit of everything, in which any of the faults below shows.
func crowded(random *rand.Rand) Case {
	c := Case{Concurrency: 40}
	for i := range 40 {
		prompt := records.Prompt{Length: 1 + random.IntN(3000), MaxTokens: 2 + random.IntN(300), Cache: i%7 == 0}
		switch i {
		case 20:
			prompt.Length, prompt.MaxTokens, prompt.Model = 3000, 300, "adapter"
		case 39:
			prompt.After = 2
		}
		c.Prompts = append(c.Prompts, prompt)
	}
	return c
}

func some(has func(records.Prompt) bool) func(Case) bool {
	return func(c Case) bool { return slices.ContainsFunc(c.Prompts, has) }
}

func TestTheSearchEndsAtExactlyWhatAFaultNeeds(t *testing.T) {
	for want, fails := range map[string]func(Case) bool{
		"it even on one request, with a prompt of 1 token and an answer of 2.": func(Case) bool { return true },
		"it only when a prompt reaches 2049 tokens (one request, with a prompt of 2049 tokens and an answer of 2).": some(func(p records.Prompt) bool {
			return p.Length > 2048
		}),
		`it only when it runs model "adapter" and an answer reaches 130 tokens (one request, with a prompt of 1 token and an answer of 130).`: some(func(p records.Prompt) bool {
			return p.Model != "" && p.MaxTokens >= 130
		}),
		"it only when 17 requests are in flight (17 requests, with prompts of up to 1 token and answers of up to 2).": func(c Case) bool {
			return c.Concurrency > 16
		},
		"it only when a request joins a batch of 3 (4 requests, with prompts of up to 1 token and answers of up to 2).": func(c Case) bool {
			return c.Concurrency > 3 && slices.IndexFunc(c.Prompts, func(p records.Prompt) bool { return p.After > 0 }) >= 3
		},
	} {
		for seed := range uint64(20) {
			runs := 0
			search := Search{Confirms: fails, OutOfTime: func() bool { return false }, Fails: func(c Case) bool {
				runs++
				return fails(c)
			}}
			result, shown := search.Run(crowded(rand.New(rand.NewPCG(seed, 0))))
			if got := result.Sentence("it"); !shown || got != want || runs > 100 {
				t.Fatalf("seed %d: after %d runs got\n%s, want\n%s", seed, runs, got, want)
			}
		}
	}
}

func TestAFaultInASlotThatIsTakenOverNeedsOnlyTwoSlots(t *testing.T) {
	fails := func(c Case) bool { return c.Concurrency > 1 && len(c.Prompts) > c.Concurrency }
	c := crowded(rand.New(rand.NewPCG(1, 0)))
	c.Concurrency = 32
	search := Search{Fails: fails, Confirms: fails, OutOfTime: func() bool { return false }}
	if result, _ := search.Run(c); !strings.HasPrefix(result.Sentence("it"), "it only when a request takes over one of 2 slots (3 requests,") {
		t.Errorf("got %q", result.Sentence("it"))
	}
}

func TestASearchThatIsCutShortStillGivesACaseThatFails(t *testing.T) {
	fails := func(c Case) bool { return c.Concurrency > 16 }
	for allowed := 1; allowed < 8; allowed++ {
		runs := 0
		search := Search{Confirms: fails, OutOfTime: func() bool { return runs >= allowed }, Fails: func(c Case) bool {
			runs++
			return fails(c)
		}}
		if result, shown := search.Run(crowded(rand.New(rand.NewPCG(1, 0)))); !shown || result.Least || !fails(result.Case) || runs != allowed {
			t.Errorf("with %d runs allowed, %d gave %+v", allowed, runs, result)
		}
	}
}

func TestACaseThatOnlyTheSearchFailsIsNotGiven(t *testing.T) {
	search := Search{Fails: func(Case) bool { return true }, Confirms: func(c Case) bool { return len(c.Prompts) >= 10 }, OutOfTime: func() bool { return false }}
	if result, shown := search.Run(crowded(rand.New(rand.NewPCG(1, 0)))); !shown || len(result.Prompts) != 10 || result.Least {
		t.Errorf("got %+v", result)
	}
}

func TestATrendIsNotBlamedOnTheRequestsThatItTakesToSeeIt(t *testing.T) {
	var c Case
	for length := range 60 {
		c.Prompts = append(c.Prompts, records.Prompt{Length: 60 - length, MaxTokens: 8})
	}
	for want, fails := range map[string]func(Case) bool{
		"it leaks even on 16 requests,":               func(c Case) bool { return len(c.Prompts) >= 16 },
		"it leaks only when prompts have new lengths": func(c Case) bool { return Result{Case: c}.lengths() >= 16 },
	} {
		search := Search{Fails: fails, Confirms: fails, OutOfTime: func() bool { return false }, Gradual: true}
		if result, _ := search.Run(c); !strings.HasPrefix(result.Sentence("it leaks"), want) {
			t.Errorf("got %q, want %q", result.Sentence("it leaks"), want)
		}
	}
}
