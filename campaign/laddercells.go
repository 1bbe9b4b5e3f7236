package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/bench"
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
	size, rows := 0, map[string]int{}
	err = expand(f.shared, settings, [][]layer{models, hosts}, func(v variant, c Campaign) error {
		cell, err := f.cell(f.rows[v.choices[0]], f.columns[v.choices[1]], v, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Label, err)
		}
		if _, known := rows[cell.Model]; !known {
			rows[cell.Model] = len(rows)
		}
		cells = append(cells, cell)
		size += len(cell.Campaign)
		switch {
		case size > maxLadderBytes:
			return problem.BadInput("the cells' campaigns are over the limit of %d MiB in all: use fewer prompts, or pick cells with --only", maxLadderBytes>>20)
		case len(cells) > maxLadderCells:
			return problem.BadInput("the sweep makes more cells than the limit of %d: give fewer values, or pick cells with --only", maxLadderCells)
		}
		return nil
	})
	slices.SortStableFunc(cells, func(a, b ladder.Cell) int { return cmp.Compare(rows[a.Model], rows[b.Model]) })
	return cells, err
}

// cell gives each point of a sweep a row of its own.
func (f *ladderFile) cell(row ladderRow, column ladderColumn, v variant, c Campaign) (cell ladder.Cell, err error) {
	name := f.name + " on " + column.host.Name
	if row.Name != row.Model {
		name = fmt.Sprintf("%s, %s, on %s", f.name, row.Name, column.host.Name)
	}
	for _, a := range v.point {
		if remedy, misplaced := misplacedKeys[a.name]; misplaced {
			return cell, a.values[0].Errorf("a ladder cannot sweep %s: %s", a.name, remedy)
		}
	}
	merged := v.keys.With("record", nil)
	for key, text := range map[string]string{"name": name, "model": row.Model, "device": column.asked} {
		if text != "" {
			merged = merged.With(key, &config.Node{Kind: config.Scalar, Text: text})
		}
	}
	c.Model, c.Device = row.Model, column.device
	for _, arm := range c.Arms {
		if arm.Device != "" {
			return cell, problem.BadInput("arm %q has its own device, but a cell never leaves its one: remove that, and give the host its devices", arm.Name)
		}
	}
	if err := c.Validate(records.Run); err != nil {
		return cell, err
	}

	cell = ladder.Cell{Model: strings.TrimSpace(row.Name + " " + v.pointLabel()), Row: row.Name, Host: &column.host.Host, Device: column.device, Unsupported: row.declaration(column)}
	if cell.Engines, err = enginesOf(c.Spec); err != nil {
		return cell, err
	}
	if c.Reference != "" {
		cell.Inputs = append(cell.Inputs, ladder.Input{Path: c.Reference})
	}
	for _, path := range f.watch {
		cell.Inputs = append(cell.Inputs, ladder.Input{Path: path, Folder: true})
	}
	slices.SortFunc(cell.Inputs, func(a, b ladder.Input) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	if cell.Gate, err = c.Gate(nil, nil, ""); err != nil {
		return cell, err
	}
	text, err := yaml.Marshal(yamlOf(merged.With("min_speedup", nil).With("max_regression", nil).With("strict", nil), false))
	cell.Campaign = string(text)
	return cell, err
}

func enginesOf(spec bench.Spec) (engines []ladder.Engine, err error) {
	whole, err := spec.WholeArms()
	for _, arm := range whole {
		request := protocol.Request{Arm: arm.Name, Model: cmp.Or(arm.Model, spec.Model), Device: spec.Device}
		process := arms.Process{Args: arm.Command, Env: arm.Env, Unset: arm.Unset, Dir: arm.Dir}
		engines = append(engines, ladder.Engine{Process: process.For(request), Model: request.Model, Revision: arm.Revision})
	}
	return engines, err
}

// yamlOf quotes every value, so that it is read back as the same text, and sorts every map, so that moving a key in
// the file does not run its cells again.
// Where values are typed, as a request's are, numbers and truth values stay bare.
func yamlOf(n *config.Node, typed bool) *yaml.Node {
	switch n.Kind {
	case config.Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: n.Text}
	case config.Scalar:
		if _, isText := n.Value().(string); typed && !isText {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: strings.ToValidUTF8(n.Text, "\uFFFD")}
	case config.List:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range n.Items {
			list.Content = append(list.Content, yamlOf(item, typed))
		}
		return list
	}
	pairs := make([][]*yaml.Node, len(n.Keys))
	for i, key := range n.Keys {
		pairs[i] = []*yaml.Node{yamlOf(&config.Node{Kind: config.Scalar, Text: key}, false), yamlOf(n.Items[i], typed || key == "sweep" || config.Canonical(key) == "request")}
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
	return &yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(pairs...)}
}
