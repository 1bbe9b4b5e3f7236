package reports

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/records"
)

// recipe is all that went into a campaign but its arms.
func recipe(e *records.Entry) []fact {
	c := &e.Campaign
	facts := setting(e)
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, fact{label, value})
		}
	}
	if w := c.TimedWorkload(); w != nil {
		const most = 10
		for _, prompt := range w.Prompts[:min(len(w.Prompts), most)] {
			add("prompt", wholePrompt(prompt))
		}
		if len(w.Prompts) > most {
			add("in the record", plural(len(w.Prompts)-most, "further prompt"))
		}
	}
	add("order", describeOrder(e))
	add("limits", fmt.Sprintf("equivalent within ±%.4g%%; %s; %v for a leg",
		100*c.Limits.Equivalence, describeAgreement(c), time.Duration(c.TimeoutSeconds*float64(time.Second))))
	if c.Mode == records.Compare && c.Task == records.Generate {
		add("logits", describeKLLimits(c.Limits))
	}
	if c.Reset {
		add("reset", "the device, before each leg")
	}
	add("before each leg", ShellLine(c.BeforeLeg...))
	add("after each leg", ShellLine(c.AfterLeg...))
	for _, waiver := range c.Waivers {
		add("waiver", qualified(fmt.Sprintf("%s may fail %s", waiver.Arm, gateName(e, waiver.Gate)), waiver.Why))
	}
	add("weights' sha256", c.Model.Digest)
	add("host", fmt.Sprintf("%s (%s, %s)", c.Host.Name, c.Host.Platform, plural(c.Host.Cores, "core")))
	for _, f := range hostSetup(c) {
		add(f.Label, f.Value)
	}
	add("commit", describeCommit(c.Git))
	add("campaign", fmt.Sprintf("%s, started %s by capbench %s", e.ID, date(c.Started), c.Version))
	return facts
}

// hostSetup is what a ladder did on the host before the campaign.
func hostSetup(c *records.Campaign) []fact {
	h := c.LadderHost
	if h == nil {
		return nil
	}
	return []fact{{"host's folder", h.Dir}, {"host's variables", ArmCommand(records.Arm{Env: h.Env})}, {"host's setup", h.Setup}}
}

// wholePrompt is generous, but a pull request cannot hold a prompt of any length. The record does.
func wholePrompt(p records.Prompt) string {
	const most = 1000
	switch {
	case p.Text != "":
		return strconv.Quote(clip(p.Text, most))
	case p.Request != "":
		return clip(p.Request, most)
	case p.IDs == nil && p.Length > 0:
		return describePrompt(p)
	case p.IDs == nil:
		return fmt.Sprintf("inputs from seed %d on", p.Seed)
	}
	return "ids " + clip(strings.ReplaceAll(strings.Trim(fmt.Sprint(p.IDs), "[]"), " ", ","), most)
}

// describeOrder gives the triples in letters, such as "AB BA, where A is default and B is captured".
func describeOrder(e *records.Entry) string {
	c := &e.Campaign
	if len(c.Order) == 0 || len(c.Arms) < 2 || len(c.Arms) > 26 {
		return ""
	}
	letters := map[string]string{}
	var key, triples []string
	for i, arm := range c.Arms {
		letters[arm.Name] = string(rune('A' + i))
		key = append(key, letters[arm.Name]+" is "+arm.Name)
	}
	for _, triple := range order(e) {
		word := ""
		for _, arm := range triple {
			word += letters[arm]
		}
		triples = append(triples, word)
	}
	return strings.Join(triples, " ") + ", where " + strings.Join(key, ", ")
}

// repeatLines is the command that repeats a campaign, for a shell.
func repeatLines(c *records.Campaign) []string {
	if len(c.Command) == 0 {
		return nil
	}
	if c.Git == nil {
		return []string{ShellLine(c.Command...)}
	}
	return []string{"# at commit " + describeCommit(c.Git), ShellLine(c.Command...)}
}

// armLines defines each arm for a shell: comments, then the command that starts it.
func armLines(c *records.Campaign) (all []string) {
	for _, arm := range c.Arms {
		all = append(all, "# "+arm.Name+": "+strings.Join(armTraits(arm), "; "))
		for _, f := range armSources(arm) {
			if f.Value != "" {
				all = append(all, "#   "+f.Label+": "+f.Value)
			}
		}
		if len(arm.Command) > 0 {
			all = append(all, ArmCommand(arm))
		}
	}
	return all
}

func armTraits(arm records.Arm) (traits []string) {
	for _, f := range []fact{
		{"built-in loop ", arm.Loop}, {"head ", arm.Head}, {"preset ", arm.Preset}, {"started just like ", arm.SameAs},
		{"match ", string(arm.Match)}, {"replays ", string(arm.Replays)}, {"host_free ", string(arm.HostFree)},
	} {
		if f.Value != "" {
			traits = append(traits, f.Label+f.Value)
		}
	}
	if arm.Witness {
		traits = append(traits, "launches counted by the witness")
	}
	return traits
}

// armSources says which program an arm is, and how its results are read.
func armSources(arm records.Arm) []fact {
	facts := []fact{{"version", arm.Version}, {"executable's sha256", arm.Digest}, {"script's sha256", arm.ScriptDigest}, {"no witness", arm.NoWitness}}
	facts = append(facts, fact{"revision", arm.Revision}, fact{"commit", describeCommit(arm.Git)}, fact{"built by", ShellLine(arm.Build...)})
	facts = append(facts, describeFiles(arm)...)
	if arm.Server != nil {
		facts = append(facts, fact{"server", compactJSON(arm.Server)})
	}
	if arm.Patterns != nil {
		facts = append(facts, fact{"patterns", compactJSON(arm.Patterns)})
	}
	return facts
}

// describeFiles gives the digests of an arm's libraries and further scripts. The record has all of a long list.
func describeFiles(arm records.Arm) (facts []fact) {
	const most = 24
	for _, path := range slices.Sorted(maps.Keys(arm.Files)) {
		facts = append(facts, fact{"sha256 of " + path, arm.Files[path]})
	}
	if len(facts) > most {
		return append(facts[:most:most], fact{"in the record", plural(len(facts)-most, "further file")})
	}
	return facts
}

// ArmCommand returns a [ShellLine] that starts the arm's command with its variables, in its folder.
func ArmCommand(arm records.Arm) string {
	var words []string
	for _, name := range arm.Unset {
		words = append(words, "-u", name)
	}
	for _, name := range slices.Sorted(maps.Keys(arm.Env)) {
		words = append(words, name+"="+arm.Env[name])
	}
	if words != nil {
		words = append([]string{"env"}, words...)
	}
	command := ShellLine(append(words, arm.Command...)...)
	if arm.Dir != "" {
		return "(" + ShellLine("cd", arm.Dir) + " && " + command + ")"
	}
	return command
}
