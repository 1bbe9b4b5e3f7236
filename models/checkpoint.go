package models

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/textfile"
)

const (
	weightsName   = "model.safetensors"
	indexName     = "model.safetensors.index.json"
	tokenizerName = "tokenizer.json"
)

// stored is a tensor and the file that it came from.
type stored struct {
	safetensors.Tensor
	path string
}

func openFolder(name, dir string) (*Model, error) {
	if !exists(filepath.Join(dir, configName)) {
		return nil, lacking(dir, configName)
	}
	config, err := readConfig(filepath.Join(dir, configName))
	if err != nil {
		return nil, err
	}
	model := &Model{Name: name, Config: config, Dir: dir}
	if err := model.loadWeights(); err != nil {
		_ = model.Close()
		return nil, err
	}
	return model, nil
}

func (m *Model) loadWeights() error {
	tensors, err := m.mapShards()
	if err != nil {
		return err
	}
	if head, present := tensors[headName]; present && m.Config.TiedHead {
		// transformers too keeps a stored head that differs from the embedding, whatever the config says.
		if m.Config.TiedHead = bytes.Equal(head.Data, tensors[embeddingName].Data); m.Config.TiedHead {
			delete(tensors, headName)
		}
	}
	m.Weights = layOut(m.Config)
	for _, tensor := range m.Weights.All() {
		found, present := tensors[tensor.Name]
		if !present {
			return missingTensor(m.Dir, tensor.Name, tensors)
		}
		tensor.inFile = found.DType == "BF16"
		if tensor.Data, err = found.asBF16(); err != nil {
			return err
		}
		if !slices.Equal(found.Shape, tensor.Shape) {
			return problem.BadInput("%s: tensor %s has shape %v, but %s calls for %v: use the config that came with these weights",
				found.path, tensor.Name, found.Shape, configName, tensor.Shape)
		}
		delete(tensors, tensor.Name)
	}
	return checkUnused(tensors)
}

func (m *Model) mapShards() (map[string]stored, error) {
	var err error
	if m.shards, err = shardNames(m.Dir); err != nil {
		return nil, err
	}
	tensors := map[string]stored{}
	for _, shard := range m.shards {
		path := filepath.Join(m.Dir, shard)
		file, err := safetensors.Open(path)
		if err != nil {
			return nil, err
		}
		m.files = append(m.files, file)
		for _, tensor := range file.Tensors {
			if first, repeated := tensors[tensor.Name]; repeated {
				return nil, problem.BadInput("tensor %q is in both %s and %s: download the checkpoint again", tensor.Name, first.path, path)
			}
			tensors[tensor.Name] = stored{tensor, path}
		}
	}
	return tensors, nil
}

// shardNames lists the files in dir that hold the weights.
func shardNames(dir string) ([]string, error) {
	if exists(filepath.Join(dir, weightsName)) {
		return []string{weightsName}, nil
	}
	path := filepath.Join(dir, indexName)
	if !exists(path) {
		return nil, lacking(dir, weightsName)
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := textfile.ReadJSON(path, safetensors.MaxHeaderBytes, &index); err != nil {
		return nil, err
	}
	names := slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return nil, problem.BadInput("%s: shard %q is outside the checkpoint's folder: correct weight_map", path, name)
		}
	}
	return names, nil
}

// lacking explains a missing file, naming the format that the folder holds in its place.
func lacking(dir, file string) error {
	entries, _ := os.ReadDir(dir) // an unreadable folder gets the plain message
	for _, entry := range entries {
		if isGGUF(entry.Name()) {
			return refuseGGUF(filepath.Join(dir, entry.Name()))
		}
		if file == weightsName && strings.HasPrefix(entry.Name(), "pytorch_model") {
			return problem.Refused("%s: PyTorch's pickle format is not implemented: save the model as safetensors", filepath.Join(dir, entry.Name()))
		}
	}
	return problem.BadInput("%s has no %s: give a folder that transformers' save_pretrained wrote", dir, file)
}

func missingTensor(dir, name string, unread map[string]stored) error {
	if prefix, _, isExpert := strings.Cut(name, "experts."); isExpert {
		if _, fused := unread[prefix+"experts.gate_up_proj"]; fused {
			return problem.Refused("%s: fused expert tensors (gate_up_proj) are not implemented: save with save_original_format=True", dir)
		}
	}
	return problem.BadInput("%s: %s calls for tensor %s, which the weights lack: use the config that came with them, or download them again",
		dir, configName, name)
}

// checkUnused makes sure that no weight is silently left out of the forward.
func checkUnused(tensors map[string]stored) error {
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		switch {
		case strings.HasSuffix(name, "rotary_emb.inv_freq"): // older checkpoints store what the config implies
		case strings.HasSuffix(name, "bias"):
			return problem.Refused("%s: tensor %q is a bias, and biases are not implemented: choose another checkpoint", tensors[name].path, name)
		default:
			return problem.BadInput("%s: tensor %q has no place in the model that %s describes: use the config that came with these weights",
				tensors[name].path, name, configName)
		}
	}
	return nil
}

// asBF16 returns the tensor's values. A wider type is converted only if that changes none of them.
func (s stored) asBF16() ([]byte, error) {
	var count int
	var at func(i int) float32
	switch s.DType {
	case "BF16":
		return s.Data, nil
	case "F16":
		count, at = len(s.Data)/2, func(i int) float32 { return bf16.FromHalf(binary.LittleEndian.Uint16(s.Data[2*i:])) }
	case "F32":
		count, at = len(s.Data)/4, func(i int) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(s.Data[4*i:])) }
	default:
		return nil, problem.Refused("%s: tensor %s is %q, which is not implemented: use a BF16 checkpoint", s.path, s.Name, s.DType)
	}
	converted := make([]byte, count*bf16.Size)
	for i := range count {
		value := at(i)
		if math.Float32bits(value)&0xffff != 0 {
			return nil, problem.Refused("%s: tensor %s is %s and would lose bits as BF16: convert the model first, with model.to(torch.bfloat16).save_pretrained(DIR)",
				s.path, s.Name, s.DType)
		}
		bf16.Put(converted, i, value)
	}
	return converted, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isGGUF(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".gguf") || strings.HasSuffix(name, "-gguf")
}

func refuseGGUF(name string) error {
	return problem.Refused("%s: GGUF is not implemented in the built-in engine: use the safetensors checkpoint that it was made from", name)
}
