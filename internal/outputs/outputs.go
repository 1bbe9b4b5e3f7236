// Package outputs reads the named tensors that a call of a forward returned, and measures how far two calls' are apart.
//
// An engine gives them as a safetensors file, or as JSON:
//
//	{"logits": {"dtype": "float32", "shape": [2, 2], "data": [0.5, 1, 2, 3]}}
package outputs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/mapped"
)

// A Set is the tensors of one call. It is valid until it is closed.
type Set struct {
	tensors []tensor // by name
	file    mapped.File
}

type tensor struct {
	name  string
	shape []int
	dtype *dtype
	// storage is how data holds the values. JSON's are kept as they were written, whatever their dtype.
	storage *dtype
	data    []byte
}

// Open reads a file of either format.
func Open(path string) (*Set, error) {
	file, err := mapped.Open(path)
	if err != nil {
		return nil, err
	}
	set, err := Parse(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	set.file = file
	return set, nil
}

// Parse reads the contents of such a file, which the set goes on using.
func Parse(data []byte) (*Set, error) {
	parse := parseSafetensors
	// A safetensors file starts with a length, which has zeros that JSON cannot.
	if bytes.HasPrefix(data, []byte("{")) && !slices.Contains(data[:min(len(data), 8)], 0) {
		parse = parseJSON
	}
	tensors, err := parse(data)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(tensors, func(t tensor) bool { return t.len() > 0 }) {
		return nil, errors.New("it has no tensor with a value in it")
	}
	slices.SortFunc(tensors, func(a, b tensor) int { return cmp.Compare(a.name, b.name) })
	return &Set{tensors: tensors}, nil
}

func parseSafetensors(data []byte) (tensors []tensor, err error) {
	stored, err := safetensors.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("it is not a whole safetensors file: %w", err)
	}
	for _, t := range stored {
		kind, err := dtypeNamed(t.DType)
		if err != nil || t.DType != kind.names[0] {
			return nil, fmt.Errorf("tensor %.100q has the type %.40q, which capbench cannot compare: convert it to F32", t.Name, t.DType)
		}
		tensors = append(tensors, tensor{name: t.Name, shape: t.Shape, dtype: kind, storage: kind, data: t.Data})
	}
	return tensors, nil
}

// Close releases the file.
func (s *Set) Close() error { return s.file.Close() }

// Digest is the same for two sets exactly if their tensors are.
func (s *Set) Digest() string {
	hash := sha256.New()
	for _, t := range s.tensors {
		fmt.Fprintf(hash, "%q %s %s %v ", t.name, t.dtype.names[0], t.storage.names[0], t.shape)
		hash.Write(t.data)
	}
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// FirstNaN names the first element that is not a number, or is "".
func (s *Set) FirstNaN() string {
	for _, t := range s.tensors {
		for i := range t.len() {
			if math.IsNaN(t.at(i)) {
				return Element(t.name, t.index(i))
			}
		}
	}
	return ""
}

// Element names one value of a tensor, such as logits[0, 3].
func Element(name string, index []int) string {
	if len(index) == 0 {
		return name
	}
	return name + strings.ReplaceAll(fmt.Sprint(index), " ", ", ")
}

func (s *Set) find(name string) (tensor, bool) {
	at, found := slices.BinarySearchFunc(s.tensors, name, func(t tensor, name string) int { return cmp.Compare(t.name, name) })
	if !found {
		return tensor{}, false
	}
	return s.tensors[at], true
}

func (t tensor) len() int { return len(t.data) / t.storage.size }

func (t tensor) bytesAt(i int) []byte { return t.data[i*t.storage.size:][:t.storage.size] }

func (t tensor) at(i int) float64 { return t.storage.value(t.bytesAt(i)) }

// index turns a place in the data into one along each dimension.
func (t tensor) index(i int) []int {
	index := make([]int, len(t.shape))
	for axis, extent := range slices.Backward(t.shape) {
		index[axis] = i % extent
		i /= extent
	}
	return index
}
