package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/arms/presets"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/spelling"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/records"
)

const (
	maxCalls     = 1 << 20
	maxTolerance = 1e30
)

// task returns the one that the spec names, or else the one that its requests, presets or servers are for.
func (s Spec) task() (records.Task, error) {
	if s.Task != "" {
		generate := records.Task(records.Generate.String())
		err := choose("task", &s.Task, generate, records.Decide, records.Forward)
		if s.Task == generate {
			return records.Generate, nil
		}
		return s.Task, err
	}
	launches := []Launch{s.Launch}
	for _, arm := range s.Arms {
		launches = append(launches, arm.Launch)
	}
	for _, launch := range launches {
		preset, _ := presets.Find(launch.Preset) // its arm reports the error
		if preset.Task != records.Generate {
			return preset.Task, nil
		}
		if launch.Server != nil && isSystemOne(launch.Server.API) {
			return records.Decide, nil
		}
	}
	if slices.ContainsFunc(s.Prompts, func(p records.Prompt) bool { return p.Request != "" }) {
		return records.Decide, nil
	}
	return records.Generate, nil
}

func isSystemOne(api records.API) bool {
	return spelling.SameWord(string(api), string(records.SystemOneAPI))
}

// fitTask refuses an engine that cannot do the arm's task, and gives the arm that task's defaults.
func (a *Arm) fitTask() error {
	if a.task == records.Decide && a.Server != nil {
		a.Server.API = cmp.Or(a.Server.API, records.SystemOneAPI)
	}
	switch {
	case a.task == records.Forward && (a.isBuiltIn() || a.Server != nil):
		return problem.BadInput("task: forward needs a program that speaks the engine protocol: give its command, or use preset: torch")
	case a.Server != nil && isSystemOne(a.Server.API) != (a.task == records.Decide):
		return problem.BadInput("server.api is %s, and the task is %s: systemone goes with decide, and the others with generate", a.Server.API, a.task)
	case a.task == records.Generate && a.Match == records.MatchClose:
		return problem.BadInput("match: close is for tensors and probabilities: for tokens use identical, near-tie or any")
	case a.task == records.Generate:
	case a.isScraped():
		return problem.BadInput("patterns cannot read the results of task: %s: have the engine speak the protocol, and keep only replays and fatal", a.task)
	case a.Head == "bf16":
		return problem.BadInput("head is for task: generate: remove it")
	case a.task == records.Decide && a.Match == records.MatchNearTie && a.matchUnderLoad == "": // the file asks for it
	case a.Match == "" && a.isBuiltIn() && a.runs(capture.OptOut): // its head runs on the host, which rounds differently
		a.Match, a.matchUnderLoad = records.MatchNearTie, ""
	case a.Match == "" || a.Match == records.MatchNearTie:
		a.Match, a.matchUnderLoad = records.MatchClose, ""
	}
	return nil
}

// checkTaskKeys refuses a key that the task would ignore. It needs the spec without its defaults.
func (s Spec) checkTaskKeys() error {
	generate, decide, forward := s.Task == records.Generate, s.Task == records.Decide, s.Task == records.Forward
	for _, key := range []struct {
		name           string
		isSet, isOfUse bool
	}{
		{"max_tokens", s.MaxTokens != nil, generate}, {"chat", s.Chat, generate}, {"near_tie", s.NearTie != nil, !forward},
		{"prompts", s.Prompts != nil, !forward}, {"concurrency", *cmp.Or(s.Concurrency, new(1)) != 1, !forward}, {"longest_prompt", s.LongestPrompt != nil, !forward},
		{"mean_kl", s.MeanKL != nil, !forward}, {"max_kl", s.MaxKL != nil, !forward}, {"disagreements", s.Disagreements != nil, !forward},
		{"calls", s.Calls != nil, forward}, {"atol", s.Absolute != nil, forward}, {"rtol", s.Relative != nil, forward},
	} {
		if key.isSet && !key.isOfUse {
			return problem.BadInput("%s is set, and task: %s has no use for it: remove it, or set task", key.name, s.Task)
		}
	}
	for i, prompt := range s.Prompts {
		if generate && (prompt.Request != "" || prompt.Leave) {
			return problem.BadInput("prompt %d is a System One request, and the task is generate: set task: decide", i)
		}
		if err := checkRequest(prompt); decide && err != nil {
			return fmt.Errorf("prompt %d: %w", i, err)
		}
	}
	return cmp.Or(
		inRange("atol", *cmp.Or(s.Absolute, new(0.0)), 0, maxTolerance), inRange("rtol", *cmp.Or(s.Relative, new(0.0)), 0, maxTolerance),
	)
}

func checkRequest(prompt records.Prompt) error {
	switch {
	case prompt.Text != "" || prompt.IDs != nil || prompt.Messages != nil:
		return problem.BadInput(`task: decide takes System One requests, not text: put a body such as {"state": …, "questions": {…}} on each line of prompts_file`)
	case prompt.MaxTokens != 0 || prompt.Temperature != 0 || prompt.Model != "" || prompt.Cache || prompt.After != 0 || prompt.Leave:
		return problem.BadInput("a decision has only request, length, variant and wait: remove its other keys")
	case prompt.Length > systemone.MaxTokens:
		return problem.BadInput("its length is %d, and a request has at most %d tokens", prompt.Length, systemone.MaxTokens)
	case prompt.Request == "":
		return nil
	}
	_, err := systemone.Parse([]byte(prompt.Request))
	return err
}

// taskRequest gives a request the prompts of a task that makes no tokens.
func (p *Plan) taskRequest(request protocol.Request, workload *records.Workload) protocol.Request {
	request.Task = p.spec.Task
	for _, prompt := range workload.Prompts {
		given := protocol.Prompt{Wait: prompt.Wait, Leave: prompt.Leave, Keep: workload.Inputs}
		for call := range workload.Calls {
			given.Seeds = append(given.Seeds, prompt.Seed+int64(call%workload.Inputs))
		}
		if request.Task == records.Decide {
			given.Request = json.RawMessage(p.bodyOf(prompt))
		}
		request.Prompts = append(request.Prompts, given)
	}
	return request
}

// seed settles a task's inputs. It leaves room for a thousand of them below 2³², which every library takes.
func (s Spec) seed() int {
	const room = 1000
	return int(uint64(*s.Seed)%(math.MaxInt32/room)) * room
}
