// Package gguf opens GGUF files, whole or split. gguf-parser-go reads their headers; this package maps their
// tensors, and checks that each lies within its file.
package gguf

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	parser "github.com/gpustack/gguf-parser-go"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/sys/textfile"
)

const (
	magic            = "GGUF"
	versionOffset    = 4
	countOffset      = 8 // of the number of tensors
	leastBytes       = 24
	maxMetadataBytes = 64 << 20
)

// A Tensor is one entry of a file.
type Tensor struct {
	Name  string
	Path  string // of the part that holds it
	Type  string // such as "Q4_K"
	Shape []int  // outermost first, as in safetensors
	Data  []byte
}

// A File is a mapped model. What it returns is read-only, and valid until Close.
type File struct {
	Paths   []string // of its parts, in order
	Tensors []Tensor

	parts    []mapped.File
	metadata map[string]parser.GGUFMetadataKV
	err      error // see Err
}

var partPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})\.gguf$`)

// IsName reports whether name ends as a GGUF file's does.
func IsName(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".gguf") }

// Parts returns the names of all the parts of a split model, given that of any one. A whole file is its only part.
func Parts(name string) []string {
	match := partPattern.FindStringSubmatch(name)
	if match == nil {
		return []string{name}
	}
	index, _ := strconv.Atoi(match[2])
	count, _ := strconv.Atoi(match[3])
	if index < 1 || index > count {
		return []string{name}
	}
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf("%s-%05d-of-%05d.gguf", match[1], i+1, count)
	}
	return parts
}

// HasMagic reports whether the file at path begins as a GGUF file does, whatever its name.
func HasMagic(path string) bool {
	contents, err := mapped.Open(path)
	if err != nil {
		return false
	}
	defer contents.Close()
	return bytes.HasPrefix(contents, []byte(magic))
}

// Open maps the model that has a part at path.
func Open(path string) (*File, error) {
	f := &File{Paths: Parts(path), metadata: map[string]parser.GGUFMetadataKV{}}
	if err := f.read(); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) read() error {
	for _, path := range f.Paths {
		part, err := mapped.Open(path)
		if err != nil {
			return textfile.Unreadable(path, err)
		}
		f.parts = append(f.parts, part)
		if err := checkStart(path, part); err != nil {
			return err
		}
	}
	parsed, err := parser.ParseGGUFFile(f.Paths[0], parser.UseMMap(), parser.SkipLargeMetadata(), parser.UseMetadataReadBudget(maxMetadataBytes))
	if err != nil {
		return explain(f.Paths[0], err)
	}
	for _, entry := range slices.Backward(parsed.Header.MetadataKV) { // the first part's keys win
		f.metadata[entry.Key] = entry
	}
	if count := f.Int("split.count", 1); count > 1 && count != len(f.Paths) {
		return problem.BadInput("%s is one of %d parts: keep them together, under names that end in -00001-of-%05d.gguf and so on", f.Paths[0], count, count)
	}
	infos := parsed.TensorInfos
	for i, part := range f.parts {
		count := binary.LittleEndian.Uint64(part[countOffset:])
		data := part[min(parsed.SplitTensorDataStartOffsets[i], int64(len(part))):]
		if err := f.locate(f.Paths[i], infos[:count], data); err != nil {
			return damaged(f.Paths[i], err)
		}
		infos = infos[count:]
	}
	return nil
}

func checkStart(path string, contents []byte) error {
	switch {
	case bytes.HasPrefix(contents, []byte("version https://git-lfs")):
		return damaged(path, errors.New("it is a Git LFS pointer (run git lfs pull), not the weights"))
	case len(contents) < leastBytes:
		return damaged(path, fmt.Errorf("the file is cut off after %d bytes", len(contents)))
	case !bytes.HasPrefix(contents, []byte(magic)):
		return damaged(path, fmt.Errorf("it is not a GGUF file: it begins with %q, not the magic %q", contents[:len(magic)], magic))
	}
	switch version := binary.LittleEndian.Uint32(contents[versionOffset:]); version {
	case 2, 3:
		return nil
	case 1:
		return problem.Refused("%s: GGUF version 1 is not implemented: convert the model again", path)
	case 2 << 24, 3 << 24:
		return problem.Refused("%s: big-endian GGUF is not implemented: use the little-endian file", path)
	default:
		return damaged(path, fmt.Errorf("its GGUF version is %d, not 2 or 3", version))
	}
}

// explain sorts the parser's errors, which have no types.
func explain(path string, err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "quantized type is currently unsupported"):
		return problem.Refused("%s: a weight type is not implemented (%.200s): choose another quantisation", path, text)
	case strings.HasPrefix(text, "tensor data needs"):
		sizes, _, _ := strings.Cut(text, ":")
		return damaged(path, fmt.Errorf("the file is cut off: %s", sizes))
	default:
		return damaged(path, fmt.Errorf("its header is cut off or damaged: %.200s", text))
	}
}

func damaged(path string, err error) error {
	return problem.BadInput("%s: %w; download or copy it again", path, err)
}

// locate finds one part's tensors in its data.
func (f *File) locate(path string, infos []parser.GGUFTensorInfo, data []byte) error {
	slices.SortStableFunc(infos, func(a, b parser.GGUFTensorInfo) int { return cmp.Compare(a.Offset, b.Offset) })
	alignment := uint64(max(f.Int("general.alignment", 32), 1))
	var end uint64
	for _, info := range infos {
		layout, _ := info.Type.Trait()
		if info.Dimensions[0]%layout.BlockSize != 0 || slices.Contains(info.Dimensions, 0) {
			return fmt.Errorf("tensor %.100q has dimensions %v, which %s cannot hold", info.Name, info.Dimensions, info.Type)
		}
		size, held := info.Elements()/layout.BlockSize*layout.TypeSize, uint64(len(data))
		switch {
		case info.Offset > held || size > held-info.Offset:
			return fmt.Errorf("the file is cut off: tensor %.100q needs %d bytes from byte %d of the data, which has %d", info.Name, size, info.Offset, held)
		case info.Offset < end || info.Offset%min(alignment, 32) != 0:
			return fmt.Errorf("tensor %.100q starts at byte %d, which is not aligned or is inside the one before it", info.Name, info.Offset)
		}
		end = info.Offset + size
		tensor := Tensor{Name: info.Name, Path: path, Type: info.Type.String(), Data: data[info.Offset:end:end]}
		for _, extent := range slices.Backward(info.Dimensions) {
			tensor.Shape = append(tensor.Shape, int(extent))
		}
		f.Tensors = append(f.Tensors, tensor)
	}
	return nil
}

// Close unmaps the file.
func (f *File) Close() error {
	var errs []error
	for i := range f.parts {
		errs = append(errs, f.parts[i].Close())
	}
	return errors.Join(errs...)
}
