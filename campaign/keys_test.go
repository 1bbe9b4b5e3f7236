package campaign

import (
	"reflect"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

// keysIn returns the keys of a type of the file, and of all that it holds.
func keysIn(kind reflect.Type) (keys []string) {
	switch kind.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return keysIn(kind.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(kind) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key == "" || key == "-" {
				continue
			}
			keys = append(keys, key)
			if key != "prompts_from" { // which capbench fills in
				keys = append(keys, keysIn(field.Type)...)
			}
		}
	default:
	}
	return keys
}

func TestOnePageHasEveryKey(t *testing.T) {
	page := string(testkit.Read(t, "../docs/keys.md"))
	for _, key := range append(keysIn(reflect.TypeFor[fileKeys]()), "cases", "sweep") {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("docs/keys.md lacks `%s`", key)
		}
	}
}
