package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/engine/check/contract"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/rocm"
	"github.com/capbench/capbench/internal/problem"
)

func (a *app) contractCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "contract",
		Short: "Check the built-in engine's kernels against float64 and the device's limits",
		Example: "  capbench contract --device cuda\n" +
			"  capbench contract --target gfx1151",
		Args: cobra.NoArgs,
	}
	s, flags := newSettings(command, "device", "json"), command.Flags()
	target := flags.String("target", "", "with no GPU, compile for an AMD `TARGET` and check its launch limits: "+
		strings.Join(rocm.RecordedTargets(), ", ")+" or all")
	update := flags.Bool("update-record", false, "compile for all targets, and rewrite "+rocm.RecordPath)
	command.RunE = func(*cobra.Command, []string) error {
		switch compiling := flags.Changed("target") || *update; {
		case compiling && flags.Changed("device"):
			return problem.BadInput("--device runs the kernels, but --target and --update-record only compile them: give one or the other")
		case compiling:
			return a.checkTargets(command.Context(), *target, *update, s.isOn("json"))
		}
		return a.checkDevice(command.Context(), s.text("device"), s.isOn("json"))
	}
	return command
}

// deviceContract is the JSON of "contract --device".
type deviceContract struct {
	OK        bool              `json:"ok"` // of the cases that ran
	Device    string            `json:"device"`
	Model     string            `json:"model"`
	Driver    string            `json:"driver,omitempty"`
	Simulated bool              `json:"simulated,omitempty"`
	Skipped   int               `json:"skipped"`
	Cases     []contract.Result `json:"cases"`
	Kernels   []gpu.Fit         `json:"kernels,omitempty"`
}

func (a *app) checkDevice(ctx context.Context, name string, asJSON bool) error {
	device, err := openDevice(name)
	if err != nil {
		return err
	}
	info := device.Info()
	c := deviceContract{Device: info.Name.String(), Model: info.Model, Driver: info.Driver, Simulated: info.Simulated}
	if c.Kernels, err = contract.Fits(device); err != nil {
		return err
	}
	if info.Simulated {
		a.note(c.Device + " is simulated, so only the small cases run, and slowly")
	}
	if c.Cases, err = contract.Run(ctx, device); err != nil {
		return err
	}
	for _, r := range c.Cases {
		if r.Skipped {
			c.Skipped++
		}
	}
	c.OK = !slices.ContainsFunc(c.Cases, contract.Result.Failed) && !slices.ContainsFunc(c.Kernels, gpu.Fit.Failed)
	return a.printContract(c, c.OK, asJSON)
}

func (a *app) printContract(result fmt.Stringer, ok, asJSON bool) (err error) {
	if asJSON {
		err = a.printJSON(result)
	} else {
		err = a.print(result.String())
	}
	if !ok {
		return cmp.Or(err, errGateFailed)
	}
	return err
}

// targetContract is the JSON of "contract --target".
type targetContract struct {
	OK      bool          `json:"ok"`
	Targets []rocm.Report `json:"targets"`
}

// checkTargets rewrites the whole record whatever the target, so that one compiler makes all of it.
func (a *app) checkTargets(ctx context.Context, target string, update, asJSON bool) (err error) {
	var c targetContract
	target = strings.ToLower(strings.TrimSpace(target))
	switch {
	case update:
		c.Targets, err = rocm.UpdateRecord(ctx, rocm.RecordPath)
	case target == "all":
		c.Targets, err = rocm.CheckTargets(ctx, rocm.RecordedTargets())
	case !strings.HasPrefix(target, "gfx"):
		err = problem.BadInput("--target %q is not an AMD target: give one such as gfx1151, or all; for other devices use --device", target)
	default:
		c.Targets, err = rocm.CheckTargets(ctx, []string{rocm.Processor(target)})
	}
	if err != nil {
		return err
	}
	c.OK = rocm.AllOK(c.Targets)
	if update && c.OK {
		a.note("rewrote " + rocm.RecordPath + ": commit it, and build again to embed it")
	} else if update {
		a.note("left " + rocm.RecordPath + " as it was, because a check failed")
	}
	return a.printContract(c, c.OK, asJSON)
}
