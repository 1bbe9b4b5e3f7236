package models

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/capbench/capbench/internal/sys/digest"
	"github.com/capbench/capbench/models/internal/gguf"
)

// Digest identifies the model's contents. For a checkpoint it is the SHA-256 of what
// "sha256sum config.json model*.safetensors" prints, with a Clef's joint_head.safetensors and joint_head_config.json
// last. For a GGUF file it is that file's own SHA-256, and for a split one,
// that of what sha256sum prints for its parts. So it reads every weight, unless the file is as it was last time.
func (m *Model) Digest(ctx context.Context) (string, error) {
	hash := sha256.New()
	if m.Seeded() {
		config, err := presetJSON(m.Config)
		if err != nil {
			return "", err
		}
		hash.Write(config)
		tensors := m.Weights.All()
		if m.JointHead != nil {
			tensors = slices.Concat(tensors, m.JointHead.Tensors)
		}
		for _, tensor := range tensors {
			fmt.Fprintln(hash, tensor.Name, tensor.Seed)
			hash.Write(tensor.Data)
		}
		return fmt.Sprintf("%x", hash.Sum(nil)), nil
	}

	names := append([]string{configName}, m.shards...)
	if m.JointHead != nil {
		names = append(names, jointWeightsName, jointConfigName)
	}
	if m.gguf != nil {
		if len(m.gguf.Paths) == 1 {
			return digest.Remembered(ctx, m.Path())
		}
		names = gguf.Parts(filepath.Base(m.Path()))
	}
	sums := make([]string, len(names))
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range names {
		group.Go(func() (err error) {
			sums[i], err = digest.Remembered(ctx, filepath.Join(m.Dir, name))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	for i, name := range names {
		fmt.Fprintf(hash, "%s  %s\n", sums[i], name)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
