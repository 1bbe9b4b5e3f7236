// Package config reads YAML, TOML and JSON files strictly into structs, with errors that name the file, the line
// and the key. Every scalar stays text until its field is known, so "on", "0" and "1.10" reach a variable unchanged.
package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
)

const (
	maxFileBytes = 16 << 20
	maxNodes     = 1 << 21 // counted after YAML's aliases are expanded
)

// A Kind is the shape of a [Node].
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a map of keys"}[k]
}

// A Node is a value of a file, or one that stands in for it.
type Node struct {
	Kind   Kind
	Text   string   // of a scalar
	Quoted bool     // the file says that the scalar is text, whatever it looks like
	Items  []*Node  // of a list or a map
	Keys   []string // of a map, one for each item
	Origin string   // where it came from, such as "campaign.yaml:3" or "--repeat"
}

// Read parses a file by its extension. An empty file is an empty map.
func Read(path string) (*Node, error) {
	parse := parseYAML
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".toml":
		parse = parseTOML
	case ".json":
		parse = parseJSON
	}
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return &Node{Kind: Map, Origin: path}, nil
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if line := lineWith(data, func(line []byte) bool { return !utf8.Valid(line) }); line > 0 {
		return nil, problem.BadInput("%s: line %d is not UTF-8 text: save the file as UTF-8", path, line)
	}
	root, err := parse(&builder{name: path}, data)
	if pasted := pasteFault(data, err != nil); pasted != nil {
		err = pasted
	}
	switch {
	case err != nil:
		return nil, problem.BadInput("%s: %w", path, err)
	case root.Kind != Map && root.Kind != Null:
		return nil, problem.BadInput("%s holds %s: write it as keys with values, such as \"max_tokens: 64\"", path, root.Kind)
	}
	root.Kind = Map
	return root, nil
}

// Canonical lets a key be written in any letter case, and with hyphens for underscores.
func Canonical(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

// Get returns a map's value for key, or nil.
func (n *Node) Get(key string) *Node {
	for i, candidate := range n.Keys {
		if Canonical(candidate) == key {
			return n.Items[i]
		}
	}
	return nil
}

// With returns a copy of a map in which key has the given value, or is absent if that is nil.
func (n *Node) With(key string, value *Node) *Node {
	changed, replaced := &Node{Kind: Map, Origin: n.Origin}, false
	for i, candidate := range n.Keys {
		if !replaced && Canonical(candidate) == Canonical(key) {
			replaced = true // a second spelling stays, for Decode to report
		} else {
			changed.Keys, changed.Items = append(changed.Keys, candidate), append(changed.Items, n.Items[i])
		}
	}
	if value != nil {
		changed.Keys, changed.Items = append(changed.Keys, key), append(changed.Items, value)
	}
	return changed
}

// A builder makes nodes within the limits on their number and depth.
type builder struct {
	name  string
	count int
}

func (b *builder) node(kind Kind, line, depth int) (*Node, error) {
	b.count++
	if b.count > maxNodes {
		return nil, fmt.Errorf("it has more values than the limit of %d: split it up", maxNodes)
	}
	if depth > textfile.MaxDepth {
		return nil, fmt.Errorf("values nest deeper than the limit of %d levels: check its brackets and aliases", textfile.MaxDepth)
	}
	n := &Node{Kind: kind, Origin: b.name}
	if line > 0 {
		n.Origin = fmt.Sprintf("%s:%d", b.name, line)
	}
	return n, nil
}
