package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/reports"
)

func (a *app) decideCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "decide --request FILE",
		Short:   "Answer one request for decisions (Clef) with one built-in arm, and record nothing",
		Example: "  capbench decide --model ./clef-flash --request ticket.json",
		Args:    cobra.NoArgs,
	}
	s := newSettings(command, "device", "model", "json")
	command.Flags().Lookup("model").Usage = "the `MODEL`: a Clef's folder, Hugging Face id or preset (default " + decide.DefaultModel + ")"
	loop := command.Flags().String("arm", string(capture.Captured), "the `ARM`: default, opt-out or captured")
	path := command.Flags().String("request", "", "the `FILE` with a body for /v1/systemone")
	command.RunE = func(*cobra.Command, []string) error {
		campaigns, err := s.campaigns(nil)
		if err != nil {
			return err
		}
		request, err := readRequest(*path)
		if err != nil {
			return err
		}
		if err := decide.CheckDeviceName(campaigns[0].Device); err != nil {
			return err
		}
		name, progress := cmp.Or(campaigns[0].Model, decide.DefaultModel), newProgress(a)
		opened, err := openEngine(command.Context(), name, campaigns[0].Device, *loop, "f32", progress.Download)
		progress.clear()
		if err != nil {
			return err
		}
		defer opened.Model.Close()

		request.Model = cmp.Or(request.Model, name)
		engine := decide.Engine{Device: opened.Device, Model: opened.Model, Loop: opened.Loop}
		return engine.Serve(command.Context(), []systemone.Request{request}, func(_ int, result decide.Result) error {
			return a.printDecision(engine, request, result, s.isOn("json"))
		})
	}
	return command
}

func readRequest(path string) (systemone.Request, error) {
	if path == "" {
		return systemone.Request{}, problem.BadInput(`decide needs a request: give --request FILE, with {"state": …, "questions": {…}} in it`)
	}
	body, err := textfile.Read(path, systemone.MaxRequestBytes)
	if err != nil {
		return systemone.Request{}, err
	}
	request, err := systemone.Parse(body)
	if err == nil {
		err = decide.CheckRequest(request) // before a model is downloaded for it
	}
	if err != nil {
		return request, fmt.Errorf("%s: %w", path, err)
	}
	return request, nil
}

func (a *app) printDecision(engine decide.Engine, request systemone.Request, result decide.Result, asJSON bool) error {
	if result.NonFinite {
		a.note("capbench: some logits were not finite, so there is no answer: check the checkpoint")
		return errGateFailed
	}
	if result.CutTokens > 0 {
		a.note(fmt.Sprintf("the last %d tokens of the state were left off, to fit the route's %d", result.CutTokens, systemone.MaxTokens))
	}
	if asJSON {
		response, err := request.Respond(result.Decision)
		if err != nil {
			return err
		}
		return a.printJSON(response)
	}
	err := a.print(decisionTable(request, result.Decision).String())
	a.note(decisionSummary(engine, result))
	return err
}

func decisionTable(request systemone.Request, decision systemone.Decision) *reports.Table {
	table := &reports.Table{Header: []string{"question", "option", "probability", ""}, Right: []int{2}}
	for i, question := range request.Questions {
		id, top := question.ID, systemone.Top(decision.Probabilities[i])
		for j, option := range question.Options {
			mark := ""
			if j == top {
				mark = "likeliest"
			}
			table.Add(id, option.Key, fmt.Sprintf("%.4f", decision.Probabilities[i][j]), mark)
			id = ""
		}
	}
	return table
}

func decisionSummary(engine decide.Engine, result decide.Result) string {
	info := engine.Device.Info()
	text := fmt.Sprintf("%d input tokens on %s, %d replays", result.InputTokens, info.Name, result.Replays)
	if info.Simulated {
		text += ", simulated"
	} else {
		text += fmt.Sprintf(", %.3f s", result.Seconds)
	}
	if engine.Model.Seeded() {
		text += "; the weights are seeded, so the answers mean nothing"
	}
	return text
}
