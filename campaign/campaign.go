// Package campaign reads campaign files and ladder files, and runs what they describe.
//
// A file is a stack of layers, each a map of the same keys. From the bottom: the file's top level, then one of its
// cases or a ladder's model and host, then the [Setting] of each flag or variable. Laying them over each other gives
// one [Campaign], or one for each point of a sweep. Reading is strict, and every error names the file and line, or the
// flag, that is at fault.
//
// Errors for bad input match [io/fs.ErrInvalid], and refusals match [errors.ErrUnsupported].
package campaign

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/home"
	"github.com/capbench/capbench/records"
)

const (
	maxCases = 256
	// maxPromptIDs bounds the ids of all campaigns together, since each has a copy of its own.
	maxPromptIDs = 1 << 24
)

// A Campaign is one case of a campaign file, with the settings laid over it. The tags are the file's keys.
type Campaign struct {
	bench.Spec
	Thresholds
	Record string `json:"record"` // the record's folder; benchmark-record if empty
	Python string `json:"python"` // the program that has ttnn
	// PromptsFrom is recorded as where the prompts came from. The key prompts_file sets it.
	PromptsFrom *records.PromptSource `json:"prompts_from"`

	// Label tells it from the file's other campaigns, as in "cases[2] concurrency=8". It is empty without cases or a sweep.
	Label string `json:"-"`
	// Params are its point in a sweep.
	Params records.Params `json:"-"`
}

// Load returns the campaigns of a YAML, TOML or JSON file: one for each case and each point of its sweep. An
// empty path stands for no file, which leaves the settings and the defaults.
func Load(path string, settings ...Setting) ([]Campaign, error) {
	file, err := readCampaignFile(path)
	if err != nil {
		return nil, err
	}
	// The file must be sound by itself, even where a setting or a case replaces one of its values.
	shared := file.With("cases", nil)
	if err := checkKeys(shared, "cases"); err != nil {
		return nil, err
	}
	cases, err := casesOf(file)
	if err != nil {
		return nil, err
	}
	var all []Campaign
	ids := 0
	err = expand(shared, settings, [][]layer{cases}, func(_ variant, c Campaign) error {
		if len(all) == maxCases {
			return problem.BadInput("the cases and the sweep make more campaigns than the limit of %d: give fewer values, or split them up", maxCases)
		}
		for _, prompt := range c.Prompts {
			ids += len(prompt.IDs)
		}
		if ids > maxPromptIDs {
			return problem.BadInput("the campaigns' prompts have more ids together than the limit of %d: give fewer, or split up the cases", maxPromptIDs)
		}
		if c.Save != "" && slices.ContainsFunc(all, func(earlier Campaign) bool { return earlier.Save == c.Save }) {
			return problem.BadInput("several campaigns would save a reference in %s, each over the last: give each case its own save, and sweep nothing", c.Save)
		}
		c.Record, c.Python = home.Expand(c.Record), home.Expand(c.Python)
		all = append(all, c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func readCampaignFile(path string) (*config.Node, error) {
	if path == "" {
		return &config.Node{Kind: config.Map}, nil
	}
	file, err := config.Read(path)
	if err == nil && len(file.Keys) == 0 {
		return nil, problem.BadInput("%s has no keys: fill it in, or leave it out to run the built-in arms", path)
	}
	return file, err
}

// casesOf returns a layer for each case. A file without cases has a single one, which changes nothing.
func casesOf(file *config.Node) ([]layer, error) {
	cases := file.Get("cases")
	if cases == nil || cases.Kind == config.Null {
		return []layer{{keys: &config.Node{Kind: config.Map}}}, nil
	}
	if cases.Kind != config.List || len(cases.Items) == 0 || len(cases.Items) > maxCases {
		return nil, cases.Errorf("cases must be a list of from 1 to %d maps, such as [{model: seeded:tiny}]", maxCases)
	}
	var layers []layer
	for i, keys := range cases.Items {
		if keys.Kind != config.Map || keys.Get("cases") != nil {
			return nil, keys.Errorf("cases[%d] must be a map of the keys to change, such as {model: seeded:tiny}, with no cases of its own", i)
		}
		if err := checkKeys(keys); err != nil {
			return nil, err
		}
		layers = append(layers, layer{label: fmt.Sprintf("cases[%d]", i), keys: keys})
	}
	return layers, nil
}
