package models

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/capbench/capbench/internal/sys/digest"
)

// Digest identifies the model's contents. For a checkpoint it is the SHA-256 of what
// "sha256sum config.json model*.safetensors" prints, so it reads every weight once.
func (m *Model) Digest(ctx context.Context) (string, error) {
	hash := sha256.New()
	if m.Seeded() {
		config, err := presetJSON(m.Config)
		if err != nil {
			return "", err
		}
		hash.Write(config)
		for _, tensor := range m.Weights.All() {
			fmt.Fprintln(hash, tensor.Name, tensor.Seed)
			hash.Write(tensor.Data)
		}
		return fmt.Sprintf("%x", hash.Sum(nil)), nil
	}

	names := append([]string{configName}, m.shards...)
	sums := make([]string, len(names))
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range names {
		group.Go(func() (err error) {
			sums[i], err = digest.File(ctx, filepath.Join(m.Dir, name))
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
