package models

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/atomicfile"
)

// Export writes a seeded model into dir as a checkpoint that transformers loads, so that other engines can run
// the same weights. It replaces no file, and leaves none behind if it fails.
func (m *Model) Export(ctx context.Context, dir string) error {
	if !m.Seeded() {
		return problem.BadInput("%s is a checkpoint already, in %s: export takes a preset such as %s", m.Name, m.Path(), DefaultPreset)
	}
	files := m.exportFiles(ctx)
	for _, file := range append(files, exportFile{name: indexName}) {
		if path := filepath.Join(dir, file.name); exists(path) {
			return problem.BadInput("%s exists: remove it, or export to another folder", path)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return problem.BadInput("cannot export (%w): choose a folder that you can write to", err)
	}
	for i, file := range files {
		if err := atomicfile.Write(filepath.Join(dir, file.name), file.write); err != nil {
			for _, written := range files[:i] {
				_ = os.Remove(filepath.Join(dir, written.name))
			}
			return err
		}
	}
	return nil
}

type exportFile struct {
	name  string
	write func(io.Writer) error
}

// exportFiles has the config last, since that is what makes a folder a checkpoint.
func (m *Model) exportFiles(ctx context.Context) []exportFile {
	files := []exportFile{{weightsName, func(w io.Writer) error { return writeWeights(ctx, w, seededWeights(m.Config).All()) }}}
	if head := m.JointHead; head != nil {
		files = append(files,
			exportFile{jointWeightsName, func(w io.Writer) error { return writeWeights(ctx, w, seededJointHead(head.Shape).Tensors) }},
			exportFile{jointConfigName, func(w io.Writer) error { return json.NewEncoder(w).Encode(head.Shape) }},
			exportFile{tokenizerName, writeByteTokenizer}, // a request cannot be given as ids
		)
	}
	return append(files, exportFile{configName, func(w io.Writer) error {
		config, err := presetJSON(m.Config)
		if err != nil {
			return err
		}
		_, err = w.Write(config)
		return err
	}})
}

// writeByteTokenizer writes a tokenizer.json that takes each byte as one token, as a preset does.
func writeByteTokenizer(w io.Writer) error {
	vocabulary := map[string]int{}
	for id := range 256 {
		vocabulary[fmt.Sprintf("<0x%02X>", id)] = id
	}
	return json.NewEncoder(w).Encode(map[string]any{
		"version": "1.0", "added_tokens": []any{}, "decoder": map[string]any{"type": "ByteFallback"},
		"model": map[string]any{"type": "BPE", "byte_fallback": true, "vocab": vocabulary, "merges": []any{}},
	})
}

func writeWeights(ctx context.Context, w io.Writer, tensors []*Tensor) error {
	header := make([]safetensors.Tensor, len(tensors))
	for i, tensor := range tensors {
		header[i] = safetensors.Tensor{Name: tensor.Name, DType: "BF16", Shape: tensor.Shape}
	}
	if err := safetensors.WriteHeader(w, header); err != nil {
		return err
	}
	buffer := make([]byte, 4<<20)
	for _, tensor := range tensors {
		for done := int64(0); done < tensor.Bytes(); {
			if err := ctx.Err(); err != nil {
				return err
			}
			piece := tensor.Data
			if tensor.Seed != nil {
				piece = buffer[:min(int64(len(buffer)), tensor.Bytes()-done)]
				tensor.Seed.Fill(piece, done/bf16.Size)
			}
			if _, err := w.Write(piece); err != nil {
				return err
			}
			done += int64(len(piece))
		}
	}
	return nil
}

// presetJSON writes a seeded model's config.json, which has neither a window nor RoPE scaling.
func presetJSON(c Config) ([]byte, error) {
	file := configFile{
		ModelType: Family(c.Family.traits().TextName()), Architectures: c.Family.traits().Architectures[:1], TorchDType: "bfloat16",
		Vocabulary: c.Vocabulary, Hidden: c.Hidden, MLP: c.MLP, Layers: c.Layers, Heads: c.Heads, KVHeads: &c.KVHeads,
		HeadSize: &c.HeadSize, Context: c.Context, NormEps: c.NormEps, TiedHead: c.TiedHead, Activation: "silu",
		RopeTheta: c.RopeTheta, Experts: c.Experts, ActiveExperts: c.ActiveExperts, NormalizeRouting: c.NormalizeRouting,
	}
	if c.Experts > 0 {
		file.ExpertMLP, file.SharedMLP = c.MLP, c.SharedMLP
	}
	if d := c.DeltaNet; c.Family.traits().DeltaNet {
		file.KeyHeads, file.KeySize, file.ValueHeads, file.ValueSize, file.Taps = d.KeyHeads, d.KeySize, d.ValueHeads, d.ValueSize, d.Taps
		file.AttentionInterval, file.RotaryShare = presetInterval, float64(c.RotarySize())/float64(c.HeadSize)
	}
	data, err := json.MarshalIndent(file, "", "  ")
	return append(data, '\n'), err
}
