package campaign

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/campaign/internal/promptfile"
	"github.com/capbench/capbench/internal/sys/home"
	"github.com/capbench/capbench/records"
)

// promptKeys are the other ways for a file to give prompts. Loading turns them into plain prompts, so that a ladder's
// host needs no copy of a data set.
type promptKeys struct {
	PromptsFile  string `json:"prompts_file"`
	PromptsCount *int   `json:"prompts_count"`
	PromptTokens *int   `json:"prompt_tokens"`
}

// promptSources add up within a layer. A layer that has any of them replaces all those under it.
var promptSources = []string{"prompts", "prompts_file", "prompt_tokens"}

// withKey returns keys with one more laid over them.
func withKey(keys *config.Node, key string, value *config.Node) *config.Node {
	return withoutPrompts(keys, key).With(key, value)
}

// withoutPrompts returns keys with no prompts, if any of the keys to be laid over them gives some.
func withoutPrompts(keys *config.Node, over ...string) *config.Node {
	if slices.ContainsFunc(over, func(key string) bool { return slices.Contains(promptSources, config.Canonical(key)) }) {
		for _, source := range promptSources {
			keys = keys.With(source, nil)
		}
	}
	return keys
}

// promptFiles reads a file once, however many campaigns draw the same sample from it.
type promptFiles map[promptfile.Query]promptfile.Sample

// spelledOut returns keys with prompts in place of the other ways to give them.
func (files promptFiles) spelledOut(keys *config.Node, asked fileKeys) (*config.Node, error) {
	var more []records.Prompt
	if asked.PromptsFile != "" {
		sample, err := files.sample(keys, asked)
		if err != nil {
			return nil, err
		}
		source, err := config.Of(sample.Source, asked.PromptsFile)
		if err != nil {
			return nil, err
		}
		keys, more = keys.With("prompts_from", source), slices.Clone(sample.Prompts)
	} else if asked.PromptsCount != nil && keys.Get("prompt_tokens") == nil && keys.Get("prompts") == nil {
		return nil, keys.Get("prompts_count").Errorf("prompts_count samples a file of prompts: name one with --prompts-file")
	}
	if asked.PromptTokens != nil {
		if *asked.PromptTokens < 1 {
			return nil, keys.Get("prompt_tokens").Errorf("prompt_tokens is %d: give a length of at least 1", *asked.PromptTokens)
		}
		more = append(more, records.Prompt{Length: *asked.PromptTokens})
	}
	for _, key := range []string{"prompts_file", "prompts_count", "prompt_tokens"} {
		keys = keys.With(key, nil)
	}
	if more == nil {
		return keys, nil
	}
	prompts, err := config.Of(more, asked.PromptsFile)
	if err != nil {
		return nil, err
	}
	if own := keys.Get("prompts"); own != nil {
		prompts.Items = slices.Concat(asList(own).Items, prompts.Items)
	}
	return keys.With("prompts", prompts), nil
}

func (files promptFiles) sample(keys *config.Node, asked fileKeys) (promptfile.Sample, error) {
	query := promptfile.Query{Path: home.Expand(asked.PromptsFile), Seed: int64(*cmp.Or(asked.Seed, new(1)))}
	if asked.PromptsCount != nil {
		query.Count = *asked.PromptsCount
		if query.Count < 1 || query.Count > promptfile.MaxCount {
			return promptfile.Sample{}, keys.Get("prompts_count").Errorf("prompts_count is %d: set it from 1 to %d", query.Count, promptfile.MaxCount)
		}
	}
	sample, known := files[query]
	if known {
		return sample, nil
	}
	sample, err := promptfile.Read(query)
	if err == nil {
		files[query] = sample
	}
	return sample, err
}

// unbracketed is a list of numbers without its brackets, which YAML reads as text.
var unbracketed = regexp.MustCompile(`^(\d+), *(\d+)(, *\d+)*$`)

// checkPrompts refuses prompts that would reach the engine as something other than what was meant.
func checkPrompts(prompts *config.Node) error {
	if prompts == nil {
		return nil
	}
	isText := func(n *config.Node) bool {
		return n.Kind != config.Scalar || n.Quoted || n.Text == "" || strings.Trim(n.Text, "0123456789") != ""
	}
	if items := prompts.Items; prompts.Kind == config.List && len(items) > 1 && !slices.ContainsFunc(items, isText) {
		return prompts.Errorf("prompts is a list of bare numbers: write one prompt's ids as [[%.20s, %.20s, …]], or put each in quotes if it is text", items[0].Text, items[1].Text)
	}
	if ids := unbracketed.FindStringSubmatch(prompts.Text); ids != nil {
		return prompts.Errorf("prompts is bare numbers: write one prompt's ids as [[%.20s, %.20s, …]], or put it in a list if it is text", ids[1], ids[2])
	}
	for _, item := range prompts.Items {
		if !utf8.ValidString(item.Text) {
			return item.Errorf("the prompt is not UTF-8 text: convert it, or give its ids")
		}
	}
	return nil
}
