package bench

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/records"
)

// writeReproducer writes a spec as a campaign file. Like the record, it holds no secret.
func (r *run) writeReproducer(path string, spec Spec, sentence string) error {
	hide := func(l *Launch) {
		l.Command, l.Args, l.Env = r.secrets.HideArgs(l.Command), r.secrets.HideArgs(l.Args), r.secrets.HideVariables(l.Env)
	}
	hide(&spec.Launch)
	spec.Arms = slices.Clone(spec.Arms)
	for i := range spec.Arms {
		hide(&spec.Arms[i].Launch)
	}
	keys, err := r.nodeOf(reflect.ValueOf(spec))
	if err != nil {
		return err
	}
	keys.HeadComment = strings.Join(strings.Fields(sentence), " ") + "\nRun it with capbench compare, from the folder in which the campaign ran."
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(keys); err != nil {
		return err
	}
	if strings.Contains(text.String(), secrets.Hidden) {
		fmt.Fprintf(&text, "# Put back each secret that reads %s.\n", secrets.Hidden)
	}
	return os.WriteFile(path, []byte(text.String()), 0o666)
}

// nodeOf names a struct's keys by their json tags, as a campaign file does, and leaves out those that are not set.
func (r *run) nodeOf(value reflect.Value) (*yaml.Node, error) {
	node := &yaml.Node{}
	value = reflect.Indirect(value)
	switch {
	case value.Kind() == reflect.Struct:
		node.Kind = yaml.MappingNode
		if value.Type() == reflect.TypeFor[records.Prompt]() {
			node.Style = yaml.FlowStyle
		}
		return node, r.addFields(node, value)
	case value.Kind() == reflect.Slice:
		node.Kind = yaml.SequenceNode
		if value.Type().Elem().Kind() != reflect.Struct {
			node.Style = yaml.FlowStyle
		}
		for i := range value.Len() {
			item, err := r.nodeOf(value.Index(i))
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, item)
		}
		return node, nil
	case value.Type() == reflect.TypeFor[time.Duration]():
		return node, node.Encode(time.Duration(value.Int()).String())
	}
	err := node.Encode(value.Interface())
	r.hideIn(node)
	return node, err
}

func (r *run) addFields(node *yaml.Node, value reflect.Value) error {
	for field, own := range value.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isEmpty := own.IsZero() || (own.Kind() == reflect.Map || own.Kind() == reflect.Slice) && own.Len() == 0
		if !field.IsExported() || key == "-" || isEmpty {
			continue
		}
		inner, err := r.nodeOf(own)
		if err != nil {
			return err
		}
		if field.Anonymous {
			node.Content = append(node.Content, inner.Content...)
		} else {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, inner)
		}
	}
	return nil
}

func (r *run) hideIn(node *yaml.Node) {
	node.Value = r.secrets.Hide(node.Value)
	for _, inner := range node.Content {
		r.hideIn(inner)
	}
}
