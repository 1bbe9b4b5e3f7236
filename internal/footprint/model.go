package footprint

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/capbench/capbench/models"
)

var (
	firstOfSplit  = regexp.MustCompile(`^(.*)-00001(-of-\d{5}\.gguf)$`)
	jointHeadName = regexp.MustCompile(`^joint_head(\.safetensors|_config\.json)$`)
	weightsName   = regexp.MustCompile(`(?i)\.(safetensors|gguf|bin|pth?|ckpt|onnx|engine|npz|msgpack)$`)
)

// Model returns the file or folder that an engine in dir takes a model's name for, or "" if this machine has none.
// A Hugging Face id counts once it is in the cache.
func Model(name, dir string) string {
	if name == "" {
		return ""
	}
	if _, err := os.Stat(from(dir, name)); err == nil {
		return from(dir, name)
	}
	return models.Cached(name)
}

// partsOfModel returns the files of a model that has several, or nil. A checkpoint's are those of [models.Model.Digest],
// so that it has one digest whichever engine runs it.
func partsOfModel(path string) []string {
	dir, keep := path, weightsName.MatchString
	if split := firstOfSplit.FindStringSubmatch(filepath.Base(path)); split != nil {
		dir = filepath.Dir(path)
		keep = func(name string) bool {
			return strings.HasPrefix(name, split[1]+"-") && strings.HasSuffix(name, split[2])
		}
	}
	entries, _ := os.ReadDir(dir) // it may be a file
	named := func(keep func(string) bool) (paths []string) {
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); keep(entry.Name()) && isFile(path) {
				paths = append(paths, path)
			}
		}
		return paths
	}
	if dir != path {
		return named(keep)
	}
	weights := named(func(name string) bool {
		return strings.HasPrefix(name, "model") && strings.HasSuffix(name, ".safetensors")
	})
	if weights == nil {
		weights = named(keep)
	} else {
		weights = append(weights, named(jointHeadName.MatchString)...)
	}
	if weights == nil {
		return named(func(name string) bool { return !strings.HasPrefix(name, ".") })
	}
	return slices.Concat(named(func(name string) bool { return name == "config.json" }), weights)
}

// digestOfParts is the SHA-256 of what sha256sum prints for the files.
func digestOfParts(ctx context.Context, paths []string) string {
	sums := make([]string, len(paths))
	var group errgroup.Group
	group.SetLimit(8)
	for i, path := range paths {
		group.Go(func() error {
			sums[i] = fileDigest(ctx, path)
			return nil
		})
	}
	_ = group.Wait() // a failure leaves its sum empty
	if slices.Contains(sums, "") {
		return ""
	}
	hash := sha256.New()
	for i, path := range paths {
		fmt.Fprintf(hash, "%s  %s\n", sums[i], filepath.Base(path))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
