package models

// BytesPerStep returns the least that one decode step must read from memory: each matrix that the token meets, as it
// is stored, the state of each recurrent layer, and the keys and values of the given number of positions. Norms and
// the token's one embedding are left out.
func (m *Model) BytesPerStep(positions float64, cacheValueBytes int) int64 {
	return bytesPerStep(m.Config, m.Weights, positions, cacheValueBytes)
}

// BytesPerStep is like [Model.BytesPerStep], for a model whose matrices are all BF16.
func (c Config) BytesPerStep(positions float64, cacheValueBytes int) int64 {
	return bytesPerStep(c, layOut(c), positions, cacheValueBytes)
}

func bytesPerStep(c Config, w *Weights, positions float64, cacheValueBytes int) int64 {
	const stateValueBytes = 4
	size, perPosition := w.Head.Bytes(), 0
	for _, layer := range w.Layers {
		if d := layer.DeltaNet; d != nil {
			size += bytesOf(d.QKV, d.Gate, d.Beta, d.Alpha, d.Output)
			size += int64(c.DeltaNet.KeySize * c.DeltaNet.Values() * stateValueBytes)
		} else {
			size += bytesOf(layer.Query, layer.Key, layer.Value, layer.Output)
			perPosition += 2 * c.KVHeads * c.HeadSize * cacheValueBytes
		}
		size += bytesOf(layer.Router, layer.SharedGate) + int64(max(c.ActiveExperts, 1))*layer.MLPs[0].bytes()
		if layer.Shared != nil {
			size += layer.Shared.bytes()
		}
	}
	return size + int64(positions*float64(perPosition))
}

func (m MLP) bytes() int64 { return bytesOf(m.Gate, m.Up, m.Down) }
