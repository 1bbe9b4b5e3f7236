package models

import (
	"fmt"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models/internal/family"
	"github.com/capbench/capbench/models/internal/gguf"
)

const architectureKey = "general.architecture"

// ggufConfig reads a model's shape from its metadata and, where GGUF leaves it to them, from its tensors.
func ggufConfig(f *gguf.File, tensors map[string]stored) (Config, error) {
	path, architecture := f.Paths[0], f.Name(architectureKey)
	traits, known := family.InGGUF(architecture)
	switch {
	case architecture == "":
		return Config{}, problem.BadInput("%s: its metadata lacks %s: download or convert it again", path, architectureKey)
	case architecture == clefInGGUF:
		return Config{}, problem.Refused("%s: a GGUF file with Clef's joint schema head (architecture %q), quantised or not, is not implemented: %s",
			path, architecture, publishedClef)
	case !known:
		return Config{}, problem.Refused("%s: architecture %.60q is not implemented (only %s are); %s", path, architecture, family.GGUFNames(), otherEngine)
	}
	at := architecture + "."
	c := Config{
		Family: Family(traits.Name), Hidden: f.Need(at + "embedding_length"), Layers: f.Need(at+"block_count") - predictionLayers(f),
		Heads: f.Need(at + "attention.head_count"), Context: f.Need(at + "context_length"), Window: f.Int(at+"attention.sliding_window", 0),
		NormEps: f.Float(at+"attention.layer_norm_rms_epsilon", -1), RopeTheta: f.Float(at+"rope.freq_base", 1e4), RotatesPairs: traits.PairsInGGUF,
	}
	c.KVHeads = f.Int(at+"attention.head_count_kv", c.Heads)
	c.HeadSize = f.Int(at+"attention.key_length", c.Hidden/max(c.Heads, 1))
	c.setRotated(f.Int(at+"rope.dimension_count", c.HeadSize))
	if traits.Mixture {
		c.Experts, c.ActiveExperts, c.NormalizeRouting = f.Need(at+"expert_count"), f.Need(at+"expert_used_count"), true
		c.MLP = f.Need(at + "expert_feed_forward_length")
	} else {
		c.MLP = f.Need(at + "feed_forward_length")
	}
	if traits.SharedExpert {
		c.SharedMLP = f.Int(at+"expert_shared_feed_forward_length", f.Int(at+"feed_forward_length", 0))
	}
	if traits.DeltaNet {
		readGGUFDeltaNet(f, at, &c)
	}
	embedding, hasEmbedding := tensors[ggufEmbedding]
	_, hasHead := tensors[ggufHead]
	option := unimplementedInGGUF(f, at, c)
	switch {
	case f.Err() != nil:
		return c, f.Err()
	case option != "":
		return c, problem.Refused("%s: %s is not implemented; %s", path, option, otherEngine)
	case !hasEmbedding:
		return c, problem.BadInput("%s has no tensor %s: give a whole model, not a vocabulary or an adapter", path, ggufEmbedding)
	}
	c.Vocabulary, c.TiedHead = embedding.shape[0], !hasHead
	if err := c.validate(); err != nil {
		return c, problem.BadInput("%s: its metadata, by config.json's names: %w; download or convert it again", path, err)
	}
	return c, nil
}

// predictionLayers counts the layers at the end that guess further tokens, which greedy decoding does not use.
func predictionLayers(f *gguf.File) int {
	return min(max(f.Int(f.Name(architectureKey)+".nextn_predict_layers", 0), 0), maxLayers)
}

func readGGUFDeltaNet(f *gguf.File, at string, c *Config) {
	d := &c.DeltaNet
	*d = DeltaNet{
		KeyHeads: f.Need(at + "ssm.group_count"), KeySize: f.Need(at + "ssm.state_size"),
		ValueHeads: f.Need(at + "ssm.time_step_rank"), Taps: f.Need(at + "ssm.conv_kernel"), Tiled: true,
	}
	d.ValueSize = f.Need(at+"ssm.inner_size") / max(d.ValueHeads, 1)
	c.setRecurrent(allButEvery(f.Int(at+"full_attention_interval", 4)))
	if listed := f.Bools(at + "attention.recurrent_layers"); listed != nil {
		c.setRecurrent(func(layer int) bool { return layer < len(listed) && listed[layer] })
	}
}

// unimplementedInGGUF names an option that would change the forward and that we lack, or returns "".
func unimplementedInGGUF(f *gguf.File, at string, c Config) string {
	scaling, factor := f.Name(at+"rope.scaling.type"), f.Float(at+"rope.scaling.factor", f.Float(at+"rope.scale_linear", 1))
	switch scale := f.Float(at+"expert_weights_scale", 1); {
	case scaling != "none" && factor != 0 && factor != 1, scaling != "" && scaling != "none" && scaling != "linear":
		return fmt.Sprintf("RoPE scaling (%srope.scaling.type %.40q, factor %g)", at, scaling, factor)
	case c.Experts == 0 && f.Int(at+"expert_count", 0) > 0:
		return "a mixture of experts in this architecture (" + at + "expert_count)"
	case f.Int(at+"attention.value_length", c.HeadSize) != c.HeadSize:
		return at + "attention.value_length, unlike key_length,"
	case c.Rotated != 0 && !c.Family.traits().PartialRotary:
		return "partial rotation in this architecture (" + at + "rope.dimension_count)"
	case !f.Bool(at+"attention.causal", true):
		return "attention that is not causal"
	case scale != 0 && scale != 1:
		return at + "expert_weights_scale"
	}
	return ""
}
