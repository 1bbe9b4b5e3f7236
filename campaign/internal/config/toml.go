package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// maxTOMLKeys is far below the limit on values, since the library's search for a repeated key takes quadratic time.
const maxTOMLKeys = 10_000

// A tomlReader walks the syntax, because decoding would turn 1.10 into 1.1 and forget the lines.
type tomlReader struct {
	*builder
	parser   unstable.Parser
	lineEnds []int
	line     int
	keys     int
}

func parseTOML(b *builder, data []byte) (*Node, error) {
	r := &tomlReader{builder: b}
	for offset, c := range data {
		if c == '\n' {
			r.lineEnds = append(r.lineEnds, offset)
		}
	}
	root, err := r.read(data)
	if err != nil {
		return nil, err
	}
	err = toml.Unmarshal(data, new(map[string]any))
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	switch {
	case err == nil:
		return root, nil
	case strings.Contains(err.Error(), "escape"):
		return nil, fmt.Errorf("not valid TOML: %w; %s", err, backslashRemedy)
	}
	return nil, fmt.Errorf("not valid TOML: %w; text needs quotes", err)
}

// read reports only what is over a limit. Its result is of no use unless the library finds the file valid.
func (r *tomlReader) read(data []byte) (*Node, error) {
	root := &Node{Kind: Map, Origin: r.name}
	table, depth := root, 0
	for r.parser.Reset(data); r.parser.NextExpression(); {
		var err error
		switch expression := r.parser.Expression(); expression.Kind {
		case unstable.KeyValue:
			err = r.keyValue(table, expression, depth)
		case unstable.Table, unstable.ArrayTable:
			table, depth, err = r.descend(root, expression.Key(), 0)
			if err == nil && expression.Kind == unstable.ArrayTable {
				list := table
				table, err = r.node(Map, r.line, depth+1)
				list.Kind, list.Items = List, append(list.Items, table)
			}
		default:
		}
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// descend returns the node that a dotted key names, and makes what is missing on the way.
func (r *tomlReader) descend(n *Node, path unstable.Iterator, depth int) (_ *Node, _ int, err error) {
	r.keys++
	if r.keys > maxTOMLKeys {
		return nil, 0, fmt.Errorf("it has more keys than the limit of %d for TOML: use fewer, or write it as YAML or JSON", maxTOMLKeys)
	}
	for path.Next() {
		key := path.Node()
		before, _ := slices.BinarySearch(r.lineEnds, int(key.Raw.Offset))
		r.line = before + 1
		depth++
		if n.Kind == List && len(n.Items) > 0 {
			n = n.Items[len(n.Items)-1]
		}
		if at := slices.Index(n.Keys, string(key.Data)); at >= 0 {
			n = n.Items[at]
			continue
		}
		parent := n
		if n, err = r.node(Map, r.line, depth); err != nil {
			return nil, 0, err
		}
		parent.Keys, parent.Items = append(parent.Keys, string(key.Data)), append(parent.Items, n)
	}
	return n, depth, nil
}

func (r *tomlReader) keyValue(table *Node, pair *unstable.Node, depth int) error {
	n, depth, err := r.descend(table, pair.Key(), depth)
	if err != nil {
		return err
	}
	return r.fill(n, pair.Value(), depth)
}

func (r *tomlReader) fill(n *Node, value *unstable.Node, depth int) (err error) {
	children := value.Children()
	switch value.Kind {
	case unstable.InlineTable:
		for err == nil && children.Next() {
			err = r.keyValue(n, children.Node(), depth)
		}
	case unstable.Array:
		n.Kind = List
		for err == nil && children.Next() {
			var item *Node
			if item, err = r.node(Map, r.line, depth+1); err == nil {
				n.Items = append(n.Items, item)
				err = r.fill(item, children.Node(), depth+1)
			}
		}
	default:
		n.Kind, n.Text, n.Quoted = Scalar, string(value.Data), value.Kind == unstable.String
	}
	return err
}
