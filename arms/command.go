package arms

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/internal/sys/scratch"
	"github.com/capbench/capbench/internal/tracing"
	"github.com/capbench/capbench/records"
)

// maxArgumentBytes is Linux's limit on one argument or variable, less room for what stands around a prompt.
const maxArgumentBytes = 127 << 10

// Command runs a program to its end. Its results come by the engine protocol, unless it has a pattern for timing.
type Command struct {
	Process
	Patterns *records.Patterns // may be nil
	Watch    *Watch            // may be nil
}

// A share is the part of a leg that one process does.
type share struct {
	protocol.Request
	firstRepeat, firstPrompt int
}

// Scraped reports whether the results come from its output. Such a program cannot be asked for logits or fed tokens.
func (c Command) Scraped() bool {
	return c.Patterns != nil && c.Patterns.TokensPerSecond+c.Patterns.Seconds != ""
}

func (c Command) takesOnePrompt() bool { return c.Scraped() || c.uses(promptPlaceholders...) }

// shares gives a program that takes one prompt a process for each. One that cannot be told how often to repeat
// gets a process for each repeat, too.
func (c Command) shares(request protocol.Request) []share {
	if !c.takesOnePrompt() || !c.Scraped() && len(request.Prompts) == 1 {
		return []share{{Request: request}}
	}
	part, rounds := request, 1
	part.LogitsFile, part.Dump = "", nil // they are one process's work
	if c.Scraped() && !c.uses("repeat") {
		part.Repeat, rounds = 1, request.Repeat
	}
	var shares []share
	for round := range rounds {
		for i := range request.Prompts {
			part.Prompts, part.MaxTokens = request.Prompts[i:i+1], request.TokensFor(i)
			shares = append(shares, share{part, round, i})
		}
	}
	return shares
}

func (s share) values() map[string]string {
	values := requestValues(s.Request)
	if len(s.Prompts) > 0 {
		values["prompt"], values["prompt_ids"] = s.Prompts[0].Text, joinIDs(s.Prompts[0].IDs)
	}
	return values
}

// Check implements [Runner].
func (c Command) Check(request protocol.Request) error {
	p, err := compilePatterns(c.Patterns)
	err = cmp.Or(err, c.checkPlaceholders(request, promptPlaceholders))
	if err != nil {
		return err
	}
	if p.timed() && len(request.Prompts) > 1 && !c.uses(promptPlaceholders...) {
		return problem.BadInput("there are %d prompts, but its command takes none: put {prompt} in it", len(request.Prompts))
	}
	if request.Concurrency > 1 && c.takesOnePrompt() {
		return problem.WithRemedy(problem.BadInput("its command takes one prompt at a time"), "set concurrency to 1, or read the prompts from the request")
	}
	for i, prompt := range request.Prompts {
		switch {
		case c.Scraped() && (prompt.Temperature > 0 || prompt.Model != "" || prompt.Cache):
			return problem.WithRemedy(problem.BadInput("it is read by patterns, and cannot be told a prompt's temperature, model or cache"), "remove those keys")
		case prompt.Text == "" && c.uses("prompt", "prompt_file"):
			return problem.BadInput("its command takes text, but prompt %d has only ids: give the prompt as text", i)
		case len(prompt.IDs) == 0 && c.uses("prompt_ids"):
			return problem.BadInput("its command takes {prompt_ids}, but prompt %d has only text: give the prompt as a list of ids", i)
		case c.uses("prompt") && (len(prompt.Text) > maxArgumentBytes || strings.Contains(prompt.Text, "\x00")):
			return problem.BadInput("prompt %d cannot be an argument, being over %d KiB or having a NUL: use {prompt_file}", i, maxArgumentBytes>>10)
		}
	}
	return nil
}

// Processes implements [Runner].
func (c Command) Processes(request protocol.Request) (processes []Process) {
	for _, s := range c.shares(request) {
		processes = append(processes, c.filled(s.values()))
	}
	return processes
}

// Run implements [Runner].
func (c Command) Run(ctx context.Context, request protocol.Request, log io.Writer) (whole Outcome, err error) {
	folder, err := scratch.New("leg")
	if err != nil {
		return whole, err
	}
	defer folder.Remove()
	seen := 0 // in the totals of the processes that gave one
	for i, s := range c.shares(request) {
		part, err := c.runShare(ctx, s, folder.Path, log)
		c.Watch.alive()
		for _, g := range part.Generations {
			g.Repeat, g.Prompt = g.Repeat+s.firstRepeat, g.Prompt+s.firstPrompt
			if s.MaxTokens != request.MaxTokens { // its process was told the prompt's own
				g.MaxTokens = s.MaxTokens
			}
			whole.Generations = append(whole.Generations, g)
		}
		if part.Replays != nil {
			seen += *part.Replays
		}
		whole.OtherReplays = max(whole.OtherReplays, part.OtherReplays)
		if i == 0 || part.Replays == nil {
			whole.Replays = part.Replays
		} else if whole.Replays != nil {
			*whole.Replays += *part.Replays
		}
		if whole.Replays == nil {
			whole.OtherReplays = max(whole.OtherReplays, seen)
		}
		if err != nil {
			sortGenerations(whole.Generations)
			return whole, err
		}
	}
	sortGenerations(whole.Generations)
	return whole, nil
}

func (c Command) runShare(ctx context.Context, s share, dir string, log io.Writer) (outcome Outcome, err error) {
	requestPath, resultsPath, values := filepath.Join(dir, "request.json"), filepath.Join(dir, "results.jsonl"), s.values()
	values["prompt_file"] = filepath.Join(dir, "prompt.txt")
	text, err := json.Marshal(s.Request)
	err = cmp.Or(err, os.WriteFile(requestPath, text, 0o600), os.WriteFile(resultsPath, nil, 0o600),
		os.WriteFile(values["prompt_file"], []byte(values["prompt"]), 0o600))
	if err != nil {
		return outcome, err
	}
	cmd, err := c.filled(values).command(protocol.RequestVariable+"="+requestPath, protocol.ResultsVariable+"="+resultsPath)
	if err != nil {
		return outcome, err
	}
	cmd.Env = append(cmd.Env, tracing.Variables(ctx)...)
	out := &output{generations: s.Repeat * len(s.Prompts)}
	if out.patterns, err = compilePatterns(c.Patterns); err != nil {
		return outcome, err
	}
	out.attach(cmd, log)
	stopWatching := watchResults(resultsPath, c.Watch)
	began := time.Now()
	exit := describeExit(child.Run(ctx, cmd))
	lived := time.Since(began)
	arrivals := stopWatching()
	if err := out.finish(); err != nil {
		return outcome, cmp.Or(exit, err)
	}

	if out.timed() {
		outcome.Generations, err = out.scrape(s.MaxTokens)
	} else {
		outcome.Generations, err = readResultsFile(resultsPath, s.Request, arrivals)
	}
	if len(outcome.Generations) == 1 {
		outcome.Generations[0].Asked = began
	}
	err = cmp.Or(exit, err, checkWhole(outcome.Generations, s.Request, lived))
	if err == nil {
		err = out.countReplays(&outcome)
	}
	return outcome, err
}
