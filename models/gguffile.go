package models

import (
	"fmt"
	"path/filepath"

	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/models/internal/gguf"
	"github.com/capbench/capbench/models/internal/tokenize"
)

const (
	ggufEmbedding = "token_embd.weight"
	ggufHead      = "output.weight"
	ggufDivisors  = "rope_freqs.weight"
)

// openGGUF opens the model that has a part at path.
func openGGUF(name, path string) (*Model, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	model := &Model{Name: name, Dir: filepath.Dir(path), gguf: file}
	if err := model.loadGGUF(); err != nil {
		_ = model.Close()
		return nil, err
	}
	return model, nil
}

func (m *Model) loadGGUF() (err error) {
	b := &binding{where: m.Path(), config: "its metadata", remedy: "download or convert it again"}
	for _, tensor := range m.gguf.Tensors {
		b.add(tensor.Name, stored{tensor.Path, tensor.Type, tensor.Shape, tensor.Data})
	}
	if m.Config, err = ggufConfig(m.gguf, b.unused); err != nil {
		return err
	}
	if err := tokenize.CheckGGUF(m.gguf); err != nil {
		return err
	}
	m.Weights = layOut(m.Config)
	b.take(ggufEmbedding, m.Weights.Embedding)
	b.take("output_norm.weight", m.Weights.FinalNorm)
	if !m.Config.TiedHead {
		b.take(ggufHead, m.Weights.Head)
	}
	for i, layer := range m.Weights.Layers {
		takeGGUFLayer(b, fmt.Sprintf("blk.%d.", i), layer, m.Config.Family.traits().DeltaNet)
	}
	for i := range predictionLayers(m.gguf) {
		b.skip(fmt.Sprintf("blk.%d.", m.Config.Layers+i))
	}
	divisors := &Tensor{Shape: []int{m.Config.RotarySize() / 2}, Type: quant.F32}
	b.take(ggufDivisors, divisors)
	if divisors.Data != nil {
		m.Config.ropeDivisors = new(divisors.floats())
	}
	if err := b.finish(m.Weights); err != nil {
		return err
	}
	m.Weights.settleTypes()
	return nil
}

// takeGGUFLayer tries the plain names first, and then those of the tensors that a converter may fuse.
func takeGGUFLayer(b *binding, at string, layer Layer, hybrid bool) {
	b.take(at+"attn_norm.weight", layer.AttentionNorm)
	if d := layer.DeltaNet; d != nil {
		b.take(at+"attn_qkv.weight", d.QKV)
		b.take(at+"attn_gate.weight", d.Gate)
		b.take(at+"attn_qkv_gate.weight", d.QKV, d.Gate)
		b.take(at+"ssm_beta.weight", d.Beta)
		b.take(at+"ssm_alpha.weight", d.Alpha)
		b.take(at+"ssm_beta_alpha.weight", d.Beta, d.Alpha)
		b.take(at+"ssm_conv1d.weight", d.Convolution)
		b.take(at+"ssm_a", d.Decay)
		b.take(at+"ssm_dt.bias", d.AlphaBias)
		b.take(at+"ssm_norm.weight", d.Norm)
		b.take(at+"ssm_out.weight", d.Output)
	}
	for suffix, parts := range map[string][3]*Tensor{
		".weight": {layer.Query, layer.Key, layer.Value}, ".bias": {layer.QueryBias, layer.KeyBias, layer.ValueBias},
	} {
		b.take(at+"attn_q"+suffix, parts[0])
		b.take(at+"attn_k"+suffix, parts[1])
		b.take(at+"attn_v"+suffix, parts[2])
		b.take(at+"attn_qkv"+suffix, parts[:]...)
	}
	b.take(at+"attn_q_norm.weight", layer.QueryNorm)
	b.take(at+"attn_k_norm.weight", layer.KeyNorm)
	b.take(at+"attn_output.weight", layer.Output)

	if hybrid {
		b.take(at+"post_attention_norm.weight", layer.MLPNorm)
	}
	b.take(at+"ffn_norm.weight", layer.MLPNorm)
	b.take(at+"ffn_gate_inp.weight", layer.Router)
	b.take(at+"ffn_gate_inp_shexp.weight", layer.SharedGate)
	if layer.Shared != nil {
		takeGGUFMLPs(b, at, "_shexp.weight", *layer.Shared)
	}
	if layer.Router != nil {
		takeGGUFMLPs(b, at, "_exps.weight", layer.MLPs...)
	} else {
		takeGGUFMLPs(b, at, ".weight", layer.MLPs...)
	}
}

func takeGGUFMLPs(b *binding, at, suffix string, mlps ...MLP) {
	b.takeExperts(at+"ffn_gate"+suffix, mlps, MLP.gate)
	b.takeExperts(at+"ffn_up"+suffix, mlps, MLP.up)
	b.takeExperts(at+"ffn_gate_up"+suffix, mlps, MLP.gateAndUp)
	b.takeExperts(at+"ffn_down"+suffix, mlps, MLP.down)
}
