package config

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/spelling"
)

// A Decoder fills in structs, whose json tags are the keys.
type Decoder struct {
	// Expand rewrites the short forms of a type into the form that its fields call for.
	Expand map[reflect.Type]func(*Node) *Node
	// Also lists keys of the top level that the caller has dealt with. They are only offered as suggestions.
	Also []string
	// Alternatives ends the complaint about a key's value with the other forms that Expand allows, such as ", or auto".
	Alternatives map[string]string
	// Join has the keys whose text may be given as a list, and what then stands between its items.
	Join map[string]string

	root reflect.Type
}

// Decode fills in the struct that target points to. A key that is absent or empty leaves its field as it is.
func (d Decoder) Decode(n *Node, target any) error {
	d.root = reflect.TypeOf(target).Elem()
	return d.decode(n, reflect.ValueOf(target).Elem(), "")
}

// Errorf reports bad input at the node.
func (n *Node) Errorf(format string, args ...any) error {
	return problem.BadInput("%s: %s", n.Origin, fmt.Sprintf(format, args...))
}

func (d Decoder) decode(n *Node, target reflect.Value, path string) error {
	if expand := d.Expand[target.Type()]; expand != nil {
		n = expand(n)
	}
	want := Scalar
	switch target.Kind() {
	case reflect.Interface:
		if value := n.Value(); value != nil {
			target.Set(reflect.ValueOf(value))
		}
		return nil
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return d.decode(n, target.Elem(), path)
	case reflect.Struct, reflect.Map:
		want = Map
	case reflect.Slice:
		want = List
		switch item := target.Type().Elem(); {
		case item.Kind() != reflect.Struct || d.Expand[item] != nil && n.Kind != Map:
			n = ListOf(n)
		case n.Kind == Map && len(n.Keys) > 0 && fieldsOf(item)[Canonical(n.Keys[0])] != nil: // one item, without its brackets
			n = &Node{Kind: List, Items: []*Node{n}, Origin: n.Origin}
		}
	default:
	}
	switch {
	case n.Kind == Null && target.Kind() == reflect.String && n.Text != "":
		target.SetString(n.Text) // YAML reads a bare null or ~ as nothing, but in a list of words it is a word
		return nil
	case n.Kind != want:
		return n.mismatch(path, want)
	case target.Kind() == reflect.Struct:
		return d.decodeStruct(n, target, path)
	case want == Map:
		return d.decodeMap(n, target, path)
	case want == List:
		target.Set(reflect.MakeSlice(target.Type(), len(n.Items), len(n.Items)))
		for i, item := range n.Items {
			if err := d.decode(item, target.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	}
	if expected := setScalar(target, n.Text); expected != "" {
		return n.Errorf("%s is %.60q: give %s%s", path, n.Text, expected, d.Alternatives[path])
	}
	return nil
}

// ListOf lets one word stand for a list of one. Several could be one item or many, so they stay as they are.
func ListOf(n *Node) *Node {
	if n.Kind == Scalar && n.Text != "" && !strings.ContainsAny(n.Text, ", \t\n") {
		return &Node{Kind: List, Items: []*Node{n}, Origin: n.Origin}
	}
	return n
}

func (d Decoder) joined(key string, n *Node) *Node {
	separator, joins := d.Join[key]
	if !joins || n.Kind != List {
		return n
	}
	var texts []string
	for _, item := range n.Items {
		if item.Kind != Scalar {
			return n
		}
		texts = append(texts, item.Text)
	}
	return &Node{Kind: Scalar, Text: strings.Join(texts, separator), Origin: n.Origin}
}

func (n *Node) mismatch(path string, want Kind) error {
	hint := ""
	switch {
	case want == List:
		hint = ", such as [first, second]"
	case want == Scalar && n.Kind == Null:
		hint = `, or "" for an empty one`
	case want == Scalar:
		hint = ", in quotes if it has braces, brackets or a colon"
	}
	return n.Errorf("%s is %s: give %s%s", path, n.Kind, want, hint)
}

func (d Decoder) decodeStruct(n *Node, target reflect.Value, path string) error {
	fields := fieldsOf(target.Type())
	seen := map[string]bool{}
	for i, given := range n.Keys {
		key, item := Canonical(given), n.Items[i]
		index, known := fields[key]
		switch {
		case !known:
			return item.Errorf("unknown key %.60q: %s", join(path, given), d.advice(key, path, fields))
		case seen[key]:
			return item.Errorf("%s is given twice: keep one", join(path, key))
		case item.Kind != Null:
			if err := d.decode(d.joined(key, item), target.FieldByIndex(index), join(path, key)); err != nil {
				return err
			}
		}
		seen[key] = true
	}
	return nil
}

// decodeMap keeps the keys exactly as they are written: they are names of variables.
func (d Decoder) decodeMap(n *Node, target reflect.Value, path string) error {
	target.Set(reflect.MakeMap(target.Type()))
	for i, key := range n.Keys {
		if target.MapIndex(reflect.ValueOf(key)).IsValid() {
			return n.Items[i].Errorf("%s is given twice: keep one", join(path, key))
		}
		value := reflect.New(target.Type().Elem()).Elem()
		if err := d.decode(n.Items[i], value, join(path, key)); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(key), value)
	}
	return nil
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// setScalar returns what was expected, or "" if text was that.
func setScalar(target reflect.Value, text string) (expected string) {
	if target.Kind() == reflect.String {
		target.SetString(text)
		return ""
	}
	text = strings.ToLower(strings.TrimSpace(text))
	switch target.Interface().(type) {
	case bool:
		truth, known := map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}[text]
		target.SetBool(truth)
		if !known {
			return "true or false"
		}
	case time.Duration:
		if seconds, isBare := spelling.Number(text); isBare {
			text = fmt.Sprintf("%fs", seconds)
		}
		duration, ok := spelling.Duration(text)
		if !ok {
			return "a duration, such as 90s or 10m"
		}
		target.SetInt(int64(duration))
	case float64:
		digits, percent := strings.CutSuffix(text, "%")
		number, ok := spelling.Number(strings.TrimRight(digits, "x×"))
		if !ok {
			return "a number, such as 0.02 or 2%"
		}
		if percent {
			number /= 100
		}
		target.SetFloat(number)
	default:
		number, ok := spelling.Whole(text, target.Type().Bits())
		if !ok {
			return fmt.Sprintf("a whole number under 2^%d", target.Type().Bits()-1)
		}
		target.SetInt(number)
	}
	return ""
}
