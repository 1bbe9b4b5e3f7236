package models

import (
	"cmp"
	"math"
)

// RopeScaling is Llama 3's stretching of the slow rotary frequencies.
type RopeScaling struct {
	Factor          float64
	LowFreqFactor   float64
	HighFreqFactor  float64
	OriginalContext float64
}

// RotarySize returns how many of each head's values are rotated, from the first.
func (c Config) RotarySize() int { return cmp.Or(c.Rotated, c.HeadSize) }

func (c *Config) setRotated(count int) {
	if count != c.HeadSize {
		c.Rotated = cmp.Or(count, -1) // none is an error, not all
	}
}

// RotaryTable returns RotarySize values for each position: the cosines of its angles, then their sines. Angles
// are rounded to float32 at the same points as in transformers, or late positions would drift from it.
func (c Config) RotaryTable(positions int) []float32 {
	size := c.RotarySize()
	half, table := size/2, make([]float32, positions*size)
	for i := range half {
		exponent := float32(2*i) / float32(size)
		frequency := c.RopeScaling.apply(1 / float32(math.Pow(c.RopeTheta, float64(exponent))))
		if c.ropeDivisors != nil {
			frequency /= (*c.ropeDivisors)[i]
		}
		for position := range positions {
			sin, cos := math.Sincos(float64(float32(position) * frequency))
			table[position*size+i] = float32(cos)
			table[position*size+half+i] = float32(sin)
		}
	}
	return table
}

func (s *RopeScaling) apply(frequency float32) float32 {
	if s == nil {
		return frequency
	}
	turns := s.OriginalContext * float64(frequency) / (2 * math.Pi)
	kept := min(1, max(0, (turns-s.LowFreqFactor)/(s.HighFreqFactor-s.LowFreqFactor)))
	return float32(float64(frequency) * (kept + (1-kept)/s.Factor))
}
