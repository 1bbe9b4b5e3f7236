// Package proof has what shows that a captured graph says the same as eager launches: a battery of workloads on
// which capture is known to go wrong, the arithmetic that compares logits and tensors, and controls that show
// that the gates can fail.
package proof

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/capbench/capbench/bench/verdict"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

const (
	shortPrompt = 5
	// shortDecode leaves room for one eager step within the 90% that must be replays.
	shortDecode = 16
	slow        = "it would take too long on a simulator"
)

// A Battery makes the workloads of a proof.
type Battery struct {
	// Model gives prompts of exact lengths. If it is nil they are text, with one word for each token.
	Model *models.Model
	// Check says why a workload cannot run, such as a context that is too short. It is then skipped.
	Check func(*records.Workload) error

	Simulated     bool
	Processes     int // how many fresh ones each arm gets on a short prompt
	LongestPrompt int // in tokens
	// Seed picks the prompts, their order and the lengths between the edges.
	Seed int
	// BuiltIn says that every arm is the built-in engine, which neither samples nor has a prefix cache.
	BuiltIn bool
	// Light asks for fewer and shorter requests of each kind, for the built-in engine on a CPU.
	Light bool
	// Apart says that each workload costs every arm a process of an engine that may be slow to start.
	Apart bool

	random    *rand.Rand
	workloads []records.Workload
	skipped   []records.Skip
}

// Short returns the one workload that a timed campaign includes, and what it had to leave out.
func (b Battery) Short() ([]records.Workload, []records.Skip) {
	b.addEdges(true)
	return b.workloads, b.skipped
}

// Full returns the whole battery, with what tells most for its time first, and what it had to leave out.
func (b Battery) Full() ([]records.Workload, []records.Skip) {
	b.start()
	b.addEdges(false)
	b.addJoins()
	b.addLengths()
	b.addDecode("long-decode", 512)
	if !b.BuiltIn {
		b.addSampling()
		b.addCacheHits()
	}
	b.add(records.Workload{
		Name: "requests", Purpose: "50 short requests with device memory sampled",
		Prompts: b.prompts(5, 6, 7, 8, 9), MaxTokens: shapeDecode, Repeat: 10,
	})
	b.addBatches()
	b.addLong()
	b.addBuckets()
	if !b.Light {
		b.addLongInBatches()
		if !b.BuiltIn {
			b.addCachedBatches()
			b.addSampledBatches()
		}
		b.addCrowd()
		b.addDecode("longer-decode", 1100)
	}
	b.addProcesses()
	if b.Apart {
		b.gather("lengths", "edges", "long")
		b.gather("bucket-1024", "bucket-4096", "bucket-10240", "bucket-16384")
	}
	return b.workloads, b.skipped
}

// gather appends the prompts of other workloads to the first named, which moves up to where the earliest of them stood.
func (b *Battery) gather(into string, others ...string) {
	find := func(name string) int {
		return slices.IndexFunc(b.workloads, func(w records.Workload) bool { return w.Name == name })
	}
	if find(into) < 0 {
		return
	}
	whole := b.workloads[find(into)]
	for _, name := range others {
		if at := find(name); at >= 0 {
			whole.Prompts = slices.Concat(whole.Prompts, b.workloads[at].Prompts)
			whole.Purpose += "; " + b.workloads[at].Purpose
		}
	}
	isPart := func(w records.Workload) bool { return w.Name == into || slices.Contains(others, w.Name) }
	earliest := slices.IndexFunc(b.workloads, isPart)
	b.workloads = slices.Insert(slices.DeleteFunc(b.workloads, isPart), earliest, whole)
}

func (b *Battery) start() { b.random = rand.New(rand.NewPCG(uint64(b.Seed), 0)) }

func (b *Battery) sharesServers() bool { return !b.Apart && !b.BuiltIn }

// hasRoom reports whether a prompt of some length may be asked, with an answer as long as any in a batch.
func (b *Battery) hasRoom(length int) bool {
	const answer = 64
	return length <= b.LongestPrompt && (b.Model == nil || length+answer <= b.Model.Config.Context)
}

// prompt makes up a new prompt, which remembers how.
func (b *Battery) prompt(length int) records.Prompt {
	return b.resized(records.Prompt{Variant: 1 + b.random.IntN(9999)}, length)
}

func (b *Battery) resized(like records.Prompt, length int) records.Prompt {
	prompt := Prompt(b.Model, length, like.Variant)
	prompt.Length, prompt.Variant = length, like.Variant
	return prompt
}

func (b *Battery) prompts(lengths ...int) (prompts []records.Prompt) {
	for _, length := range lengths {
		prompts = append(prompts, b.prompt(length))
	}
	return prompts
}

func (b *Battery) addDecode(name string, tokens int) {
	w := records.Workload{Name: name, Purpose: fmt.Sprintf("a %d-token decode", tokens), MaxTokens: tokens}
	if b.sharesServers() { // short answers show how many graphs a step has, in a reproducer too
		for _, short := range []int{4, 4, 12} {
			w.Prompts = append(w.Prompts, b.shortened(b.prompt(shortPrompt), short))
		}
	}
	w.Prompts = append(w.Prompts, b.prompt(shortPrompt))
	b.add(w)
}

func (b *Battery) addProcesses() {
	w := records.Workload{
		Name: "processes", Purpose: "fresh processes on a short prompt",
		Prompts: b.prompts(shortPrompt), MaxTokens: b.decodeLength(), Repeat: 1, Processes: b.Processes,
	}
	if b.Processes == 0 {
		b.skip("fresh processes", "--processes is 0")
	} else if b.fits(w.Purpose, &w) {
		b.workloads = append(b.workloads, w)
	}
}

func (b *Battery) decodeLength() int {
	if b.Simulated {
		return 4
	}
	return shortDecode
}

// addEdges puts its prompts in one process, in an order that matters: each finds what the last left behind.
func (b *Battery) addEdges(builtInOnly bool) {
	w := records.Workload{Name: "edges", MaxTokens: b.decodeLength(), Repeat: 1, Processes: 1, BuiltInOnly: builtInOnly, Memory: !builtInOnly}
	var purposes []string
	add := func(purpose string, length int, inSimulator bool) {
		trial := w
		trial.Prompts = []records.Prompt{Prompt(b.Model, length, 0)}
		if b.Simulated && !inSimulator {
			b.skip(purpose, slow)
		} else if b.fits(purpose, &trial) {
			w.Prompts, purposes = append(w.Prompts, trial.Prompts[0]), append(purposes, purpose)
		}
	}
	add("decoding across position 32", 30, true)
	add("decoding across position 256", 250, false)
	add("a 5-token prompt after a longer one", shortPrompt, true)
	add("one prompt twice", shortPrompt, true)
	add("the cold first request again, warm", 30, false)
	w.Purpose = strings.Join(purposes, "; ")
	if len(w.Prompts) > 0 {
		b.workloads = append(b.workloads, w)
	}
}

// addBuckets gives each bucket a prompt that nearly fills it.
func (b *Battery) addBuckets() {
	const steps = 32
	previous := 0
	for _, limit := range verdict.Buckets() {
		if b.LongestPrompt > previous {
			length := max(min(limit, b.LongestPrompt+steps)-steps, previous+1)
			b.add(records.Workload{
				Name: fmt.Sprintf("bucket-%d", limit), Purpose: fmt.Sprintf("logits after a prompt of %d tokens", length),
				Prompts: b.prompts(length), MaxTokens: steps, Logits: true, Top: TopForDrift,
			})
		}
		previous = limit
	}
}

func (b *Battery) add(w records.Workload) {
	w.Repeat, w.Processes, w.Memory = cmp.Or(w.Repeat, 1), 1, true
	if b.Simulated {
		b.skip(w.Purpose, slow)
	} else if b.fits(w.Purpose, &w) {
		b.workloads = append(b.workloads, w)
	}
}

func (b *Battery) fits(purpose string, w *records.Workload) bool {
	err := b.Check(w)
	if err != nil {
		b.skip(purpose, problem.Cause(err)) // the remedy is for a prompt that the user chose
	}
	return err == nil
}

func (b *Battery) skip(check, why string) {
	b.skipped = append(b.skipped, records.Skip{Check: check, Why: why})
}
