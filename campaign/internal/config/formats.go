package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/capbench/capbench/internal/sys/textfile"
)

func parseYAML(b *builder, data []byte) (*Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	root := &Node{Origin: b.name}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, yamlFault(err)
		}
		next, err := b.fromYAML(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case root.Kind == Null:
			root = next
		case next.Kind != Null:
			return nil, fmt.Errorf("line %d starts a second document: give each its own file, or use cases", document.Line)
		}
	}
}

func yamlFault(err error) error {
	cause, remedy := strings.TrimPrefix(err.Error(), "yaml: "), "check the indentation (spaces, not tabs) and the quotes"
	if strings.Contains(cause, "escape") {
		remedy = backslashRemedy
	}
	return fmt.Errorf("not valid YAML: %s; %s", cause, remedy)
}

const backslashRemedy = `put text that has backslashes, such as a pattern, in single quotes: '(\d+) tok/s'`

var yamlKinds = map[yaml.Kind]Kind{yaml.ScalarNode: Scalar, yaml.SequenceNode: List, yaml.MappingNode: Map}

func (b *builder) fromYAML(source *yaml.Node, depth int) (*Node, error) {
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	kind := yamlKinds[source.Kind]
	if source.Tag == "!!null" {
		kind = Null
	}
	n, err := b.node(kind, source.Line, depth)
	if err != nil {
		return nil, err
	}
	n.Text, n.Quoted = source.Value, source.Tag == "!!str"
	var merged []*Node
	for i, child := range source.Content {
		if kind == Map && i%2 == 0 {
			continue
		}
		item, err := b.fromYAML(child, depth+1)
		switch {
		case err != nil:
			return nil, err
		case kind != Map:
			n.Items = append(n.Items, item)
		case source.Content[i-1].Tag != "!!merge":
			n.Keys, n.Items = append(n.Keys, source.Content[i-1].Value), append(n.Items, item)
		case item.Kind == List:
			merged = append(merged, item.Items...)
		default:
			merged = append(merged, item)
		}
	}
	n.merge(merged)
	return n, nil
}

// merge does what YAML's "<<" does: it adds the keys of others that n lacks.
func (n *Node) merge(others []*Node) {
	if len(others) == 0 {
		return
	}
	present := map[string]bool{}
	for _, key := range n.Keys {
		present[key] = true
	}
	for _, other := range others {
		for i, key := range other.Keys {
			if !present[key] {
				n.Keys, n.Items, present[key] = append(n.Keys, key), append(n.Items, other.Items[i]), true
			}
		}
	}
}

// parseJSON walks tokens, because decoding into a map would hide a key that is given twice.
func parseJSON(b *builder, data []byte) (*Node, error) {
	if err := textfile.DecodeJSON(data, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("%w; check its commas and quotes", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	line, counted := 1, int64(0)
	var value func(depth int) (*Node, error)
	value = func(depth int) (*Node, error) {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		line, counted = line+bytes.Count(data[counted:decoder.InputOffset()], []byte("\n")), decoder.InputOffset()
		kind, nests := map[json.Token]Kind{json.Delim('['): List, json.Delim('{'): Map}[token]
		if !nests && token != nil {
			kind = Scalar
		}
		n, err := b.node(kind, line, depth)
		if err != nil || !nests {
			if kind == Scalar && n != nil {
				n.Text = fmt.Sprint(token)
				_, n.Quoted = token.(string)
			}
			return n, err
		}
		for decoder.More() {
			if kind == Map {
				key, _ := decoder.Token() // the text is known to be valid
				n.Keys = append(n.Keys, fmt.Sprint(key))
			}
			item, err := value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, item)
		}
		_, err = decoder.Token()
		return n, err
	}
	return value(0)
}
