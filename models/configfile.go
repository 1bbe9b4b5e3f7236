package models

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/models/internal/family"
)

const (
	configName     = "config.json"
	maxConfigBytes = 1 << 20
	otherEngine    = "choose another checkpoint, or run this one through its own engine as a command arm"
	recurrentLayer = "linear_attention"
)

// configFile is config.json, with the keys of both transformers 4 and 5.
type configFile struct {
	ModelType     Family   `json:"model_type"`
	Architectures []string `json:"architectures"`
	TorchDType    string   `json:"torch_dtype"`

	Vocabulary int     `json:"vocab_size"`
	Hidden     int     `json:"hidden_size"`
	MLP        int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	KVHeads    *int    `json:"num_key_value_heads"`
	HeadSize   *int    `json:"head_dim"`
	Context    int     `json:"max_position_embeddings"`
	NormEps    float64 `json:"rms_norm_eps"`
	TiedHead   bool    `json:"tie_word_embeddings"`
	Activation string  `json:"hidden_act"`

	RopeTheta      float64   `json:"rope_theta"`
	RopeScaling    *ropeFile `json:"rope_scaling,omitempty"`
	RopeParameters *ropeFile `json:"rope_parameters,omitempty"`
	RotaryShare    float64   `json:"partial_rotary_factor,omitempty"`

	Window     *int     `json:"sliding_window"`
	UseWindow  bool     `json:"use_sliding_window,omitempty"`
	LayerTypes []string `json:"layer_types,omitempty"`

	AttentionBias bool `json:"attention_bias,omitempty"`
	MLPBias       bool `json:"mlp_bias,omitempty"`

	ExpertMLP        int   `json:"moe_intermediate_size,omitempty"`
	Experts          int   `json:"num_experts,omitempty"`
	LocalExperts     int   `json:"num_local_experts,omitempty"`
	ActiveExperts    int   `json:"num_experts_per_tok,omitempty"`
	NormalizeRouting bool  `json:"norm_topk_prob,omitempty"`
	SparseStep       int   `json:"decoder_sparse_step,omitempty"`
	DenseLayers      []int `json:"mlp_only_layers,omitempty"`
	SharedMLP        int   `json:"shared_expert_intermediate_size,omitempty"`

	OutputGate        *bool `json:"attn_output_gate,omitempty"`
	AttentionInterval int   `json:"full_attention_interval,omitempty"`
	KeyHeads          int   `json:"linear_num_key_heads,omitempty"`
	KeySize           int   `json:"linear_key_head_dim,omitempty"`
	ValueHeads        int   `json:"linear_num_value_heads,omitempty"`
	ValueSize         int   `json:"linear_value_head_dim,omitempty"`
	Taps              int   `json:"linear_conv_kernel_dim,omitempty"`
}

type ropeFile struct {
	RopeType        string  `json:"rope_type"`
	Type            string  `json:"type"`
	Theta           float64 `json:"rope_theta"`
	RotaryShare     float64 `json:"partial_rotary_factor"`
	Factor          float64 `json:"factor"`
	LowFreqFactor   float64 `json:"low_freq_factor"`
	HighFreqFactor  float64 `json:"high_freq_factor"`
	OriginalContext float64 `json:"original_max_position_embeddings"`
}

func readConfig(path string) (Config, error) {
	data, err := textfile.Read(path, maxConfigBytes)
	if err != nil {
		return Config{}, err
	}
	config, err := parseConfig(data)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return Config{}, fmt.Errorf("%s: %w; %s", path, err, otherEngine)
	case err != nil:
		return Config{}, problem.BadInput("%s: %w; correct the file or fetch it again", path, err)
	}
	return config, nil
}

func parseConfig(data []byte) (Config, error) {
	name, err := parseFamily(data)
	if err != nil {
		return Config{}, err
	}
	file, err := decodeConfig(name, data)
	if err != nil {
		return Config{}, err
	}
	if option := file.unimplemented(); option != "" {
		return Config{}, problem.Refused("%s is not implemented", option)
	}
	config := file.config()
	return config, config.validate()
}

// decodeConfig fills in the family's defaults, and takes the language model's keys from text_config if they are there.
func decodeConfig(name Family, data []byte) (*configFile, error) {
	var outer struct {
		Text          json.RawMessage `json:"text_config"`
		Architectures []string        `json:"architectures"`
		TiedHead      bool            `json:"tie_word_embeddings"`
	}
	if err := textfile.DecodeJSON(data, &outer); err != nil {
		return nil, err
	}
	if name.traits().Multimodal && bytes.HasPrefix(outer.Text, []byte("{")) {
		data = outer.Text
	}
	file := &configFile{NormEps: 1e-6, RopeTheta: 1e4, Activation: "silu"}
	err := cmp.Or(textfile.DecodeJSON([]byte(name.traits().Defaults), file), textfile.DecodeJSON(data, file))
	file.ModelType, file.Architectures, file.TiedHead = name, outer.Architectures, file.TiedHead || outer.TiedHead
	return file, err
}

// parseFamily reads only the keys that rule a model out, since other architectures give the rest other types.
func parseFamily(data []byte) (Family, error) {
	var file struct {
		ModelType Family `json:"model_type"`
		Quantized *struct {
			Method string `json:"quant_method"`
		} `json:"quantization_config"`
		MLXQuantized *struct{} `json:"quantization"`
	}
	if err := textfile.DecodeJSON(data, &file); err != nil {
		return "", err
	}
	switch _, known := family.Named(string(file.ModelType)); {
	case file.ModelType == "":
		return "", errors.New("model_type is missing")
	case !known:
		return "", problem.Refused("architecture %q is not implemented (only %s are)", file.ModelType, family.Names())
	case file.Quantized != nil:
		return "", problem.Refused("quantization_config (%q) is not implemented: use BF16, F16 or F32 safetensors, or a GGUF file", file.Quantized.Method)
	case file.MLXQuantized != nil:
		return "", problem.Refused("quantization is not implemented: use BF16, F16 or F32 safetensors, or a GGUF file")
	}
	return Family(file.ModelType.traits().Name), nil
}

func (f *configFile) rope() *ropeFile { return cmp.Or(f.RopeScaling, f.RopeParameters, &ropeFile{}) }

func (f *configFile) rotaryShare() float64 { return cmp.Or(f.rope().RotaryShare, f.RotaryShare, 1) }

func (r *ropeFile) kind() string { return cmp.Or(r.RopeType, r.Type, "default") }

// unimplemented names an option that would change the forward and that we lack, or returns "".
func (f *configFile) unimplemented() string {
	traits := f.ModelType.traits()
	for _, layer := range f.LayerTypes {
		if layer != "full_attention" && layer != "sliding_attention" && (layer != recurrentLayer || !traits.DeltaNet) {
			return fmt.Sprintf("layer_types %q", layer)
		}
	}
	switch rope := f.rope(); {
	case len(f.Architectures) > 0 && !slices.ContainsFunc(f.Architectures, f.ModelType.generatesWith):
		return fmt.Sprintf("architecture %q", f.Architectures[0])
	case f.AttentionBias:
		return "attention_bias"
	case f.MLPBias:
		return "mlp_bias"
	case f.Activation != "silu" && f.Activation != "swish":
		return fmt.Sprintf("hidden_act %q", f.Activation)
	case rope.kind() != "default" && rope.kind() != "llama3":
		return fmt.Sprintf("rope_type %q (rope_scaling)", rope.kind())
	case f.rotaryShare() != 1 && !traits.PartialRotary:
		return "partial_rotary_factor"
	case f.OutputGate != nil && *f.OutputGate != traits.GatedAttention:
		return fmt.Sprintf("attn_output_gate %t", *f.OutputGate)
	case f.SparseStep > 1:
		return "decoder_sparse_step"
	case len(f.DenseLayers) > 0:
		return "mlp_only_layers"
	}
	return ""
}

func (f *configFile) config() Config {
	c := Config{
		Family: f.ModelType, Vocabulary: f.Vocabulary, Hidden: f.Hidden, MLP: f.MLP, Layers: f.Layers, Heads: f.Heads,
		KVHeads: *cmp.Or(f.KVHeads, &f.Heads), Context: f.Context, NormEps: f.NormEps, TiedHead: f.TiedHead,
		RopeTheta: cmp.Or(f.rope().Theta, cmp.Or(f.RopeParameters, &ropeFile{}).Theta, f.RopeTheta),
	}
	c.HeadSize = *cmp.Or(f.HeadSize, new(c.Hidden/max(c.Heads, 1)))
	c.setRotated(int(float64(c.HeadSize) * f.rotaryShare()))
	if rope := f.rope(); rope.kind() == "llama3" {
		c.RopeScaling = &RopeScaling{rope.Factor, rope.LowFreqFactor, rope.HighFreqFactor, rope.OriginalContext}
	}
	if f.Window != nil && (c.Family.traits().AlwaysSlides || f.UseWindow || slices.Contains(f.LayerTypes, "sliding_attention")) {
		c.Window = *f.Window
	}
	if c.Family.traits().Mixture {
		c.MLP, c.Experts = f.ExpertMLP, cmp.Or(f.LocalExperts, f.Experts)
		c.ActiveExperts, c.NormalizeRouting = f.ActiveExperts, f.NormalizeRouting
	}
	if c.Family.traits().SharedExpert {
		c.SharedMLP, c.NormalizeRouting = f.SharedMLP, true
	}
	if c.Family.traits().DeltaNet {
		c.DeltaNet = DeltaNet{KeyHeads: f.KeyHeads, KeySize: f.KeySize, ValueHeads: f.ValueHeads, ValueSize: f.ValueSize, Taps: f.Taps}
		c.setRecurrent(allButEvery(f.AttentionInterval))
		if f.LayerTypes != nil {
			c.setRecurrent(func(layer int) bool { return layer < len(f.LayerTypes) && f.LayerTypes[layer] == recurrentLayer })
		}
	}
	return c
}
