package config

import (
	"encoding/json"
	"slices"
	"strings"
)

// Of returns the node that a Go value's JSON would be read as.
func Of(value any, origin string) (*Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return parseJSON(&builder{name: origin}, text)
}

// Value returns a node for a reader that has no schema, such as a server. A scalar is a number or a truth value if it
// is written as one in JSON's way, without quotes.
func (n *Node) Value() any {
	switch n.Kind {
	case Null:
		return nil
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	case Map:
		fields := make(map[string]any, len(n.Keys))
		for i, key := range n.Keys {
			fields[key] = n.Items[i].Value()
		}
		return fields
	}
	number := strings.Replace(strings.TrimPrefix(n.Text, "+"), "-.", "-0.", 1) // YAML allows +1 and .5
	if strings.Trim(number, "_") == number {
		number = strings.ReplaceAll(number, "_", "")
	}
	if strings.HasPrefix(number, ".") {
		number = "0" + number
	}
	switch {
	case n.Quoted:
	case strings.EqualFold(n.Text, "true") || strings.EqualFold(n.Text, "false"):
		return strings.EqualFold(n.Text, "true")
	case strings.IndexAny(number, "-0123456789") == 0 && json.Valid([]byte(number)):
		return json.Number(strings.TrimSpace(number))
	}
	return n.Text
}

// String returns a scalar's text, and anything else as JSON.
func (n *Node) String() string {
	if n.Kind == Scalar {
		return n.Text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(n.Value()) // it is plain data
	return strings.TrimSpace(text.String())
}

// WithExact is [Node.With] for a path of keys that are names, and so keep their letter case.
func (n *Node) WithExact(path []string, value *Node) *Node {
	changed := &Node{Kind: Map, Origin: n.Origin}
	if n.Kind == Map {
		changed.Keys, changed.Items = slices.Clone(n.Keys), slices.Clone(n.Items)
	}
	at := slices.Index(changed.Keys, path[0])
	if at < 0 {
		at = len(changed.Keys)
		changed.Keys, changed.Items = append(changed.Keys, path[0]), append(changed.Items, &Node{Origin: value.Origin})
	}
	if len(path) > 1 {
		value = changed.Items[at].WithExact(path[1:], value)
	}
	changed.Items[at] = value
	return changed
}
