package presets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

// CampaignFile returns a campaign file in YAML that runs the preset on model, with comments on what to change.
func (p Preset) CampaignFile(model string) string {
	var file strings.Builder
	line := func(setting, comment string) {
		if comment != "" {
			setting = fmt.Sprintf("%-37s # %s", setting, comment)
		}
		file.WriteString(setting + "\n")
	}
	line("# "+p.Summary+".", "")
	line("# capbench run --dry-run shows each leg's command and variables.", "")
	line("preset: "+p.Name, "")
	if p.Task != records.Generate {
		line("task: "+p.Task.String(), "")
	}
	line("program: "+p.Program[0], "its path, if it is not on PATH")
	meaning := "given to the engine as it is written"
	if p.Task == records.Forward {
		meaning = "a function that returns (model, example_inputs)"
	}
	line("model: "+strconv.Quote(model), meaning)
	line("# args: []", "added to every arm's command")
	line("# device: "+p.Device, "with :N, the card that the engine gets")
	line("", "")
	switch p.Task {
	case records.Forward:
		line("calls: 64", "in each repeat, with inputs that change")
		line("# rtol: 1e-3", "and atol, in place of each type's own tolerances")
	case records.Decide:
		line("# prompts_file: requests.jsonl", "without it, requests are made up to fill each bucket of length")
	default:
		line(`prompts: ["The capital of France is"]`, "")
		line("max_tokens: 64", "")
	}
	line("repeat: 5", "in each leg, which is a fresh process")
	line(fmt.Sprint("warmup: ", max(p.Warmup, 1)), "repeats that are left out of the speed")
	line("triples: 6", "legs of each arm")
	line("timeout: 10m", "for one leg")
	if p.Server != nil {
		line("# concurrency: 8", "requests in flight")
	}
	line("", "")
	if p.Task == records.Generate {
		line("prove: true", "also try the batches, lengths and requests on which capture goes wrong")
		line("budget: 10m", "for that, and for shrinking a failure")
	} else {
		line("# prove: true", "also run the battery, for up to 10 minutes")
	}
	line("", "")
	line("# The preset sets each arm's switches. An arm may add its own args, env, match or replays.", "")
	line("arms:", "")
	for _, arm := range p.Arms {
		line("  - name: "+arm.Name, arm.Summary)
		line("    # "+arm.switches(p.Task), "")
	}
	return file.String()
}

func (a Arm) switches(task records.Task) string {
	words := slices.Clone(a.Args)
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		words = append(words, name+"="+a.Env[name])
	}
	if a.Unset != nil {
		words = append(words, "without "+strings.Join(a.Unset, " and "))
	}
	if task != records.Generate {
		a.Match = records.MatchClose
	}
	text := cmp.Or(strings.Join(words, " "), "no switch") + "; match: " + string(cmp.Or(a.Match, records.MatchIdentical))
	if a.Replays != "" {
		text += "; replays: " + string(a.Replays)
	}
	return text
}
