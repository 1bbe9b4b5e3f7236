package campaign

import (
	"cmp"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms/presets"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/internal/problem"
)

// withPath returns a campaign's keys with value at a path such as server.request.top_k.
func withPath(keys *config.Node, path string, value *config.Node) (*config.Node, error) {
	key, rest, nested := strings.Cut(path, ".")
	switch {
	case !nested:
		return withKey(keys, key, value), nil
	case key == "arms":
		return withArmPath(keys, rest, value)
	case key == "env" && everyArmSets(keys.Get("arms"), rest):
		return nil, value.Errorf("every arm sets %s itself, so sweeping %s would change nothing: remove it from the arms, or sweep arms.NAME.%[2]s", rest, path)
	}
	return withNested(keys, path, value), nil
}

// withNested sets a path under a campaign or an arm. The names of variables, headers and a request's fields keep
// their letter case.
func withNested(parent *config.Node, path string, value *config.Node) *config.Node {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return parent.With(key, value)
	}
	child := cmp.Or(parent.Get(config.Canonical(key)), &config.Node{Origin: value.Origin})
	switch config.Canonical(key) {
	case "env", "headers":
		return parent.With(key, child.WithExact([]string{rest}, value))
	case "request":
		return parent.With(key, child.WithExact(strings.Split(rest, "."), value))
	case "server":
		child = shortServer(child)
	}
	return parent.With(key, withNested(child, rest, value))
}

func everyArmSets(arms *config.Node, variable string) bool {
	return arms != nil && len(arms.Items) > 0 && !slices.ContainsFunc(arms.Items, func(arm *config.Node) bool {
		env := arm.Get("env")
		return env == nil || !slices.Contains(env.Keys, variable)
	})
}

// withArmPath takes a path that starts with an arm's name, which may itself have dots.
func withArmPath(keys *config.Node, path string, value *config.Node) (*config.Node, error) {
	arms, names, chosen := armsOf(keys), []string{}, -1
	for i, arm := range arms {
		names = append(names, cmp.Or(arm.Get("name"), &config.Node{}).Text)
		if strings.HasPrefix(path, names[i]+".") && (chosen < 0 || len(names[i]) > len(names[chosen])) {
			chosen = i
		}
	}
	if chosen < 0 {
		name, _, _ := strings.Cut(path, ".")
		return nil, value.Errorf("the sweep of %.60q names no arm and key: did you mean one such as arms.%s.env.THREADS?", "arms."+path, problem.Nearest(name, names))
	}
	arms[chosen] = withNested(arms[chosen], path[len(names[chosen])+1:], value)
	return keys.With("arms", &config.Node{Kind: config.List, Items: arms, Origin: value.Origin}), nil
}

// armsOf returns a campaign's arms as maps: those that it lists, or else its preset's or the built-in ones.
func armsOf(keys *config.Node) (arms []*config.Node) {
	var names []string
	if listed := keys.Get("arms"); listed != nil && listed.Kind != config.Null {
		for _, arm := range asList(listed).Items {
			arms = append(arms, shortArm(arm))
		}
	} else if named := keys.Get("preset"); named != nil {
		preset, _ := presets.Find(named.Text) // an unknown one is reported when the campaign is checked
		for _, arm := range preset.Arms {
			names = append(names, arm.Name)
		}
	} else {
		for _, loop := range capture.Loops() {
			names = append(names, string(loop))
		}
	}
	for _, name := range names {
		arms = append(arms, shortArm(&config.Node{Kind: config.Scalar, Text: name}))
	}
	return arms
}
