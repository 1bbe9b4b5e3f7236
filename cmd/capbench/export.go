package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
)

func (a *app) exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "export --model seeded:NAME DIR",
		Short:   "Write a seeded model as a checkpoint that other engines can load",
		Long:    "Write a seeded model as a checkpoint that other engines can load.\n\nThe presets are " + strings.Join(models.Presets(), ", ") + ".",
		Example: "  capbench export --model seeded:qwen3-0.6b qwen3-seeded",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(command, "model")
	command.Flags().Lookup("model").Usage = "the `PRESET` (default " + models.DefaultPreset + ")"
	command.RunE = func(_ *cobra.Command, args []string) error {
		name := cmp.Or(s.text("model"), models.DefaultPreset)
		if !strings.HasPrefix(strings.ToLower(name), "seeded:") { // Open would download it first
			return problem.BadInput("--model is %q, but export takes a preset: use one of %s", name, strings.Join(models.Presets(), ", "))
		}
		model, err := models.Open(command.Context(), name, models.Options{})
		if err != nil {
			return err
		}
		defer model.Close()
		if err := model.Export(command.Context(), args[0]); err != nil {
			return err
		}
		size := model.Weights.Bytes()
		if model.JointHead != nil {
			size += op.PackedSize(model.JointHead.Tensors)
		}
		a.note(fmt.Sprintf("Wrote %s to %s (%.1f MB)", model.Name, args[0], float64(size)/1e6))
		return nil
	}
	return command
}
