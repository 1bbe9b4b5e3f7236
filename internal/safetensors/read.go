// Package safetensors reads and writes the safetensors format: a length, a JSON header, then the tensors' bytes.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/sys/textfile"
)

// MaxHeaderBytes is the longest header that is read. A checkpoint of 100,000 tensors needs about 14 MiB.
const MaxHeaderBytes = 32 << 20

const (
	lengthBytes = 8
	metadataKey = "__metadata__"
)

var elementBytes = map[string]uint64{
	"BOOL": 1, "U8": 1, "I8": 1, "F8_E4M3": 1, "F8_E5M2": 1, "F8_E8M0": 1,
	"BF16": 2, "F16": 2, "I16": 2, "U16": 2, "F32": 4, "I32": 4, "U32": 4, "F64": 8, "I64": 8, "U64": 8,
}

// A Tensor is one entry of a file.
type Tensor struct {
	Name  string
	DType string
	Shape []int
	Data  []byte
}

type entry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets []uint64 `json:"data_offsets"`
}

// A File is a memory-mapped safetensors file. Its tensors are read-only and valid until Close.
type File struct {
	Tensors []Tensor // in the order of their data
	mapping mapped.File
}

// Open maps the file at path and checks that its header describes exactly its contents.
func Open(path string) (*File, error) {
	mapping, err := mapped.Open(path)
	if err != nil {
		return nil, textfile.Unreadable(path, err)
	}
	opened := &File{mapping: mapping}
	if opened.Tensors, err = Parse(opened.mapping); err != nil {
		_ = opened.Close()
		return nil, problem.BadInput("%s: %w; download or copy it again", path, err)
	}
	return opened, nil
}

// Close unmaps the file.
func (f *File) Close() error {
	f.Tensors = nil
	return f.mapping.Close()
}

// Parse returns the tensors of a file that is in memory, in the order of their data.
func Parse(file []byte) ([]Tensor, error) {
	header, data, err := split(file)
	if err != nil {
		return nil, err
	}
	var raw map[string]json.RawMessage
	if err := textfile.DecodeJSON(header, &raw); err != nil {
		return nil, fmt.Errorf("the header is damaged: %w", err)
	}
	delete(raw, metadataKey)

	type named struct {
		entry
		name string
	}
	entries := make([]named, 0, len(raw))
	for name, text := range raw {
		var e entry
		if err := textfile.DecodeJSON(text, &e); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		if err := e.check(); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		entries = append(entries, named{e, name})
	}
	slices.SortFunc(entries, func(a, b named) int {
		return cmp.Or(slices.Compare(a.Offsets, b.Offsets), cmp.Compare(a.name, b.name))
	})

	tensors := make([]Tensor, len(entries))
	var end uint64
	for i, e := range entries {
		if e.Offsets[0] != end {
			return nil, fmt.Errorf("tensor %q starts at byte %d, but the one before it ends at %d", e.name, e.Offsets[0], end)
		}
		end = e.Offsets[1]
		if end > uint64(len(data)) {
			return nil, fmt.Errorf("the file is cut off: tensor %q ends at byte %d of the data, which has %d", e.name, end, len(data))
		}
		tensors[i] = Tensor{e.name, e.DType, e.Shape, data[e.Offsets[0]:end:end]}
	}
	if end != uint64(len(data)) {
		return nil, fmt.Errorf("%d bytes follow the last tensor", uint64(len(data))-end)
	}
	return tensors, nil
}

func split(file []byte) (header, data []byte, err error) {
	if bytes.HasPrefix(file, []byte("version https://git-lfs")) {
		return nil, nil, fmt.Errorf("it is a Git LFS pointer (run git lfs pull), not the weights")
	}
	if len(file) < lengthBytes {
		return nil, nil, fmt.Errorf("the file is cut off after %d bytes", len(file))
	}
	length, rest := binary.LittleEndian.Uint64(file), file[lengthBytes:]
	if length > MaxHeaderBytes {
		return nil, nil, fmt.Errorf("its header claims %d bytes, over the limit of %d MiB", length, MaxHeaderBytes>>20)
	}
	if length > uint64(len(rest)) {
		return nil, nil, fmt.Errorf("the file is cut off inside its header of %d bytes", length)
	}
	return rest[:length], rest[length:], nil
}

func (e entry) check() error {
	if len(e.Offsets) != 2 || e.Offsets[0] > e.Offsets[1] {
		return fmt.Errorf("data_offsets is not a start and an end")
	}
	size, known := elementBytes[e.DType]
	for _, extent := range e.Shape {
		var overflow uint64
		overflow, size = bits.Mul64(size, uint64(extent))
		if extent < 0 || overflow != 0 {
			return fmt.Errorf("its shape is impossible")
		}
	}
	// A type that we do not know is left for the caller to refuse by name.
	if held := e.Offsets[1] - e.Offsets[0]; known && size != held {
		return fmt.Errorf("its shape and type need %d bytes, but it has %d", size, held)
	}
	return nil
}
