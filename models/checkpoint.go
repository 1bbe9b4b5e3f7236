package models

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/textfile"
)

const (
	weightsName   = "model.safetensors"
	indexName     = "model.safetensors.index.json"
	tokenizerName = "tokenizer.json"
)

func readFolderConfig(dir string) (Config, error) {
	if err := refuseQuantisedClef(dir); err != nil {
		return Config{}, err
	}
	return readConfig(filepath.Join(dir, configName))
}

func (m *Model) loadWeights() error {
	b := &binding{where: m.Dir, config: configName, remedy: "use the config that came with these weights, or download them again", narrow: true}
	if err := m.mapShards(b); err != nil {
		return err
	}
	if m.Config.Family.traits().Multimodal {
		b.skip("model.visual.", "visual.", "mtp.", "model.mtp.")
	}
	if m.Config.TiedHead {
		m.Config.TiedHead = tieHead(b.unused)
	}
	m.Weights = layOut(m.Config)
	for _, tensor := range m.Weights.All() {
		b.take(tensor.Name, tensor)
	}
	for i, layer := range m.Weights.Layers {
		b.takeExperts(layerPrefix(i)+"mlp.experts.gate_up_proj", layer.MLPs, MLP.gateAndUp)
		b.takeExperts(layerPrefix(i)+"mlp.experts.down_proj", layer.MLPs, MLP.down)
	}
	if err := b.finish(m.Weights); err != nil {
		return err
	}
	m.Weights.fromTransformers(m.Config)
	m.Weights.settleTypes()
	return m.loadJointHead()
}

// tieHead leaves a tied model's one table under the embedding's name, whichever names it is stored under. It reports
// false for a head that differs from the embedding, which transformers too keeps, whatever the config says.
func tieHead(tensors map[string]stored) bool {
	head, hasHead := tensors[headName]
	embedding, hasEmbedding := tensors[embeddingName]
	switch {
	case hasHead && !hasEmbedding:
		tensors[embeddingName] = head
	case hasHead && !bytes.Equal(head.data, embedding.data):
		return false
	}
	delete(tensors, headName)
	return true
}

func (m *Model) mapShards(b *binding) (err error) {
	if m.shards, err = shardNames(m.Dir); err != nil {
		return err
	}
	for _, shard := range m.shards {
		path := filepath.Join(m.Dir, shard)
		file, err := safetensors.Open(path)
		if err != nil {
			return err
		}
		m.files = append(m.files, file)
		for _, tensor := range file.Tensors {
			name := strings.Replace(tensor.Name, "model.language_model.", "model.", 1)
			b.add(name, stored{path, tensor.DType, tensor.Shape, tensor.Data})
		}
	}
	return nil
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
