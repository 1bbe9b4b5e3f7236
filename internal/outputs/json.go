package outputs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/capbench/capbench/internal/sys/textfile"
)

// A writtenTensor is a tensor in JSON. Its data may be flat or nested, and alone stands for a tensor of float32.
type writtenTensor struct {
	DType string          `json:"dtype"`
	Shape []int           `json:"shape"`
	Data  json.RawMessage `json:"data"`
}

func parseJSON(data []byte) (tensors []tensor, err error) {
	var byName map[string]json.RawMessage
	if err := textfile.DecodeJSON(data, &byName); err != nil {
		return nil, err
	}
	for name, text := range byName {
		t, err := parseTensor(text)
		if err != nil {
			return nil, fmt.Errorf("tensor %.100q: %w", name, err)
		}
		t.name = name
		tensors = append(tensors, t)
	}
	return tensors, nil
}

func parseTensor(text json.RawMessage) (t tensor, err error) {
	written := writtenTensor{Data: text}
	if text[0] == '{' {
		written.Data = nil
		if err := textfile.DecodeJSON(text, &written); err != nil {
			return t, err
		}
	}
	t.dtype, err = dtypeNamed(cmp.Or(written.DType, "float32"))
	if err != nil {
		return t, err
	}
	t.storage = float64s
	if t.dtype.isWhole() {
		t.storage = int64s
	}

	var values any
	decoder := json.NewDecoder(bytes.NewReader(written.Data))
	decoder.UseNumber()
	if decoder.Decode(&values) != nil {
		return t, errors.New(`it has no "data": give its values as a list`)
	}
	t.shape, err = t.add(values)
	if err != nil || written.Shape == nil {
		return t, err
	}
	size := 1.0 // which cannot overflow
	for _, extent := range written.Shape {
		size *= float64(extent)
	}
	if size != float64(t.len()) || slices.ContainsFunc(written.Shape, func(extent int) bool { return extent < 0 }) {
		return t, fmt.Errorf("its shape is %v, but it has %d values", written.Shape, t.len())
	}
	t.shape = written.Shape
	return t, nil
}

// add appends a value, or all that are in a list, and returns the shape of what it added.
func (t *tensor) add(value any) (shape []int, err error) {
	items, isList := value.([]any)
	if !isList {
		return nil, t.addScalar(value)
	}
	for i, item := range items {
		inner, err := t.add(item)
		if err != nil {
			return nil, err
		}
		if i > 0 && !slices.Equal(inner, shape) {
			return nil, errors.New("its rows differ in length")
		}
		shape = inner
	}
	return slices.Insert(shape, 0, len(items)), nil
}

// addScalar takes text for what JSON has no number for, such as "Infinity", and null for NaN.
func (t *tensor) addScalar(value any) error {
	text := fmt.Sprint(value)
	switch value {
	case nil:
		text = "NaN"
	case false:
		text = "0"
	case true:
		text = "1"
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && t.storage == int64s {
		t.data = little.AppendUint64(t.data, uint64(whole))
		return nil
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && t.storage == float64s:
		t.data = little.AppendUint64(t.data, math.Float64bits(number))
	case err == nil && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64:
		t.data = little.AppendUint64(t.data, uint64(int64(number)))
	default:
		return fmt.Errorf("%.40q is not a value of type %s", text, t.dtype.names[0])
	}
	return nil
}
