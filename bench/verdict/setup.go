package verdict

import (
	"slices"

	"github.com/capbench/capbench/records"
)

// warnOfPromptCounts names the first prompt that two arms of one model cut into different numbers of tokens, as when only
// one of them adds a beginning-of-text token. They then answer different questions.
func (j *judge) warnOfPromptCounts() {
	type asked struct {
		model, workload string
		prompt          int
	}
	type count struct {
		arm    string
		tokens int
	}
	first := map[asked]count{}
	for _, leg := range j.legs {
		at := slices.IndexFunc(j.campaign.Arms, func(arm records.Arm) bool { return arm.Name == leg.Arm })
		if at < 0 || !leg.Ordinary() {
			continue
		}
		arm := j.campaign.Arms[at]
		for _, g := range leg.Generations {
			tokens, known := j.promptTokens(arm, leg.Workload, g)
			if !known {
				continue
			}
			key := asked{j.campaign.ModelOf(arm).Name, leg.Workload, g.Prompt}
			if other, seen := first[key]; !seen {
				first[key] = count{arm.Name, tokens}
			} else if other.arm != arm.Name && other.tokens != tokens {
				j.warn("%s counts %d tokens in prompt %d, and %s counts %d, so they are not asked the same: give the prompt as ids, or see which adds a special token",
					arm.Name, tokens, g.Prompt, other.arm, other.tokens)
				return
			}
		}
	}
}

func (j *judge) promptTokens(arm records.Arm, workload string, g records.Generation) (tokens int, known bool) {
	if g.PromptTokens != nil {
		return *g.PromptTokens, g.FinishReason != records.FullContext
	}
	for _, w := range j.campaign.Workloads {
		// The recorded ids are those of a built-in arm of the campaign's own model.
		if w.Name == workload && arm.Loop != "" && arm.Model == nil && g.Prompt >= 0 && g.Prompt < len(w.Prompts) {
			tokens = len(w.Prompts[g.Prompt].IDs)
		}
	}
	return tokens, tokens > 0
}

// warnOfOneCore is for an accelerator, on which an eager arm needs a core to launch from and a captured one hardly does.
func (j *judge) warnOfOneCore() {
	onCard := func(arm records.Arm) bool {
		device := j.campaign.DeviceOf(arm)
		return device.Name != "" && device.Name != "cpu" && !device.Simulated && (arm.Server == nil || arm.Server.URL == "")
	}
	if j.campaign.Host.Cores == 1 && j.campaign.Mode == records.Run && slices.ContainsFunc(j.campaign.Arms, onCard) {
		j.warn("the campaign had one core, which slows an eager arm more than a captured one: give it several, as with slurm.cpus")
	}
}
