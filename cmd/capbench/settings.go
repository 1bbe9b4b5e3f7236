package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/viper"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
)

// settings layers one command's settings: a flag beats a variable, which beats the file.
type settings struct {
	command *cobra.Command
	keys    []string
	layers  *viper.Viper
	prompts []campaign.Setting
}

func newSettings(command *cobra.Command, keys ...string) *settings {
	s := &settings{command: command, keys: keys, layers: viper.New()}
	s.layers.SetEnvPrefix("capbench")
	s.layers.AutomaticEnv()
	flags := command.Flags()
	flags.SortFlags = false
	for _, key := range keys {
		switch {
		case key == "prompts":
			flags.Var(promptFlag{s, "prompt"}, "prompt", "a prompt as `TEXT`; may be repeated")
			flags.Var(promptFlag{s, "prompt_ids"}, "prompt-ids", "a prompt as token `IDS`, such as 1,2,3; may be repeated")
			continue
		case key == "sweep":
			flags.StringArray(key, nil, usages[key])
		case slices.Contains(switches, key):
			flags.Bool(flagName(key), false, usages[key])
			flag := flags.Lookup(flagName(key))
			flag.Value = switchFlag{flag.Value}
		default:
			flags.String(flagName(key), "", usages[key])
		}
		_ = s.layers.BindPFlag(key, flags.Lookup(flagName(key))) // it fails only for a flag that does not exist
	}
	return s
}

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

func variableName(key string) string { return "CAPBENCH_" + strings.ToUpper(key) }

func (s *settings) text(key string) string { return s.layers.GetString(key) }

// values returns each value of a flag that may be repeated, and else the setting's only one.
func (s *settings) values(key string) []string {
	if all, _ := s.command.Flags().GetStringArray(flagName(key)); len(all) > 0 { // any other kind of flag gives none
		return all
	}
	return []string{s.text(key)}
}

func (s *settings) isOn(key string) bool {
	on, _ := strconv.ParseBool(plainSwitch(s.text(key))) // what is not on is off
	return on
}

// given returns what the variables and flags lay over a campaign file. viper lower-cases every key that it is given,
// variables' names too, so the file itself stays outside it.
func (s *settings) given() (given []campaign.Setting) {
	for _, key := range s.keys {
		if slices.Contains(ofOutput, key) || key == "prompts" || !s.layers.IsSet(key) {
			continue
		}
		origin := variableName(key)
		if s.command.Flags().Changed(flagName(key)) {
			origin = "--" + flagName(key)
		}
		for _, value := range s.values(key) {
			given = append(given, campaign.Setting{Key: key, Value: value, Origin: origin})
		}
	}
	if s.prompts != nil {
		return append(given, s.prompts...)
	}
	for _, key := range []string{"prompt", "prompt_ids"} {
		if value := s.text(key); value != "" {
			given = append(given, campaign.Setting{Key: key, Value: value, Origin: variableName(key)})
		}
	}
	return given
}

// campaigns loads the file that args names, if they name one.
func (s *settings) campaigns(args []string) ([]campaign.Campaign, error) {
	if len(args) == 0 {
		return campaign.Load("", s.given()...)
	}
	if args[0] == "" { // as when a script's variable is not set
		return nil, problem.BadInput("the campaign file's name is empty: give one, or leave it out to run the built-in arms")
	}
	return campaign.Load(args[0], s.given()...)
}

// withVariables adds to a command the flags that say what the CAPBENCH_ variables do, so that it is whole.
func (s *settings) withVariables(command []string) []string {
	end := len(command)
	if dash := s.command.ArgsLenAtDash(); dash >= 0 { // what follows -- is never a flag
		end -= s.command.Flags().NArg() - dash + 1
	}
	return slices.Insert(command, end, s.variablesAsFlags()...)
}

func (s *settings) variablesAsFlags() (flags []string) {
	for _, key := range s.keys {
		names := []string{key}
		if key == "prompts" && s.prompts == nil {
			names = []string{"prompt", "prompt_ids"}
		}
		for _, name := range names {
			if name != "prompts" && s.layers.IsSet(name) && !s.command.Flags().Changed(flagName(name)) {
				flags = append(flags, "--"+flagName(name)+"="+s.text(name))
			}
		}
	}
	return flags
}

// exportPython puts the setting where the Tenstorrent backend looks for it, in this process and in its legs.
func (s *settings) exportPython() error {
	if program := s.text("python"); program != "" {
		return os.Setenv(variableName("python"), program)
	}
	return nil
}
