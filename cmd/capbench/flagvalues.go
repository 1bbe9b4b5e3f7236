package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/sys/home"
)

// promptFlag keeps --prompt and --prompt-ids in the order that they were given.
type promptFlag struct {
	settings *settings
	key      string
}

func (promptFlag) String() string { return "" }

func (promptFlag) Type() string { return "string" }

func (f promptFlag) Set(value string) error {
	f.settings.prompts = append(f.settings.prompts, campaign.Setting{Key: f.key, Value: value, Origin: "--" + flagName(f.key)})
	return nil
}

// A switchFlag takes every word that a variable or a file may have for a switch, since recorded commands have them too.
type switchFlag struct{ pflag.Value }

func (switchFlag) IsBoolFlag() bool { return true }

func (f switchFlag) Set(text string) error { return f.Value.Set(plainSwitch(text)) }

func plainSwitch(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	return cmp.Or(map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[text], text)
}

// expandHomeIn does for the flags that take a path what a shell does not, after an equals sign or inside quotes.
func expandHomeIn(flags *pflag.FlagSet) {
	flags.Visit(func(flag *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(flag); !slices.Contains([]string{"FILE", "DIR", "PATH", "PROGRAM", "MODEL"}, kind) {
			return
		}
		list, isList := flag.Value.(pflag.SliceValue)
		if !isList {
			_ = flag.Value.Set(home.Expand(flag.Value.String())) // it is text
			return
		}
		paths := list.GetSlice()
		for i, path := range paths {
			paths[i] = home.Expand(path)
		}
		_ = list.Replace(paths)
	})
}
