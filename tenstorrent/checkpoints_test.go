package tenstorrent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

// A family is a checkpoint in whole tiles, which those in the module's testdata are not.
type family struct {
	name, class                                           string
	layers, hidden, mlp, heads, kvHeads, size, vocabulary int
	tied                                                  bool
	extra                                                 map[string]any
}

const ropeTheta = 500

var families = []family{
	{"llama", "LlamaForCausalLM", 2, 96, 160, 3, 1, 32, 131, true, map[string]any{"rope_scaling": map[string]any{
		"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 16,
	}}},
	{"mistral", "MistralForCausalLM", 2, 128, 256, 4, 2, 128, 256, false, nil},
	{"qwen3", "Qwen3ForCausalLM", 2, 128, 256, 2, 1, 64, 256, false, nil},
}

// checkpoint writes random weights. Unlike a preset's, the norms vary, so that mixing them up shows.
// The head has only distinctRows different rows, which repeat.
func (f family) checkpoint(t *testing.T, distinctRows int) *models.Model {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var tensors []safetensors.Tensor
	add := func(name string, mean, deviation float64, shape ...int) []byte {
		count := shape[0]
		if len(shape) == 2 {
			count *= shape[1]
		}
		data := make([]byte, count*bf16.Size)
		for i := range count {
			bf16.Put(data, i, float32(mean+deviation*random.NormFloat64()))
		}
		tensors = append(tensors, safetensors.Tensor{Name: name + ".weight", DType: "BF16", Shape: shape, Data: data})
		return data
	}
	addMatrix := func(name string, gain float64, outputs, inputs int) {
		add(name, 0, gain/math.Sqrt(float64(inputs)), outputs, inputs)
	}
	head := add("model.embed_tokens", 0, 1, f.vocabulary, f.hidden)
	if !f.tied {
		head = add("lm_head", 0, 1, f.vocabulary, f.hidden)
	}
	for i, period := 0, distinctRows*f.hidden*bf16.Size; i < len(head); i++ {
		head[i] = head[i%period]
	}
	add("model.norm", 0, 4/math.Sqrt(float64(f.hidden)), f.hidden)
	for i := range f.layers {
		at := fmt.Sprintf("model.layers.%d.", i)
		add(at+"input_layernorm", 1, 0.2, f.hidden)
		add(at+"post_attention_layernorm", 1, 0.2, f.hidden)
		if f.name == "qwen3" {
			add(at+"self_attn.q_norm", 2, 0.4, f.size)
			add(at+"self_attn.k_norm", 1, 0.2, f.size)
		}
		addMatrix(at+"self_attn.q_proj", 2, f.heads*f.size, f.hidden)
		addMatrix(at+"self_attn.k_proj", 1, f.kvHeads*f.size, f.hidden)
		addMatrix(at+"self_attn.v_proj", 1, f.kvHeads*f.size, f.hidden)
		addMatrix(at+"self_attn.o_proj", 1, f.hidden, f.heads*f.size)
		addMatrix(at+"mlp.gate_proj", 1, f.mlp, f.hidden)
		addMatrix(at+"mlp.up_proj", 1, f.mlp, f.hidden)
		addMatrix(at+"mlp.down_proj", 0.7, f.hidden, f.mlp)
	}

	config := map[string]any{
		"model_type": f.name, "architectures": []string{f.class}, "num_hidden_layers": f.layers, "hidden_size": f.hidden,
		"intermediate_size": f.mlp, "num_attention_heads": f.heads, "num_key_value_heads": f.kvHeads, "head_dim": f.size,
		"vocab_size": f.vocabulary, "tie_word_embeddings": f.tied, "max_position_embeddings": 512, "rope_theta": ropeTheta,
	}
	maps.Copy(config, f.extra)
	text, err := json.Marshal(config)
	testkit.Must(t, err)
	var file bytes.Buffer
	testkit.Must(t, safetensors.Write(&file, tensors))
	dir := t.TempDir()
	testkit.Write(t, filepath.Join(dir, "config.json"), text)
	testkit.Write(t, filepath.Join(dir, "model.safetensors"), file.Bytes())
	return testkit.Model(t, dir)
}
