package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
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
