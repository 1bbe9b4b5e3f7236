package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/capbench/capbench/internal/problem"
)

// fieldsOf returns the index of each of a struct's fields, under its key.
func fieldsOf(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field.Index
		}
	}
	return fields
}

// placesOf says where in a file of the root type a key would be known, as far as two levels down.
func placesOf(key string, root reflect.Type) (places []string) {
	fields := fieldsOf(root)
	if fields[key] != nil {
		return []string{"at the top of the file"}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		inner, place := root.FieldByIndex(fields[name]).Type, "under "+name
		if inner.Kind() == reflect.Slice {
			inner, place = inner.Elem(), "in an item of "+name
		}
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && fieldsOf(inner)[key] != nil {
			places = append(places, place)
		}
	}
	return places
}

// advice says where an unknown key belongs, or what it may be a slip for.
func (d Decoder) advice(key, path string, fields map[string][]int) string {
	choices := slices.Sorted(maps.Keys(fields))
	if path == "" {
		choices = append(choices, d.Also...)
	}
	nearest, places := problem.Nearest(key, choices), placesOf(key, d.root)
	switch {
	case places == nil && 2*levenshtein.ComputeDistance(fmt.Sprintf("%.64s", key), nearest) > max(len(key), len(nearest)):
		return "remove it, or put it in quotes if it is text with a colon. The nearest key is " + nearest
	case places == nil:
		return "did you mean " + nearest + "?"
	case strings.Contains(nearest, key): // such as prompt, for prompts
		return "did you mean " + nearest + "? Otherwise it belongs " + strings.Join(places, ", or ")
	}
	return "it belongs " + strings.Join(places, ", or ")
}
