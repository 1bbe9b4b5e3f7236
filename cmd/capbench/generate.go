package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/reports"
)

// generation is the JSON of "generate".
type generation struct {
	Prompt          []int32  `json:"prompt"`
	Tokens          []int32  `json:"tokens"`
	Text            string   `json:"text"`  // empty without a tokenizer
	TokensPerSecond *float64 `json:"tok_s"` // nil for a single token
	Replays         int      `json:"replays"`
	NonFinite       bool     `json:"nonfinite,omitempty"`

	Device         string  `json:"device"`
	Simulated      bool    `json:"simulated,omitempty"`
	Seeded         bool    `json:"seeded,omitempty"`
	LoadSeconds    float64 `json:"load_s"`
	PrefillSeconds float64 `json:"prefill_s"`
	MemoryBytes    *int64  `json:"memory_bytes"`
}

func (a *app) generateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "generate (--prompt TEXT | --prompt-ids IDS)",
		Short:   "Decode one prompt with one built-in arm, and record nothing",
		Example: "  capbench generate --model HuggingFaceTB/SmolLM2-135M-Instruct --prompt \"The capital of France is\"",
		Args:    cobra.NoArgs,
	}
	s := newSettings(command, "device", "model", "prompts", "max_tokens", "python", "json")
	loop := command.Flags().String("arm", string(capture.Captured), "the `ARM`: default, opt-out or captured")
	head := command.Flags().String("head", "f32", "the `PRECISION` of the logits: f32 or bf16")
	command.RunE = func(*cobra.Command, []string) error {
		campaigns, err := s.campaigns(nil)
		if err != nil {
			return err
		}
		if err := s.exportPython(); err != nil {
			return err
		}
		c := campaigns[0]
		maxTokens := *cmp.Or(c.MaxTokens, new(64))
		if len(c.Prompts) != 1 {
			return problem.BadInput("generate takes one prompt, not %d: give --prompt TEXT or --prompt-ids 1,2,3", len(c.Prompts))
		}
		if maxTokens < 1 || maxTokens > 1<<30 {
			return problem.BadInput("--max-tokens is %d: set it from 1 to the model's context", maxTokens)
		}
		progress := newProgress(a)
		engine, err := openEngine(command.Context(), c.Model, c.Device, *loop, *head, progress.Download)
		progress.clear()
		if err != nil {
			return err
		}
		defer engine.Model.Close()

		request := protocol.Request{
			MaxTokens: maxTokens, Repeat: 1, Memory: true, Prompts: []protocol.Prompt{{Text: c.Prompts[0].Text, IDs: c.Prompts[0].IDs}},
		}
		if err := encodePrompts(engine.Model, request.Prompts); err != nil {
			return err
		}
		if converter, converts := engine.Device.(devices.Converter); converts && converter.Conversion(engine.Model) != "" {
			a.note(converter.Conversion(engine.Model))
		}
		return engine.Serve(command.Context(), request, func(r protocol.Result) error {
			return a.printGeneration(describeGeneration(engine, request.Prompts[0].IDs, r), s.isOn("json"))
		})
	}
	return command
}

func describeGeneration(engine capture.Engine, prompt []int32, r protocol.Result) generation {
	info := engine.Device.Info()
	g := generation{
		Prompt: prompt, Tokens: r.Tokens, Replays: *r.Replays, NonFinite: r.NonFinite,
		Device: info.Name.String(), Simulated: info.Simulated, Seeded: engine.Model.Seeded(),
		LoadSeconds: r.LoadSeconds, PrefillSeconds: r.PrefillSeconds, MemoryBytes: r.MemoryBytes,
	}
	g.Text, _ = engine.Model.Decode(r.Tokens) // without a tokenizer, the ids are shown
	if len(r.Tokens) > 1 {
		g.TokensPerSecond = new(float64(len(r.Tokens)-1) / r.DecodeSeconds)
	}
	return g
}

func (a *app) printGeneration(g generation, asJSON bool) (err error) {
	if asJSON {
		err = a.printJSON(g)
	} else {
		for line := range strings.SplitSeq(cmp.Or(g.Text, strings.Trim(fmt.Sprint(g.Tokens), "[]")), "\n") {
			err = cmp.Or(err, a.print(reports.Printable(strings.ReplaceAll(line, "\t", "    "))+"\n"))
		}
		a.note(g.summary())
	}
	if err == nil && g.NonFinite {
		a.note("capbench: some logits were not finite, so these tokens mean nothing: check the checkpoint")
		return errGateFailed
	}
	return err
}

func (g generation) summary() string {
	text := fmt.Sprintf("%d tokens on %s, %d replays", len(g.Tokens), g.Device, g.Replays)
	if g.Simulated {
		text += ", simulated"
	} else if g.TokensPerSecond != nil {
		text += fmt.Sprintf(", %.1f tok/s", *g.TokensPerSecond)
	}
	if g.Seeded {
		text += "; the weights are seeded, so the tokens spell nothing"
	}
	return text
}
