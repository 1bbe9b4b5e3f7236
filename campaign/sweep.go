package campaign

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/records"
)

// An axis is one key of a sweep, with the values that it takes.
type axis struct {
	name   string // a key, or a path of them such as env.THREADS or arms.captured.env.THREADS
	values []*config.Node
}

// unsweepable are the keys that hold for a whole sweep.
var unsweepable = []string{"cases", "sweep", "record", "save"}

// axesOf returns the axes of the sweep among keys, in the order given.
func axesOf(keys *config.Node) ([]axis, error) {
	sweep := keys.Get("sweep")
	if sweep == nil || sweep.Kind == config.Null {
		return nil, nil
	}
	if sweep.Kind != config.Map {
		return nil, sweep.Errorf("sweep is %s: give each key with its values, such as {concurrency: [1, 8, 32]}", sweep.Kind)
	}
	axes, err := flattened("", sweep)
	if err != nil {
		return nil, err
	}
	points := 1
	for i, a := range axes {
		if slices.ContainsFunc(axes[:i], func(other axis) bool { return other.name == a.name }) {
			return nil, a.values[0].Errorf("%s is swept twice: list all its values in one place", a.name)
		}
		points *= len(a.values)
		if points > maxCases {
			return nil, a.values[0].Errorf("the sweep has more points than the limit of %d: give fewer values, or split it up", maxCases)
		}
	}
	return axes, nil
}

// flattened reads {env: {THREADS: [1, 2]}} as {env.THREADS: [1, 2]}, which is also what TOML makes of the latter.
func flattened(prefix string, sweep *config.Node) (axes []axis, err error) {
	for i, key := range sweep.Keys {
		path, values := prefix+strings.TrimSpace(key), sweep.Items[i]
		if values.Kind == config.Map {
			nested, err := flattened(path+".", values)
			if err != nil {
				return nil, err
			}
			axes = append(axes, nested...)
			continue
		}
		if variableName.MatchString(path) && !isKey(path) {
			return nil, values.Errorf("%.60q is no key of a campaign: to sweep a variable, write env.%[1]s", path)
		}
		a := axis{name: axisName(path), values: asList(values).Items}
		if err := a.check(values); err != nil {
			return nil, err
		}
		axes = append(axes, a)
	}
	return axes, nil
}

var variableName = regexp.MustCompile(`^[A-Z][A-Z\d_]*$`)

// axisName spells the campaign's own key as the file does. What follows may be a variable's name, and is left alone.
func axisName(path string) string {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return config.Canonical(key)
	}
	return config.Canonical(key) + "." + rest
}

func (a axis) check(given *config.Node) error {
	switch key, _, _ := strings.Cut(a.name, "."); {
	case slices.Contains(unsweepable, key):
		return given.Errorf("%s holds for the whole sweep, so it cannot be swept: set it outside", key)
	case len(a.values) == 0 || len(a.values) > maxCases:
		return given.Errorf("the sweep of %.60q needs from 1 to %d values, as in concurrency: [1, 8, 32] or --sweep concurrency=1,8,32", a.name, maxCases)
	}
	seen := map[string]bool{}
	for _, value := range a.values {
		switch text := value.String(); {
		case value.Kind == config.Null:
			return value.Errorf(`the sweep of %.60q has an empty value: remove it, or write ""`, a.name)
		case seen[text]:
			return value.Errorf("the sweep of %.60q has %.60s twice: keep one, and raise triples for more legs", a.name, text)
		default:
			seen[text] = true
		}
	}
	return nil
}

// sweepSetting reads KEY=A,B,C.
func sweepSetting(setting *config.Node) (name string, values *config.Node) {
	name, list, _ := strings.Cut(setting.Text, "=")
	values = &config.Node{Kind: config.List, Origin: setting.Origin}
	list = strings.TrimSpace(list)
	if strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1]
	}
	for value := range strings.SplitSeq(list, ",") {
		value = strings.TrimSpace(value)
		if value != "" {
			values.Items = append(values.Items, &config.Node{Kind: config.Scalar, Text: value, Origin: setting.Origin})
		}
	}
	return name, values
}

// withSweep returns keys with these axes as their sweep.
func withSweep(keys *config.Node, axes []axis) *config.Node {
	if len(axes) == 0 {
		return keys.With("sweep", nil)
	}
	sweep := &config.Node{Kind: config.Map, Origin: axes[0].values[0].Origin}
	for _, a := range axes {
		sweep.Keys = append(sweep.Keys, a.name)
		sweep.Items = append(sweep.Items, &config.Node{Kind: config.List, Items: a.values, Origin: a.values[0].Origin})
	}
	return keys.With("sweep", sweep)
}

// sweepUnder returns the axes of base and then those of over, less those of base that over sets or sweeps itself.
// Both have been checked.
func sweepUnder(base, over *config.Node) []axis {
	lower, _ := axesOf(base)
	upper, _ := axesOf(over)
	lower = slices.DeleteFunc(lower, func(a axis) bool {
		return over.Get(a.name) != nil || slices.ContainsFunc(upper, func(other axis) bool { return other.name == a.name })
	})
	return append(lower, upper...)
}

// points returns v at each point of its sweep, with the last axis changing fastest. Each keeps a sweep of that one
// point, so that it is whole as a file of its own.
func (v variant) points() ([]variant, error) {
	axes, err := axesOf(v.keys)
	if err != nil {
		return nil, err
	}
	points := []variant{v}
	for _, a := range axes {
		var next []variant
		for _, point := range points {
			for _, value := range a.values {
				moved, err := point.at(a.name, value)
				if err != nil {
					return nil, err
				}
				next = append(next, moved)
			}
		}
		points = next
	}
	return points, nil
}

func (v variant) at(name string, value *config.Node) (_ variant, err error) {
	if v.keys, err = withPath(v.keys, name, value); err != nil {
		return v, err
	}
	v.point = append(slices.Clone(v.point), axis{name, []*config.Node{value}})
	v.keys = withSweep(v.keys, v.point)
	return v, nil
}

// pointLabel is such as "concurrency=8 env.THREADS=2", and empty outside a sweep.
func (v variant) pointLabel() string {
	words := make([]string, len(v.point))
	for i, a := range v.point {
		words[i] = records.Params{a.name: hiddenParam(a)}.String()
	}
	return strings.Join(words, " ")
}

// params returns the point as the record has it, or nil outside a sweep.
func (v variant) params() (params records.Params) {
	for _, a := range v.point {
		if params == nil {
			params = records.Params{}
		}
		params[a.name] = hiddenParam(a)
	}
	return params
}

// hiddenParam returns the one value of an axis, without any secret. It is a number only if that loses nothing of how
// it was written.
func hiddenParam(a axis) any {
	name, text := a.name[strings.LastIndexByte(a.name, '.')+1:], a.values[0].String()
	var found secrets.Set
	found.AddVariable(name, text)
	text = found.HideVariables(map[string]string{name: text})[name]
	if number, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) && strconv.FormatFloat(number, 'f', -1, 64) == text {
		return number
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}
