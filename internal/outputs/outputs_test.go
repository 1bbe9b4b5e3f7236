package outputs

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/testkit"
)

func parsed(t *testing.T, text string) *Set {
	t.Helper()
	set, err := Parse([]byte(text))
	testkit.Must(t, err)
	return set
}

func stored(t testing.TB, dtype string, count int, data ...byte) string {
	var file bytes.Buffer
	testkit.Must(t, safetensors.Write(&file, []safetensors.Tensor{{Name: "y", DType: dtype, Shape: []int{count}, Data: data}}))
	return file.String()
}

func TestEveryFormGivesTheSameValues(t *testing.T) {
	want := parsed(t, `{"y": [1, -2]}`)
	for _, form := range []string{
		`{"y": {"dtype": "torch.Float32", "shape": [2], "data": [1.0, -2e0]}}`,
		`{"y": {"dtype": "int64", "data": [1.0, -2]}}`,
		stored(t, "F32", 2, 0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0),
		stored(t, "F16", 2, 0, 0x3c, 0, 0xc0),
		stored(t, "BF16", 2, 0x80, 0x3f, 0, 0xc0),
		stored(t, "I16", 2, 1, 0, 0xfe, 0xff),
		stored(t, "I8", 2, 1, 0xfe),
	} {
		if d := Compare(want, parsed(t, form), Tolerance{}); d.Share != 0 {
			t.Errorf("%q is off by %+v", form, d)
		}
	}
}

func TestTheWorstElementIsNamed(t *testing.T) {
	expected := parsed(t, `{"a": [1], "b": [[1, 2, 3], [4, 5, 6]]}`)
	d := Compare(expected, parsed(t, `{"b": [[1, 2.5, 3], [8, 5, 6]], "a": [1.2]}`), Tolerance{Absolute: new(0.1), Relative: new(0.1)})
	// The error of 4 is eight times 0.1 + 0.1 × 4.
	if d.Tensor != "b" || !slices.Equal(d.Index, []int{1, 0}) || d.Expected != "4" || d.Got != "8" || math.Abs(d.Share-8) > 1e-12 || d.Over != 2 || d.Elements != 6 {
		t.Errorf("got %+v", d)
	}
}

func TestWhatAgrees(t *testing.T) {
	for _, c := range []struct {
		name, dtype, expected, got, precision string
		agrees                                bool
	}{
		{"rounding", "float32", "1, 2", "1.00001, 2", "", true},
		{"a thousandth", "float32", "1, 2", "1.001, 2", "", false},
		{"a thousandth under TF32", "float32", "1, 2", "1.001, 2", "tf32", true},
		{"a sum that nearly cancels", "float32", "100, 0, 100", "100, 0.001, 100", "", true},
		{"tiny values that are half wrong", "float32", "2e-12, 2e-12", "2e-12, 3e-12", "", false},
		{"half wrong in bfloat16", "bfloat16", "1, 2", "1, 3", "", false},
		{"an error among masks", "float32", "-3e38, -3e38, 1", "-3e38, -3e38, 2", "", false},
		{"equal infinities", "float32", `"-Infinity", 1`, `"-Infinity", 1.00001`, "", true},
		{"an infinity for a number", "float32", `1, 1`, `"Infinity", 1`, "", false},
		{"a number for an infinity", "float32", `"Infinity", 1`, `1, 1`, "", false},
		{"whole numbers past 2⁵³", "int64", "9007199254740992", "9007199254740993", "bfloat16", false},
		{"truth values", "bool", "true, false", "1, 0", "", true},
	} {
		tensor := func(data string) *Set {
			return parsed(t, fmt.Sprintf(`{"y": {"dtype": %q, "data": [%s]}}`, c.dtype, data))
		}
		if d := Compare(tensor(c.expected), tensor(c.got), Tolerance{Precisions: []string{c.precision}}); (d.Share <= 1) != c.agrees {
			t.Errorf("%s: got %+v", c.name, d)
		}
	}
}

func TestBadOutputsSayWhatIsWrong(t *testing.T) {
	for text, words := range map[string]string{
		`{"y": []}`:                                 "no tensor with a value",
		`{"y": [[1], [1, 2]]}`:                      "rows differ",
		`{"y": {"shape": [3], "data": [1]}}`:        "its shape is [3], but it has 1 values",
		`{"y": {"dtype": "float128", "data": [1]}}`: "no type that capbench can compare",
		`{"y": {"dtype": "int32", "data": [0.5]}}`:  "not a value of type I32",
		`{"y": {"values": [1]}}`:                    `no "data"`,
		stored(t, "F8_E4M3", 1, 0):                  "convert it to F32",
		stored(t, "F32", 2, 0):                      "cut off",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"y": {"dtype": "bfloat16", "shape": [1, 2], "data": [[1, null]]}, "z": 3}`))
	f.Add([]byte(stored(f, "F16", 1, 0, 0x3c)))
	other, err := Parse([]byte(`{"y": [1]}`))
	testkit.Must(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := Parse(data)
		if err != nil {
			return
		}
		if d := Compare(set, set, Tolerance{}); d.Share != 0 {
			t.Errorf("it differs from itself: %+v", d)
		}
		if d := Compare(set, other, Tolerance{}); math.IsNaN(d.Share+d.Allowed) || math.IsInf(d.Share+d.Allowed, 0) {
			t.Errorf("%+v cannot be recorded, and its first NaN is %q", d, set.FirstNaN())
		}
	})
}
