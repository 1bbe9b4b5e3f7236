package outputs

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/engine/bf16"
)

// A dtype is a type of element, with how far two sound computations in it may be apart.
type dtype struct {
	names []string // that of safetensors first
	size  int
	value func([]byte) float64
	// relative is a share of the expected value, and absolute of the tensor's typical magnitude. Whole numbers have neither.
	relative, absolute float64
}

var little = binary.LittleEndian

// The tolerances are for a whole network whose kernels were fused or chosen differently, and so are far wider than one
// operation's rounding.
var (
	float64s = &dtype{[]string{"F64", "float64", "double"}, 8, func(b []byte) float64 { return math.Float64frombits(little.Uint64(b)) }, 1e-9, 1e-9}
	float32s = &dtype{[]string{"F32", "float32", "float", "fp32"}, 4, readFloat32, 1e-4, 1e-4}
	int64s   = &dtype{[]string{"I64", "int64", "long", "int"}, 8, func(b []byte) float64 { return float64(int64(little.Uint64(b))) }, 0, 0}
	uint64s  = &dtype{[]string{"U64", "uint64"}, 8, func(b []byte) float64 { return float64(little.Uint64(b)) }, 0, 0}

	dtypes = []*dtype{
		float64s, float32s, int64s, uint64s,
		{[]string{"TF32", "tensorfloat32"}, 4, readFloat32, 1e-2, 4e-2},
		{[]string{"F16", "float16", "half", "fp16"}, 2, func(b []byte) float64 { return float64(bf16.FromHalf(little.Uint16(b))) }, 1e-2, 4e-2},
		{[]string{"BF16", "bfloat16"}, 2, func(b []byte) float64 { return float64(bf16.Float(little.Uint16(b))) }, 4e-2, 0.25},
		{[]string{"I32", "int32"}, 4, func(b []byte) float64 { return float64(int32(little.Uint32(b))) }, 0, 0},
		{[]string{"U32", "uint32"}, 4, func(b []byte) float64 { return float64(little.Uint32(b)) }, 0, 0},
		{[]string{"I16", "int16"}, 2, func(b []byte) float64 { return float64(int16(little.Uint16(b))) }, 0, 0},
		{[]string{"U16", "uint16"}, 2, func(b []byte) float64 { return float64(little.Uint16(b)) }, 0, 0},
		{[]string{"I8", "int8"}, 1, func(b []byte) float64 { return float64(int8(b[0])) }, 0, 0},
		{[]string{"U8", "uint8"}, 1, func(b []byte) float64 { return float64(b[0]) }, 0, 0},
		{[]string{"BOOL"}, 1, func(b []byte) float64 { return float64(min(b[0], 1)) }, 0, 0},
	}
)

func readFloat32(b []byte) float64 { return float64(math.Float32frombits(little.Uint32(b))) }

func (d *dtype) isWhole() bool { return d.relative == 0 }

// dtypeNamed takes the names of safetensors, NumPy and PyTorch, in any letter case.
func dtypeNamed(name string) (*dtype, error) {
	bare := strings.TrimPrefix(strings.TrimSpace(name), "torch.")
	for _, d := range dtypes {
		if slices.ContainsFunc(d.names, func(known string) bool { return strings.EqualFold(known, bare) }) {
			return d, nil
		}
	}
	return nil, fmt.Errorf("%.40q is no type that capbench can compare: use one such as float32, bfloat16, int64 or bool", name)
}

// CheckPrecision reports whether a name can be one of a [Tolerance]'s Precisions.
func CheckPrecision(name string) error {
	if name == "" {
		return nil
	}
	_, err := dtypeNamed(name)
	return err
}

// text writes an element with just the digits that tell it from its neighbours.
func (t tensor) text(i int) string {
	switch value := t.at(i); {
	case t.storage == int64s:
		return strconv.FormatInt(int64(little.Uint64(t.bytesAt(i))), 10)
	case t.storage == uint64s:
		return strconv.FormatUint(little.Uint64(t.bytesAt(i)), 10)
	case t.storage.isWhole():
		return strconv.FormatFloat(value, 'f', 0, 64)
	case t.storage == float64s:
		return strconv.FormatFloat(value, 'g', -1, 64)
	default:
		return strconv.FormatFloat(value, 'g', -1, 32)
	}
}
