package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A flagGroup is the flags that stand under one heading of a long --help.
type flagGroup struct {
	heading string
	flags   []string
}

var flagGroups = []flagGroup{
	{"What to run", []string{"preset", "model", "device", "task", "sweep", "only", "host", "again", "resume", "dry-run", "status"}},
	{"Prompts", []string{"prompt", "prompt-ids", "prompts-file", "prompts-count", "prompt-tokens", "chat", "seed"}},
	{"How much", []string{"max-tokens", "calls", "concurrency", "repeat", "warmup", "triples", "timeout"}},
	{"What to check", []string{"prove", "battery", "budget", "shrink", "processes", "longest-prompt", "reference", "save", "witness", "self-check"}},
	{"Tolerances", []string{"equivalence", "near-tie", "mean-kl", "max-kl", "disagreements", "atol", "rtol"}},
	{"For a CI job", []string{"min-speedup", "max-regression", "against", "strict"}},
	{"Output", []string{"format", "json", "out", "record", "name", "trace", "dump"}},
}

func init() {
	cobra.EnableCommandSorting = false // the everyday ones come first
	cobra.AddTemplateFunc("flagUsages", flagUsages)
}

// groupFlags has the help of root and its commands use [flagUsages].
func groupFlags(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "flagUsages .LocalFlags", 1))
}

// flagUsages puts the flags of a command that runs campaigns under headings. Any other has few enough for one list.
func flagUsages(flags *pflag.FlagSet) string {
	if flags.Lookup("prompts-file") == nil {
		return flags.FlagUsages()
	}
	var rest []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.ContainsFunc(flagGroups, func(g flagGroup) bool { return slices.Contains(g.flags, flag.Name) }) {
			rest = append(rest, flag.Name)
		}
	})
	var text strings.Builder
	for _, group := range append(slices.Clip(flagGroups), flagGroup{"Other", rest}) {
		picked := &pflag.FlagSet{}
		for _, name := range group.flags {
			if flag := flags.Lookup(name); flag != nil {
				picked.AddFlag(flag)
			}
		}
		if picked.HasAvailableFlags() {
			text.WriteString("  " + group.heading + "\n" + picked.FlagUsages())
		}
	}
	return text.String()
}
