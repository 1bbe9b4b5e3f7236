package models

// DeltaNet is the shape of the Gated DeltaNet layers that stand in for attention in a hybrid model. Such a layer
// keeps no cache of positions. Each value head has a matrix of KeySize × ValueSize, which every token decays, corrects
// towards mapping its key to its value, and reads with its query.
type DeltaNet struct {
	KeyHeads, KeySize     int // the queries have the same shape
	ValueHeads, ValueSize int
	Taps                  int // how many tokens the convolution in front of it spans
	// Tiled says that value head h uses key head h mod KeyHeads, as in GGUF. Otherwise neighbours share one.
	Tiled bool

	layers string // a byte for each layer, which is 1 if it is recurrent; a string leaves Config comparable
}

// Values returns the size of one token's output.
func (d DeltaNet) Values() int { return d.ValueHeads * d.ValueSize }

// Channels returns the size of one token's queries, keys and values together.
func (d DeltaNet) Channels() int { return 2*d.KeyHeads*d.KeySize + d.Values() }

// IsRecurrent reports whether the layer with the given index has [DeltaNet] in place of attention.
func (c Config) IsRecurrent(layer int) bool {
	return layer < len(c.DeltaNet.layers) && c.DeltaNet.layers[layer] == 1
}

// setRecurrent marks the layers for which recurrent holds.
func (c *Config) setRecurrent(recurrent func(layer int) bool) {
	layers := make([]byte, min(max(c.Layers, 0), maxLayers))
	for i := range layers {
		if recurrent(i) {
			layers[i] = 1
		}
	}
	c.DeltaNet.layers = string(layers)
}

// allButEvery says that each interval's last layer has attention.
func allButEvery(interval int) func(layer int) bool {
	return func(layer int) bool { return (layer+1)%max(interval, 1) != 0 }
}
