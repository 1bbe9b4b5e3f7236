package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/capbench/capbench/bench/ladder"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// maxLadderBytes bounds the cells' campaigns together, since each repeats what the file says once.
const maxLadderBytes = 64 << 20

// cells checks every cell's campaign, as far as that needs no host, so that a mistake does not cost a night.
func (f *ladderFile) cells(settings []Setting) (cells []ladder.Cell, err error) {
	var models, hosts []layer
	for _, row := range f.rows {
		models = append(models, layer{label: row.Name, keys: row.campaign})
	}
	for _, column := range f.columns {
		hosts = append(hosts, layer{label: "on " + column.place(), keys: column.host.campaign})
	}
	size := 0
	for v := range expand(f.shared, settings, models, hosts) {
		cell, err := f.cell(f.rows[v.choices[0]], f.columns[v.choices[1]], v.keys)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.label, err)
		}
		cells = append(cells, cell)
		if size += len(cell.Campaign); size > maxLadderBytes {
			return nil, problem.BadInput("the cells' campaigns are over the limit of %d MiB in all: use fewer prompts, or pick cells with --only", maxLadderBytes>>20)
		}
	}
	return cells, nil
}

func (f *ladderFile) cell(row ladderRow, column ladderColumn, keys *config.Node) (cell ladder.Cell, err error) {
	name := f.name + " on " + column.host.Name
	if row.Name != row.Model {
		name = fmt.Sprintf("%s, %s, on %s", f.name, row.Name, column.host.Name)
	}
	merged := keys.With("record", nil)
	for key, text := range map[string]string{"name": name, "model": row.Model, "device": column.device} {
		if text != "" {
			merged = merged.With(key, &config.Node{Kind: config.Scalar, Text: text})
		}
	}
	c, err := decode(merged)
	if err != nil {
		return cell, err
	}
	for _, arm := range c.Arms {
		if arm.Device != "" {
			return cell, problem.BadInput("arm %q has its own device, but a cell never leaves its one: remove that, and give the host its devices", arm.Name)
		}
	}
	if err := c.Validate(records.Run); err != nil {
		return cell, err
	}

	cell = ladder.Cell{Model: row.Name, Host: &column.host.Host, Device: column.device, Unsupported: row.declaration(column), Inputs: inputsOf(merged, "")}
	for _, path := range f.watch {
		cell.Inputs = append(cell.Inputs, ladder.Input{Path: path, Folder: true})
	}
	slices.SortFunc(cell.Inputs, func(a, b ladder.Input) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	if cell.Gate, err = c.Gate(nil, nil, ""); err != nil {
		return cell, err
	}
	text, err := yaml.Marshal(yamlOf(merged.With("min_speedup", nil).With("max_regression", nil)))
	cell.Campaign = string(text)
	return cell, err
}

// inputsOf returns the words of a campaign, or of one of its arms, that may name a model, a program or a script.
func inputsOf(n *config.Node, dir string) (inputs []ladder.Input) {
	if own := n.Get("dir"); own != nil {
		dir = own.Text
	}
	if model := n.Get("model"); model != nil {
		inputs = append(inputs, ladder.Input{Path: model.Text, Folder: true})
	}
	for _, key := range []string{"command", "program", "args"} {
		if words := n.Get(key); words != nil {
			for i, word := range words.Items {
				inputs = append(inputs, ladder.Input{Path: word.Text, Dir: dir, Program: i == 0 && key != "args"})
			}
		}
	}
	if arms := n.Get("arms"); arms != nil {
		for _, arm := range arms.Items {
			inputs = append(inputs, inputsOf(arm, dir)...)
		}
	}
	return inputs
}

// yamlOf quotes every value, so that it is read back as the same text, and sorts every map, so that moving a key in
// the file does not run its cells again.
func yamlOf(n *config.Node) *yaml.Node {
	switch n.Kind {
	case config.Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: n.Text}
	case config.Scalar:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: strings.ToValidUTF8(n.Text, "\uFFFD")}
	case config.List:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range n.Items {
			list.Content = append(list.Content, yamlOf(item))
		}
		return list
	}
	pairs := make([][]*yaml.Node, len(n.Keys))
	for i, key := range n.Keys {
		pairs[i] = []*yaml.Node{yamlOf(&config.Node{Kind: config.Scalar, Text: key}), yamlOf(n.Items[i])}
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
	return &yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(pairs...)}
}
