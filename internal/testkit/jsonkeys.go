package testkit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// JSONKeys lists every key that a type can have in JSON, as "path type".
func JSONKeys(path string, t reflect.Type) (keys []string) {
	if t.Kind() != reflect.Pointer && t.Implements(reflect.TypeFor[json.Marshaler]()) {
		return []string{path + " " + strings.ToLower(t.Name())}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return JSONKeys(path, t.Elem())
	case reflect.Slice, reflect.Array:
		return JSONKeys(path+"[]", t.Elem())
	case reflect.Map:
		return JSONKeys(path+"{}", t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case field.Anonymous && name == "":
				keys = append(keys, JSONKeys(path, field.Type)...)
			case field.IsExported() && name != "-":
				keys = append(keys, JSONKeys(path+"."+cmp.Or(name, field.Name), field.Type)...)
			}
		}
		return keys
	default:
		return []string{fmt.Sprint(path, " ", strings.TrimRight(t.Kind().String(), "2346"))}
	}
}
