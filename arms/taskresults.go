package arms

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/outputs"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/records"
)

// parseTaskResult reads the rest of a line, in a task that makes no tokens. g has the keys that every task shares.
func parseTaskResult(g records.Generation, line []byte, request protocol.Request) (records.Generation, error) {
	var result protocol.TaskResult
	if err := textfile.DecodeJSON(line, &result); err != nil {
		return g, err
	}
	g.DecodeSeconds = cmp.Or(result.Seconds, g.DecodeSeconds)
	if g.DecodeSeconds < quickest {
		return g, errors.New(`"seconds" must be a positive number`)
	}
	if err := checkCounts(g); err != nil {
		return g, err
	}
	passes := max(g.Passes, 1)
	g.Tokens, g.TokenCount, g.Text, g.Top, g.FinishReason = nil, 0, nil, nil, ""
	g.Passes, g.PrefillSeconds, g.IncludesPrefill, g.OutputOmitted = 0, 0, false, false

	var err error
	switch prompt := request.Prompts[g.Prompt]; {
	case request.Task == records.Forward:
		g.Calls, err = forwardCalls(result, request)
	case result.Left && prompt.Leave:
		g.Calls = &records.Calls{Left: true}
	case g.NonFinite:
		g.Calls = &records.Calls{Count: passes}
	case result.Response == nil:
		err = errors.New(`it has no "response": give the body that /v1/systemone would`)
	default:
		g.Calls, err = decided(prompt.Request, result.Response, passes)
	}
	return g, err
}

// forwardCalls leaves each output in a file of its own.
func forwardCalls(result protocol.TaskResult, request protocol.Request) (*records.Calls, error) {
	prompt := request.Prompts[result.Prompt]
	if len(result.Outputs) < prompt.Keep || len(result.Outputs) > len(prompt.Seeds) {
		return nil, fmt.Errorf(`"outputs" has %d items: give one for each of the last %d calls, as keep says`, len(result.Outputs), prompt.Keep)
	}
	if err := outputs.CheckPrecision(result.Precision); err != nil {
		return nil, fmt.Errorf(`"precision": %w`, err)
	}
	calls := &records.Calls{Count: len(prompt.Seeds), Precision: result.Precision}
	kept := result.Outputs[len(result.Outputs)-prompt.Keep:]
	for i, given := range kept {
		call := len(prompt.Seeds) - len(kept) + i
		path := filepath.Join(request.OutputsDir, fmt.Sprintf("capbench-%d-%d-%d", result.Repeat, result.Prompt, call))
		output, err := placeOutput(given, path)
		if err != nil {
			return nil, fmt.Errorf("the output of call %d: %w", call, err)
		}
		output.Seed = prompt.Seeds[call]
		calls.Outputs = append(calls.Outputs, output)
	}
	return calls, nil
}

// placeOutput moves the engine's file to path, or writes its JSON there, and checks that it can be read.
func placeOutput(given json.RawMessage, path string) (output records.Output, err error) {
	var name string
	switch {
	case given[0] == '{':
		err = os.WriteFile(path, given, 0o600)
	case json.Unmarshal(given, &name) == nil && name != "":
		err = moveOutput(name, path)
	default:
		err = errors.New(`give its tensors by name, as in {"y": [0.5, 1]}, or the name of a safetensors file in outputs_dir`)
	}
	if err != nil {
		return output, err
	}
	set, err := outputs.Open(path)
	if err != nil {
		return output, err
	}
	defer set.Close()
	return records.Output{Digest: set.Digest(), NaN: set.FirstNaN(), File: path}, nil
}

// moveOutput takes only what lies in outputs_dir, since the file is removed afterwards.
func moveOutput(name, path string) error {
	dir := filepath.Dir(path)
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	if filepath.Dir(name) != dir {
		return fmt.Errorf("%.200q is not in outputs_dir: write it there", name)
	}
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("outputs_dir has no file %.200q: write one, and a new one for each call of each repeat", filepath.Base(name))
	}
	return os.Rename(name, path)
}

// decided reads the response to a System One request.
func decided(body, response []byte, passes int) (*records.Calls, error) {
	// Rounding to two decimals may move a sum by so much for each option.
	const rounding = 0.005
	request, err := systemone.Parse(body)
	if err != nil {
		return nil, err
	}
	decision, err := request.ReadResponse(response)
	if err != nil {
		return nil, err
	}
	calls := &records.Calls{Count: passes, InputTokens: max(decision.InputTokens, 0), Decisions: records.Decisions{}}
	for i, question := range request.Questions {
		byKey, sum := map[string]float64{}, 0.0
		for k, option := range question.Options {
			byKey[option.Key] = decision.Probabilities[i][k]
			sum += decision.Probabilities[i][k]
		}
		if math.Abs(sum-1) > min(rounding*float64(len(byKey)+1), 0.5) {
			return nil, fmt.Errorf("the probabilities of question %.100q add up to %.4g, not 1", question.ID, sum)
		}
		calls.Decisions[question.ID] = byKey
	}
	return calls, nil
}
