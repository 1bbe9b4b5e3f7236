package models

import (
	"context"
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
	for _, name := range []string{configName, weightsName, indexName} {
		if path := filepath.Join(dir, name); exists(path) {
			return problem.BadInput("%s exists: remove it, or export to another folder", path)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return problem.BadInput("cannot export (%w): choose a folder that you can write to", err)
	}
	config, err := presetJSON(m.Config)
	if err != nil {
		return err
	}
	weights := filepath.Join(dir, weightsName)
	if err := atomicfile.Write(weights, func(w io.Writer) error { return writeWeights(ctx, w, seededWeights(m.Config).All()) }); err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(filepath.Join(dir, configName), config); err != nil {
		_ = os.Remove(weights)
		return err
	}
	return nil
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
