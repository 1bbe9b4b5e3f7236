package models

import (
	"fmt"
)

const maxLayers = 512

// validate keeps sizes positive, and small enough that products of them cannot overflow.
func (c Config) validate() error {
	type bound struct {
		key         string
		value, most int
	}
	bounds := []bound{
		{"vocab_size", c.Vocabulary, 1 << 21}, {"hidden_size", c.Hidden, 1 << 17}, {"intermediate_size", c.MLP, 1 << 19},
		{"num_hidden_layers", c.Layers, maxLayers}, {"num_attention_heads", c.Heads, 1024}, {"num_key_value_heads", c.KVHeads, 1024},
		{"head_dim", c.HeadSize, 1024}, {"max_position_embeddings", c.Context, 1 << 30},
	}
	if c.Family.traits().Mixture {
		bounds = append(bounds, bound{"num_experts", c.Experts, 512}, bound{"num_experts_per_tok", c.ActiveExperts, c.Experts})
	}
	if c.Family.traits().SharedExpert {
		bounds = append(bounds, bound{"shared_expert_intermediate_size", c.SharedMLP, 1 << 19})
	}
	d := c.DeltaNet
	if c.Family.traits().DeltaNet {
		bounds = append(bounds, bound{"linear_num_key_heads", d.KeyHeads, 1024}, bound{"linear_key_head_dim", d.KeySize, 1024},
			bound{"linear_num_value_heads", d.ValueHeads, 1024}, bound{"linear_value_head_dim", d.ValueSize, 1024},
			bound{"linear_conv_kernel_dim", d.Taps, 16})
	}
	for _, b := range bounds {
		if b.value < 1 || b.value > b.most {
			return fmt.Errorf("%s is %d or missing, but must be from 1 to %d", b.key, b.value, b.most)
		}
	}
	switch s := c.RopeScaling; {
	case c.Heads%c.KVHeads != 0:
		return fmt.Errorf("num_attention_heads (%d) is not a multiple of num_key_value_heads (%d)", c.Heads, c.KVHeads)
	case c.HeadSize%2 != 0:
		return fmt.Errorf("head_dim is %d, but rotary positions need an even size", c.HeadSize)
	case c.Rotated < 0 || c.Rotated > c.HeadSize || c.Rotated%2 != 0:
		return fmt.Errorf("partial_rotary_factor must leave an even number of a head's values, from 2 to %d", c.HeadSize)
	case d.KeyHeads > 0 && d.ValueHeads%d.KeyHeads != 0:
		return fmt.Errorf("linear_num_value_heads (%d) is not a multiple of linear_num_key_heads (%d)", d.ValueHeads, d.KeyHeads)
	case !(c.NormEps >= 0 && c.RopeTheta > 0) || c.Window < 0:
		return fmt.Errorf("rms_norm_eps, rope_theta and sliding_window must be positive")
	case s != nil && (s.Factor <= 0 || s.OriginalContext <= 0 || s.LowFreqFactor <= 0 || s.HighFreqFactor <= s.LowFreqFactor):
		return fmt.Errorf("llama3 RoPE scaling needs factor, original_max_position_embeddings, low_freq_factor and a larger high_freq_factor")
	}
	return nil
}
