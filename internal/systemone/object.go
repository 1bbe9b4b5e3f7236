package systemone

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object whose members keep their order.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

// readObject refuses a name that is used twice, at any depth, and text that is not Unicode. Its errors have no subject.
func readObject(data []byte) (object, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	if start, err := decoder.ReadToken(); err != nil || start.Kind() != '{' {
		return nil, errors.New("is not a JSON object")
	}
	var members object
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, describe(err)
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, describe(err)
		}
		members.add(name, bytes.Clone(value))
	}
	return members, nil
}

func describe(err error) error {
	syntax, found := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !found:
		return fmt.Errorf("is not valid JSON (%w)", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("has %q twice", syntax.JSONPointer)
	}
	return fmt.Errorf("is not valid JSON at %q (%w)", syntax.JSONPointer, syntax.Err)
}

// add appends a member, unless its value is nil.
func (o *object) add(name string, value json.RawMessage) {
	if value != nil {
		*o = append(*o, member{name, value})
	}
}

// take removes a member and returns its value, or nil if there is none.
func (o *object) take(name string) json.RawMessage {
	i := slices.IndexFunc(*o, func(m member) bool { return m.name == name })
	if i < 0 {
		return nil
	}
	value := (*o)[i].value
	*o = slices.Delete(*o, i, i+1)
	return value
}

func (o object) encode() json.RawMessage {
	members := make([][]byte, len(o))
	for i, m := range o {
		members[i] = slices.Concat(Text(m.name), []byte(":"), m.value)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}
