package models_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

type keys = map[string]any

// checkpoint copies a tiny checkpoint, with its config changed. A nil value removes its key.
func checkpoint(t testing.TB, family string, changes keys) string {
	t.Helper()
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS(testkit.Data(t, "checkpoints", family))))
	config := testkit.ReadJSON[keys](t, filepath.Join(dir, "config.json"))
	maps.Copy(config, changes)
	maps.DeleteFunc(config, func(key string, value any) bool { _, changed := changes[key]; return changed && value == nil })
	text, err := json.MarshalIndent(config, "", " ")
	testkit.Must(t, err)
	testkit.Write(t, filepath.Join(dir, "config.json"), text)
	return dir
}

func rewriteWeights(t *testing.T, dir string, change func([]safetensors.Tensor) []safetensors.Tensor) string {
	t.Helper()
	path := filepath.Join(dir, "model.safetensors")
	file, err := safetensors.Open(path)
	testkit.Must(t, err)
	var written bytes.Buffer
	testkit.Must(t, safetensors.Write(&written, change(file.Tensors)))
	testkit.Must(t, file.Close())
	testkit.Write(t, path, written.Bytes())
	return dir
}

func openError(t *testing.T, name string) error {
	t.Helper()
	model, err := models.Open(t.Context(), name, models.Options{})
	if err == nil {
		testkit.Must(t, model.Close())
	}
	return err
}

func TestTransformers4KeysReadLikeTransformers5s(t *testing.T) {
	for family, older := range map[string]keys{
		"llama": {"rope_parameters": nil, "dtype": nil, "torch_dtype": "bfloat16", "rope_theta": 500.0, "rope_scaling": keys{
			"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64,
		}},
		"qwen3_moe": {"rope_parameters": nil, "rope_theta": 10000, "num_local_experts": nil, "num_experts": 6, "sliding_window": 8},
	} {
		got, want := testkit.Model(t, checkpoint(t, family, older)).Config, testkit.Model(t, checkpoint(t, family, nil)).Config
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", family, got, want)
		}
	}
}

func TestAConfigSavedOnWindowsReadsTheSame(t *testing.T) {
	dir := checkpoint(t, "qwen3", nil)
	want, path := testkit.Model(t, dir).Config, filepath.Join(dir, "config.json")
	text := bytes.ReplaceAll(testkit.Read(t, path), []byte("\n"), []byte("\r\n\r\n"))
	utf16 := []byte{0xff, 0xfe}
	for _, b := range text {
		utf16 = append(utf16, b, 0)
	}
	for _, saved := range [][]byte{append([]byte("\uFEFF"), text...), utf16} {
		testkit.Write(t, path, saved)
		if got := testkit.Model(t, dir).Config; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestWhatIsNotImplementedIsRefusedByName(t *testing.T) {
	for word, changes := range map[string]keys{
		"qwen3_next":                     {"model_type": "qwen3_next", "hidden_size": []int{1, 2}},
		"LlamaForSequenceClassification": {"architectures": []string{"LlamaForSequenceClassification"}},
		"attention_bias":                 {"attention_bias": true},
		"mlp_bias":                       {"mlp_bias": true},
		"gelu":                           {"hidden_act": "gelu"},
		"awq":                            {"quantization_config": keys{"quant_method": "awq"}},
		"yarn":                           {"rope_parameters": keys{"rope_type": "yarn"}},
		"linear":                         {"rope_parameters": nil, "rope_scaling": keys{"type": "linear", "factor": 2}},
		"partial_rotary_factor":          {"partial_rotary_factor": 0.5},
		"linear_attention":               {"layer_types": []string{"full_attention", "linear_attention"}},
		"mlp_only_layers":                {"mlp_only_layers": []int{0}},
	} {
		testkit.WantError(t, openError(t, checkpoint(t, "llama", changes)), problem.ExitRefused, word)
	}
	biased := rewriteWeights(t, checkpoint(t, "llama", nil), func(tensors []safetensors.Tensor) []safetensors.Tensor {
		return append(tensors, safetensors.Tensor{Name: "model.layers.0.self_attn.q_proj.bias", DType: "BF16", Shape: []int{1}, Data: []byte{0, 0}})
	})
	testkit.WantError(t, openError(t, biased), problem.ExitRefused, "q_proj.bias")
}

func TestASlidingWindowIsRefusedOnlyInReach(t *testing.T) {
	config := testkit.Model(t, testkit.Data(t, "checkpoints", "mistral")).Config // its window is 300
	testkit.Must(t, config.CheckRequest(make([]int32, 290), 11))
	testkit.WantError(t, config.CheckRequest(make([]int32, 290), 12), problem.ExitRefused, "sliding_window", "300")
}

func TestInconsistentCheckpointsAreBadInput(t *testing.T) {
	for word, changes := range map[string]keys{
		"has shape [131 48], but config.json calls for [132 48]": {"vocab_size": 132},
		"model.layers.2.input_layernorm.weight":                  {"num_hidden_layers": 3},
		"has no place":                                           {"num_hidden_layers": 1},
		"num_key_value_heads (3)":                                {"num_key_value_heads": 3},
		"hidden_size is 0 or missing":                            {"hidden_size": 0},
		"num_hidden_layers is 1000000000":                        {"num_hidden_layers": 1_000_000_000},
		`"vocab_size" cannot be this JSON string`:                {"vocab_size": "many"},
		"model_type is missing":                                  {"model_type": nil},
	} {
		testkit.WantError(t, openError(t, checkpoint(t, "llama", changes)), problem.ExitBadInput, word)
	}
	sharded := checkpoint(t, "mistral", nil)
	shards, _ := filepath.Glob(filepath.Join(sharded, "model-00002-*"))
	testkit.Must(t, os.Remove(shards[0]))
	testkit.WantError(t, openError(t, sharded), problem.ExitBadInput, shards[0])
	testkit.Write(t, filepath.Join(sharded, "model.safetensors.index.json"), `{"weight_map": {"w": "../elsewhere"}}`)
	testkit.WantError(t, openError(t, sharded), problem.ExitBadInput, "outside")
	testkit.WantError(t, openError(t, t.TempDir()), problem.ExitBadInput, "no config.json")
	testkit.WantError(t, openError(t, "./no/such/folder"), problem.ExitBadInput, "does not exist")
	testkit.WantError(t, openError(t, "seeded:smal"), problem.ExitBadInput, "did you mean seeded:small?")
}

func TestWiderWeightsBecomeBF16OnlyIfNoBitIsLost(t *testing.T) {
	widened := func(nudge uint32) string {
		return rewriteWeights(t, checkpoint(t, "llama", nil), func(tensors []safetensors.Tensor) []safetensors.Tensor {
			for i, tensor := range tensors {
				var wide []uint32
				for _, bits := range mapped.As[uint16](tensor.Data) {
					wide = append(wide, uint32(bits)<<16+nudge)
				}
				tensors[i].DType, tensors[i].Data = "F32", mapped.Bytes(wide)
			}
			return tensors
		})
	}
	narrowed, original := testkit.Model(t, widened(0)).Weights.All(), testkit.Model(t, checkpoint(t, "llama", nil)).Weights.All()
	for _, tensor := range slices.Concat(narrowed, original) {
		tensor.Unload() // which must lose nothing, whether the values are in a file or not
	}
	if !slices.EqualFunc(narrowed, original, func(a, b *models.Tensor) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) }) {
		t.Error("the weights changed")
	}
	for _, tensor := range testkit.Model(t, widened(1)).Weights.All() {
		if tensor.Type.String() != "F32" || tensor.Data[0] != 1 {
			t.Fatalf("%s is %s, and has lost its lowest bit", tensor.Name, tensor.Type)
		}
	}
}

func TestATiedCheckpointMayStoreOnlyItsHead(t *testing.T) {
	renamed := rewriteWeights(t, checkpoint(t, "qwen3", nil), func(tensors []safetensors.Tensor) []safetensors.Tensor {
		at := slices.IndexFunc(tensors, func(tensor safetensors.Tensor) bool { return tensor.Name == "model.embed_tokens.weight" })
		tensors[at].Name = "lm_head.weight"
		return tensors
	})
	got, want := testkit.Model(t, renamed).Weights, testkit.Model(t, checkpoint(t, "qwen3", nil)).Weights
	if got.Head != got.Embedding || !bytes.Equal(got.Head.Data, want.Head.Data) {
		t.Error("the head is not the embedding too")
	}
}

func TestAbsentKeysHaveTransformersDefaults(t *testing.T) {
	// Each default shows in the shape that the config calls for, or in the rule that it breaks.
	for _, c := range []struct{ family, key, words string }{
		{"llama", "hidden_size", "calls for [131 4096]"},
		{"llama", "num_key_value_heads", "calls for [64 48]"},
		{"mistral", "num_key_value_heads", "num_key_value_heads (8)"},
		{"qwen2", "num_key_value_heads", "num_key_value_heads (32)"},
		{"qwen3", "head_dim", "calls for [512 48]"},
		{"qwen3_moe", "num_key_value_heads", "calls for [64 48]"},
		{"qwen3_moe", "moe_intermediate_size", "calls for [768 48]"},
	} {
		testkit.WantError(t, openError(t, checkpoint(t, c.family, keys{c.key: nil})), problem.ExitBadInput, c.words)
	}
}

func TestPresetsHaveThePublishedParameterCounts(t *testing.T) {
	// As the Hub counts them for each model, with a tied head counted once.
	for name, want := range map[string]int64{
		"seeded:qwen3-0.6b": 596_049_920, "seeded:qwen3-4b": 4_022_468_096, "seeded:mistral-7b": 7_248_023_552, "seeded:qwen3-30b-a3b": 30_532_122_624,
		"seeded:qwen2.5-0.5b": 494_032_768, "seeded:qwen2.5-7b": 7_615_616_512,
	} {
		var got int64
		for _, tensor := range testkit.Model(t, name).Weights.All() {
			got += tensor.Bytes() / int64(tensor.Type.Size(1))
		}
		if got != want {
			t.Errorf("%s has %d parameters, want %d", name, got, want)
		}
	}
}

func TestAnExportOpensAsTheSameModel(t *testing.T) {
	for _, name := range []string{"seeded:tiny", "seeded:tiny-moe", "seeded:tiny-qwen2", "seeded:tiny-hybrid", "seeded:tiny-hybrid-moe"} {
		seeded, dir := testkit.Model(t, name), filepath.Join(t.TempDir(), "new")
		testkit.Must(t, seeded.Export(t.Context(), dir))
		exported := testkit.Model(t, dir)
		if !reflect.DeepEqual(exported.Config, seeded.Config) {
			t.Fatalf("got %+v, want %+v", exported.Config, seeded.Config)
		}
		for i, tensor := range seeded.Weights.All() {
			want := tensor.Data
			if tensor.Seed != nil {
				want = make([]byte, tensor.Bytes())
				tensor.Seed.Fill(want, 0)
			}
			if !slices.Equal(exported.Weights.All()[i].Data, want) {
				t.Errorf("%s differs", tensor.Name)
			}
		}
		var squares float64
		for i := range 256 * 128 {
			squares += math.Pow(float64(bf16.At(exported.Weights.Embedding.Data, i)), 2)
		}
		if deviation := math.Sqrt(squares / (256 * 128)); math.Abs(deviation-1) > 0.02 {
			t.Errorf("the embedding's deviation is %g, want 1", deviation)
		}
		testkit.WantError(t, seeded.Export(t.Context(), dir), problem.ExitBadInput, "exists")
	}
}

func TestTheDigestFollowsTheContents(t *testing.T) {
	digest := func(name string) string {
		sum, err := testkit.Model(t, name).Digest(t.Context())
		testkit.Must(t, err)
		return sum
	}
	changed := rewriteWeights(t, checkpoint(t, "llama", nil), func(tensors []safetensors.Tensor) []safetensors.Tensor {
		tensors[0].Data = make([]byte, len(tensors[0].Data))
		return tensors
	})
	if one := digest(checkpoint(t, "llama", nil)); one != digest(checkpoint(t, "llama", nil)) || one == digest(changed) || digest("seeded:tiny") == digest("seeded:small") {
		t.Error("equal models must have equal digests, and others not")
	}
}

func FuzzConfig(f *testing.F) {
	dir := checkpoint(f, "qwen3_moe", nil)
	path := filepath.Join(dir, "config.json")
	f.Add(testkit.Read(f, path))
	f.Fuzz(func(t *testing.T, config []byte) {
		testkit.Write(t, path, config)
		if err := openError(t, dir); problem.ExitCode(err) == problem.ExitIncomplete {
			t.Errorf("neither bad input nor a refusal: %v", err)
		}
	})
}
