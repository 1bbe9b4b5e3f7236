package models

import (
	"encoding/binary"
	"sync"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/splitmix"
)

// A Seed defines a tensor's values as a hash of its name and each index, so that any device can make them.
//
// Values come in fours. Group g takes element g of the SplitMix64 stream that starts from Key and cuts it into
// four signed 16-bit integers n, lowest first. Each value is (n + ½) × Step in float32, rounded to BF16.
type Seed struct {
	Key  uint64
	Step float32
}

// Fill writes the tensor's values from index first, a multiple of four, into dst.
func (s *Seed) Fill(dst []byte, first int64) {
	const groupBytes = 4 * bf16.Size
	key, values, group := s.Key, valuesFor(s.Step), uint64(first)/4
	value := func(n uint64) uint64 { return uint64(values[uint16(n)]) }
	for ; len(dst) >= groupBytes; dst, group = dst[groupBytes:], group+1 {
		hash := splitmix.At(key, group)
		binary.LittleEndian.PutUint64(dst, value(hash)|value(hash>>16)<<16|value(hash>>32)<<32|value(hash>>48)<<48)
	}
	if len(dst) > 0 {
		var last [groupBytes]byte
		s.Fill(last[:], int64(4*group))
		copy(dst, last[:])
	}
}

// stepValues has the BF16 value of every n.
type stepValues [1 << 16]uint16

// knownSteps holds stepValues by their step. A model has only a few, and billions of values to round.
var knownSteps sync.Map

func valuesFor(step float32) *stepValues {
	if known, found := knownSteps.Load(step); found {
		return known.(*stepValues)
	}
	values := new(stepValues)
	for n := range values {
		values[n] = bf16.Bits((float32(int16(n)) + 0.5) * step)
	}
	knownSteps.Store(step, values)
	return values
}
