package main

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/models"
)

// usages has every setting that can be a flag, a CAPBENCH_ variable and, but for those in ofOutput, a key of a campaign file.
var usages = map[string]string{
	"name":           "a `NAME` to record the campaign under",
	"task":           "the `TASK`: generate, decide or forward (default: the preset's, or generate)",
	"calls":          "call a forward `N` times in each repeat (default 64)",
	"atol":           "the absolute `TOLERANCE` of a forward's outputs (default: by their type and size)",
	"rtol":           "the relative `TOLERANCE` of a forward's outputs (default: by their type)",
	"device":         "the `DEVICE`: cpu, cuda, hip or tenstorrent, with an optional :index (default: the best present)",
	"model":          "the `MODEL`: a folder, a Hugging Face id or a preset (default " + models.DefaultPreset + ")",
	"max_tokens":     "decode `N` tokens for each prompt (default 64)",
	"repeat":         "run each prompt `N` times in a leg (default 5)",
	"warmup":         "leave the first `N` repeats of a leg out of its speed (default 1)",
	"triples":        "run `N` legs of each arm, or with auto 6, 12 or 18, as the noise requires (default 6)",
	"self_check":     "measure this machine's noise by running the last arm against itself, or with --self-check=`ARM` another",
	"lock":           "also hold the lock `FILE`, as flock(1) would",
	"trace":          "write a timeline for Perfetto to `FILE`",
	"concurrency":    "keep `N` requests in flight (default 1)",
	"witness":        "count each arm's launches, waits and copies in a further leg (default: for your own engine on an accelerator)",
	"min_speedup":    "fail unless the last arm is at least `X` times as fast as the first, by its interval's lower bound",
	"max_regression": "fail if the interval shows the last arm slower than the first by more than this `SHARE`, such as 2%",
	"against":        "set each arm against an earlier campaign instead, unpaired: its `ID`, or last",
	"strict":         "fail if anything is unchecked or provisional",
	"timeout":        "the longest that one leg may take, as a `DURATION` (default 10m)",
	"reset":          "reset the device before each leg",
	"equivalence":    "call arms equivalent if the interval is within this `SHARE` of 1 (default 2%)",
	"near_tie":       "the widest gap, in `NATS`, that counts as a near-tie (default 0.5)",
	"mean_kl":        "the highest mean KL divergence in a bucket, in `NATS` (default 1e-4)",
	"max_kl":         "the highest KL divergence at any step, in `NATS` (default 1e-2)",
	"disagreements":  "allow `N` steps of a bucket to differ in their top choice (default 0)",
	"battery":        "run the battery after your own prompts; --battery=false spares a slow engine (default true)",
	"processes":      "give each arm `N` fresh processes on a short prompt (default 15)",
	"longest_prompt": "try prompts of up to `N` tokens (default 16384, or 1024 with a built-in arm on a CPU)",
	"prove":          "run the battery too: batches, many lengths and other kinds of request",
	"budget":         "the time for the battery and for shrinking a failure, as a `DURATION` (default 10m)",
	"shrink":         "after a failure, search for a small campaign file that shows it (default true, but not in a run without --prove)",
	"preset":         "run a well-known engine by the `NAME` that capbench init lists",
	"prompts_file":   "read prompts from a `FILE` of text, JSON Lines or ShareGPT",
	"prompts_count":  "take a sample of `N` prompts from the file (default: all, or 100 of over 1,000)",
	"chat":           "put each prompt of text in the model's chat template, as a user's message",
	"reference":      "hold every arm to what compare --save kept in `FILE`",
	"save":           "if the comparison is clean, keep what was said in `FILE`, as a reference",
	"prompt_tokens":  "make up a prompt of `N` tokens",
	"seed":           "the `NUMBER` that settles random choices, such as a sample of prompts (default 1)",
	"sweep":          "run a campaign for each of a key's values, as `KEY=A,B,C`; repeat it to cross several",
	"record":         "the record's `DIR` (default " + recorded.DefaultDir + ")",
	"python":         "the Python `PROGRAM` that has ttnn (default: python3 on PATH)",
	"format":         "print the result in this `FORMAT`: text, md or json",
	"json":           "print JSON",
}

var switches = []string{"chat", "json", "strict", "reset", "witness", "battery", "prove", "shrink"}

// ofOutput are the settings that say how to show a result, which no file has.
var ofOutput = []string{"json", "format", "trace"}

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
