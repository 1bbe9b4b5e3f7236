package main

import (
	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/records"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [CAMPAIGN.yaml]",
		Short: "Time each arm in alternating order, check tokens and replays, and record the verdict",
		Long: "Time each arm in alternating order, check tokens and replays, and record the verdict. With no file and no\n" +
			"--preset, it runs capbench's own engine.\n\n" +
			"An arm is one way to run the engine, such as with graphs or without. A leg is one arm in a fresh process, and a\n" +
			"triple is one leg of each arm. Most flags are also keys of the file, and CAPBENCH_* variables.",
		Example: "  capbench run\n" +
			"  capbench run --model HuggingFaceTB/SmolLM2-135M-Instruct --prompt \"Once upon a time\"\n" +
			"  capbench run --preset llama.cpp --model qwen3.gguf\n" +
			"  capbench run my-engine.yaml --sweep concurrency=1,8,32\n" +
			"  capbench run --resume last",
		Args: cobra.MaximumNArgs(1),
	}
	s := runSettings(command)
	command.RunE = func(_ *cobra.Command, args []string) (err error) {
		call := invocation{settings: s, mode: records.Run, args: args}
		if command.Flags().Changed("resume") {
			if call, err = a.resuming(call); err != nil {
				return err
			}
		}
		return a.runCampaigns(command.Context(), call)
	}
	return command
}

func runSettings(command *cobra.Command) *settings {
	s := newSettings(command, "task", "preset", "device", "model", "prompts", "prompts_file", "prompts_count", "prompt_tokens", "chat", "seed", "sweep", "reference",
		"max_tokens", "calls", "repeat", "warmup", "triples", "concurrency", "prove", "budget", "shrink", "processes", "longest_prompt", "timeout", "reset",
		"witness", "self_check", "equivalence", "near_tie", "mean_kl", "max_kl", "atol", "rtol", "min_speedup", "max_regression", "against", "strict", "lock", "trace", "name", "record", "python", "format", "json")
	command.Flags().Lookup("self-check").NoOptDefVal = "true"
	command.Flags().String("resume", "", "finish the campaign with this `ID`, or the last, with the file and flags that started it")
	command.Flags().Bool("dry-run", false, dryRunUsage)
	command.Flags().String(relay.OriginFlag, "", "")
	command.Flags().Lookup(relay.OriginFlag).Hidden = true
	return s
}

func (a *app) compareCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "compare [CAMPAIGN.yaml]",
		Short: "Hunt for capture bugs: prove that the arms say the same, or show where they differ",
		Long: "Prove that the arms say the same, or name the step and the tensor where they differ. It times nothing.\n\n" +
			"After your own prompts it runs the battery: the lengths, batches and requests on which capture is known to go\n" +
			"wrong. It shrinks a failure to a small campaign file that shows it again.",
		Example: "  capbench compare --model HuggingFaceTB/SmolLM2-135M-Instruct\n" +
			"  capbench compare --device cuda --longest-prompt 16384\n" +
			"  capbench compare my-engine.yaml --dump tensors",
		Args: cobra.MaximumNArgs(1),
	}
	s := newSettings(command, "task", "preset", "device", "model", "prompts", "prompts_file", "prompts_count", "prompt_tokens", "chat", "seed", "sweep", "reference",
		"max_tokens", "battery", "budget", "shrink", "processes", "longest_prompt", "concurrency", "timeout", "reset",
		"witness", "near_tie", "mean_kl", "max_kl", "atol", "rtol", "disagreements", "strict", "save", "lock", "trace", "name", "record", "python", "format", "json")
	command.Flags().Lookup("record").Usage = "also append the comparison to the record in `DIR`"
	dump := command.Flags().String("dump", "", "write the tensors of the step where arms differ, or else of step 1, into `DIR`")
	command.Flags().Bool("dry-run", false, dryRunUsage)
	command.RunE = func(_ *cobra.Command, args []string) error {
		return a.runCampaigns(command.Context(), invocation{settings: s, mode: records.Compare, args: args, dump: *dump})
	}
	return command
}
