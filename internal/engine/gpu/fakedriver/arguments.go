package fakedriver

import (
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unsafe"

	"github.com/capbench/capbench/internal/engine/gpu"
)

// Arguments are read by the kernels' own declarations, never by the Go structs that wrote them, so a field that is
// out of place in either shows as a wrong value.

// A Pointer is an argument that points into device memory.
type Pointer gpu.Address

var (
	comment   = regexp.MustCompile(`//.*`)
	typedName = regexp.MustCompile(`TYPED\((\w+)\)`)
	structure = regexp.MustCompile(`struct (\w+) \{([^{}]*)\};`)
	kernel    = regexp.MustCompile(`KERNEL\(.*?\) (\w+)\((\w+) \w+\)`)
	members   = regexp.MustCompile(`^\s*(?:const )?(unsigned char|\w+)(.*)$`)

	scalars = map[string]reflect.Type{
		"int": reflect.TypeFor[int32](), "unsigned": reflect.TypeFor[uint32](), "u64": reflect.TypeFor[uint64](), "float": reflect.TypeFor[float32](),
	}
)

type source struct {
	structs    map[string]string // the text between the braces
	parameters map[string]string // each kernel's type
}

var declarations = sync.OnceValue(func() source {
	s := source{map[string]string{}, map[string]string{}}
	var text string
	for _, module := range gpu.Modules() {
		text += typedName.ReplaceAllString(comment.ReplaceAllString(module.Source(), ""), "${1}_"+string(module))
	}
	for _, match := range structure.FindAllStringSubmatch(text, -1) {
		s.structs[match[1]] = match[2]
	}
	for _, match := range kernel.FindAllStringSubmatch(text, -1) {
		s.parameters[match[1]] = match[2]
	}
	return s
})

// layout returns a Go type that lies in memory as the C one does. A field's tag is its name in C.
func (s source) layout(name string) reflect.Type {
	if scalar := scalars[name]; scalar != nil {
		return scalar
	}
	var fields []reflect.StructField
	for declaration := range strings.SplitSeq(s.structs[name], ";") {
		match := members.FindStringSubmatch(declaration)
		if match == nil {
			continue
		}
		for member := range strings.SplitSeq(match[2], ",") {
			field, tag := reflect.TypeFor[Pointer](), strings.Trim(member, " *")
			if !strings.Contains(member, "*") {
				field = s.layout(match[1])
			}
			fields = append(fields, reflect.StructField{Name: "F" + tag, Type: field, Tag: reflect.StructTag(tag)})
		}
	}
	if fields == nil {
		panic("fakedriver: cannot read the declaration of " + name)
	}
	return reflect.StructOf(fields)
}

func decode(kernel string, parameter unsafe.Pointer) map[string]any {
	s, args := declarations(), map[string]any{}
	var flatten func(prefix string, value reflect.Value)
	flatten = func(prefix string, value reflect.Value) {
		for i := range value.NumField() {
			name, field := prefix+string(value.Type().Field(i).Tag), value.Field(i)
			if field.Kind() == reflect.Struct {
				flatten(name+".", field)
			} else {
				args[name] = field.Interface()
			}
		}
	}
	flatten("", reflect.NewAt(s.layout(s.parameters[kernel]), parameter).Elem())
	return args
}
