package gguf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	parser "github.com/gpustack/gguf-parser-go"

	"github.com/capbench/capbench/internal/sys/mapped"
)

const (
	lengthBytes      = 8
	arrayHeaderBytes = 4 + lengthBytes // the type of its items, and their number
	maxItems         = 1 << 22
)

// Err returns the first key that a getter found to be missing or of the wrong type, so that each call need not check.
func (f *File) Err() error { return f.err }

func (f *File) fail(format string, args ...any) {
	if f.err == nil {
		f.err = damaged(f.Paths[0], fmt.Errorf(format, args...))
	}
}

// has reports whether the metadata has key.
func (f *File) has(key string) bool {
	_, present := f.metadata[key]
	return present
}

// Need returns a whole number that the metadata must have.
func (f *File) Need(key string) int {
	if !f.has(key) {
		f.fail("its metadata lacks %s", key)
	}
	return f.Int(key, 0)
}

// Int returns a whole number, or otherwise if there is none. A list of equal numbers, one for each layer, will do.
func (f *File) Int(key string, otherwise int) int {
	entry, present := f.metadata[key]
	if !present {
		return otherwise
	}
	if list, isList := entry.Value.(parser.GGUFMetadataKVArrayValue); isList && list.Type.IsNumeric() {
		if values := slices.Compact(parser.ValuesNumeric[int32](list)); len(values) == 1 {
			return int(values[0])
		}
	}
	value := f.Float(key, 0)
	if value != math.Trunc(value) || math.Abs(value) > math.MaxUint32 {
		f.fail("%s is %v, which is not a size", key, value)
		return otherwise
	}
	return int(value)
}

// Float returns a number, or otherwise if there is none.
func (f *File) Float(key string, otherwise float64) float64 {
	entry, present := f.metadata[key]
	if !present {
		return otherwise
	}
	if !entry.ValueType.IsNumeric() {
		f.fail("%s is not a number", key)
		return otherwise
	}
	return parser.ValueNumeric[float64](entry)
}

// Bool returns a switch, or otherwise if there is none.
func (f *File) Bool(key string, otherwise bool) bool {
	if value, isBool := f.metadata[key].Value.(bool); isBool {
		return value
	}
	if !f.has(key) {
		return otherwise
	}
	return f.Int(key, 0) != 0
}

// Name returns a string without the space around it, or "" if there is none.
func (f *File) Name(key string) string {
	value, isString := f.metadata[key].Value.(string)
	if f.has(key) && !isString {
		f.fail("%s is not a string", key)
	}
	return value
}

// The parser trims the space around every string, which would spoil a token or a template. So the getters below take
// their values from the first part's own bytes, whose lengths the parser has checked.

// Text returns a string as it is stored, or "" if there is none.
func (f *File) Text(key string) string {
	trimmed := f.Name(key)
	if trimmed == "" {
		return ""
	}
	start := append(binary.LittleEndian.AppendUint64(nil, uint64(len(key))), key...)
	start = binary.LittleEndian.AppendUint32(start, uint32(parser.GGUFMetadataValueTypeString))
	_, rest, _ := bytes.Cut(f.parts[0][:min(len(f.parts[0]), maxMetadataBytes)], start)
	if text, _, whole := cutString(rest); whole && string(bytes.TrimSpace(text)) == trimmed {
		return string(text)
	}
	return trimmed
}

// Strings returns a list of strings, or nil if there is none.
func (f *File) Strings(key string) []string {
	data, count := f.list(key, parser.GGUFMetadataValueTypeString)
	var all []string
	for range count {
		text, rest, _ := cutString(data)
		all, data = append(all, string(text)), rest
	}
	return all
}

// Floats returns a list of numbers, or nil if there is none.
func (f *File) Floats(key string) []float32 {
	data, _ := f.list(key, parser.GGUFMetadataValueTypeFloat32)
	return mapped.As[float32](data)
}

// Ints returns a list of whole numbers, or nil if there is none.
func (f *File) Ints(key string) []int32 {
	data, _ := f.list(key, parser.GGUFMetadataValueTypeInt32, parser.GGUFMetadataValueTypeUint32)
	return mapped.As[int32](data)
}

// Bools returns a list of switches, or nil if there is none.
func (f *File) Bools(key string) (all []bool) {
	data, _ := f.list(key, parser.GGUFMetadataValueTypeBool)
	for _, value := range data {
		all = append(all, value != 0)
	}
	return all
}

func (f *File) list(key string, types ...parser.GGUFMetadataValueType) (data []byte, count int) {
	if !f.has(key) {
		return nil, 0
	}
	list, isList := f.metadata[key].Value.(parser.GGUFMetadataKVArrayValue)
	start := list.StartOffset + arrayHeaderBytes
	switch {
	case !isList || !slices.Contains(types, list.Type) || start+list.Size > int64(len(f.parts[0])):
		f.fail("%s is not a list of %s", key, types[0])
	case list.Len > maxItems || list.Size > maxMetadataBytes:
		f.fail("%s is over the limit of %d items in %d MiB", key, maxItems, maxMetadataBytes>>20)
	default:
		return f.parts[0][start:][:list.Size], int(list.Len)
	}
	return nil, 0
}

func cutString(data []byte) (text, rest []byte, whole bool) {
	if len(data) < lengthBytes {
		return nil, nil, false
	}
	length, data := binary.LittleEndian.Uint64(data), data[lengthBytes:]
	if length > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:length], data[length:], true
}
