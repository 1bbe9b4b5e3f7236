package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/arms/presets"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func (a *app) initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "init [PRESET]",
		Short:   "Write a commented campaign file for a well-known engine, or list the presets",
		Example: "  capbench init\n  capbench init llama.cpp --model qwen3.gguf\n  capbench init vllm --out -",
		Args:    cobra.MaximumNArgs(1),
	}
	model := command.Flags().String("model", "", "the `MODEL` to write into it (default: an example)")
	decides := command.Flags().Bool("decide", false, "have a server answer /v1/systemone, in place of generating")
	out := command.Flags().StringP("out", "o", "campaign.yaml", "the `FILE` to write, or - for stdout")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			table := reports.Table{Header: []string{"preset", "what it runs"}}
			for _, preset := range presets.All() {
				table.Add(preset.Name, preset.Summary)
			}
			return a.print(table.String())
		}
		preset, err := presets.Find(args[0])
		if err == nil && *decides {
			preset, err = preset.For(records.Decide)
		}
		if err != nil {
			return err
		}
		text := preset.CampaignFile(cmp.Or(*model, preset.Example))
		if *out == "-" {
			return a.print(text)
		}
		if err := writeNewFile(*out, text); err != nil {
			return err
		}
		a.note(fmt.Sprintf("Wrote %s. Check its model and program, then:\n  capbench run %s --dry-run\n  capbench run %[2]s", *out, reports.ShellLine(*out)))
		return nil
	}
	return command
}

func writeNewFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return problem.BadInput("%s exists, and was left as it is: name another file with --out", path)
	}
	if err != nil {
		return problem.BadInput("%w: give --out a file that you can write", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
