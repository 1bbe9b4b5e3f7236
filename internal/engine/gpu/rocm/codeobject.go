package rocm

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/capbench/capbench/internal/engine/gpu"
)

// noteMetadata is NT_AMDGPU_METADATA, the note in which the compiler describes the kernels.
const noteMetadata = 32

// figures are what the compiler says of one kernel.
type figures struct {
	gpu.Resources
	Spilled  int `json:"spilled_registers"`
	ArgBytes int `json:"argument_bytes"`
}

// metadata is the note's contents, as "Code Object V3 and Above Metadata" in LLVM's AMDGPUUsage has them.
type metadata struct {
	Kernels []struct {
		Name string `msgpack:".name"`
		Args []struct {
			Size int    `msgpack:".size"`
			Kind string `msgpack:".value_kind"`
		} `msgpack:".args"`
		Vector        int `msgpack:".vgpr_count"`
		Scalar        int `msgpack:".sgpr_count"`
		SpilledVector int `msgpack:".vgpr_spill_count"`
		SpilledScalar int `msgpack:".sgpr_spill_count"`
		Shared        int `msgpack:".group_segment_fixed_size"`
		Scratch       int `msgpack:".private_segment_fixed_size"`
		Wave          int `msgpack:".wavefront_size"`
		MaxThreads    int `msgpack:".max_flat_workgroup_size"`
	} `msgpack:"amdhsa.kernels"`
}

// describe returns the name of the compiler that made a code object, and its kernels by name.
func describe(codeObject []byte) (compiler string, kernels map[string]figures, err error) {
	file, err := elf.NewFile(bytes.NewReader(codeObject))
	if err != nil {
		return "", nil, fmt.Errorf("reading a code object: %w", err)
	}
	section := func(name string) (data []byte) {
		if found := file.Section(name); found != nil {
			data, _ = found.Data() // what is cut short fails to parse
		}
		return data
	}
	kernels, err = readNotes(section(".note"))
	return string(regexp.MustCompile(`(AMD )?clang version [\w.]+`).Find(section(".comment"))), kernels, err
}

func readNotes(notes []byte) (map[string]figures, error) {
	padded := func(size uint32) int64 { return (int64(size) + 3) &^ 3 }
	for reader := bytes.NewReader(notes); ; {
		var header struct{ NameSize, Size, Type uint32 }
		if binary.Read(reader, binary.LittleEndian, &header) != nil {
			return nil, errors.New("the code object has no note that describes its kernels")
		}
		start, _ := reader.Seek(padded(header.NameSize), io.SeekCurrent)
		if header.Type == noteMetadata {
			return readMetadata(io.NewSectionReader(reader, start, int64(header.Size)))
		}
		_, _ = reader.Seek(padded(header.Size), io.SeekCurrent) // past the end, the next read fails
	}
}

func readMetadata(note io.Reader) (map[string]figures, error) {
	var m metadata
	// Decoding straight into m would allocate whatever length an array claims. The raw pass proves it is all there.
	whole, err := msgpack.NewDecoder(note).DecodeRaw()
	if err == nil {
		err = msgpack.Unmarshal(whole, &m)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the code object's note: %w", err)
	}
	kernels := map[string]figures{}
	for _, k := range m.Kernels {
		f := figures{
			Resources: gpu.Resources{Registers: k.Vector, Scalars: k.Scalar, Shared: k.Shared, Scratch: k.Scratch, Wave: k.Wave, MaxThreads: k.MaxThreads},
			Spilled:   k.SpilledVector + k.SpilledScalar,
		}
		for _, arg := range k.Args {
			if arg.Kind == "by_value" { // the rest are hidden ones, which the runtime fills
				f.ArgBytes += arg.Size
			}
		}
		kernels[k.Name] = f
	}
	return kernels, nil
}
