package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/engine/check/faults"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/tracing"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

func (a *app) engineCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "engine", Short: "Serve one leg of the engine protocol with the built-in engine", Hidden: true, Args: cobra.NoArgs,
	}
	loop := command.Flags().String("loop", string(capture.Captured), "default, opt-out or captured")
	head := command.Flags().String("head", "f32", "f32 or bf16")
	fault := command.Flags().String("plant", "", "the name of a control, whose fault to plant")
	command.RunE = func(*cobra.Command, []string) error {
		leg, err := protocol.Accept()
		if err != nil {
			return err
		}
		defer leg.Close()
		request := leg.Request
		engine, err := openEngine(command.Context(), request.Model, request.Device, *loop, *head, nil)
		if err != nil {
			return err
		}
		defer engine.Model.Close()
		info := engine.Device.Info()
		a.note(fmt.Sprintf("%s loop, %s on %s (%s; %s)", engine.Loop, request.Model, info.Name, info.Model, info.Driver))
		if request.Task == records.Decide {
			decider := decide.Engine{Device: engine.Device, Model: engine.Model, Loop: engine.Loop, Fault: *fault, Started: processStarted}
			return a.serveDecisions(command.Context(), leg, decider)
		}
		if *fault != "" {
			engine.Wrap = func(session devices.Session) (devices.Session, error) {
				return faults.Plant(faults.Fault(*fault), request.Leg, session)
			}
			engine.WrapBatch = func(batch devices.Batch) (devices.Batch, error) {
				return faults.PlantInBatch(faults.Fault(*fault), batch)
			}
		}
		if err := encodePrompts(engine.Model, request.Prompts); err != nil {
			return err
		}
		return engine.Serve(tracing.JoinLeg(command.Context()), request, func(r protocol.Result) error {
			a.note(fmt.Sprintf("repeat %d, prompt %d: prefill %.6f s, %d tokens in %.6f s, %d replays",
				r.Repeat, r.Prompt, r.PrefillSeconds, len(r.Tokens), r.DecodeSeconds, *r.Replays))
			return leg.Report(r)
		})
	}
	return command
}

func (a *app) serveDecisions(ctx context.Context, leg *protocol.Leg, engine decide.Engine) error {
	return engine.ServeLeg(ctx, leg.Request, func(r protocol.TaskResult) error {
		a.note(fmt.Sprintf("repeat %d, request %d: %.6f s, %d replays", r.Repeat, r.Prompt, r.Seconds, *r.Replays))
		return leg.ReportTask(r)
	})
}

// openEngine opens the model before the device, so that a model is refused on any machine. Close it afterwards.
func openEngine(ctx context.Context, modelName, deviceName, loopName, head string, download func(string, int64, int64)) (e capture.Engine, err error) {
	if e.Loop, err = capture.ParseLoop(loopName); err != nil {
		return e, err
	}
	e.RoundHead = strings.EqualFold(head, "bf16")
	if !e.RoundHead && !strings.EqualFold(head, "f32") {
		return e, problem.BadInput("--head is %q: use f32 or bf16", head)
	}
	if e.Model, err = models.Open(ctx, cmp.Or(modelName, models.DefaultPreset), models.Options{Progress: download}); err != nil {
		return e, err
	}
	if e.Device, err = openDevice(deviceName); err != nil {
		_ = e.Model.Close()
	}
	e.Started = processStarted
	return e, err
}

func encodePrompts(model *models.Model, prompts []protocol.Prompt) error {
	for i, prompt := range prompts {
		if len(prompt.IDs) > 0 || prompt.Text == "" {
			continue
		}
		ids, err := model.Encode(prompt.Text)
		if err != nil {
			return err
		}
		prompts[i].IDs = ids
	}
	return nil
}
