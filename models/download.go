package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models/internal/gguf"
	"github.com/capbench/capbench/models/internal/hub"
)

// Cached returns the folder that the Hugging Face cache has for a model's id, or "" if it has none. It asks no server.
func Cached(id string) string {
	if !hub.IsID(id) {
		return ""
	}
	return hub.Open(id, nil).Snapshot()
}

// download brings a model's files into the shared Hugging Face cache and returns their folder.
func download(ctx context.Context, id string, progress hub.Progress) (string, error) {
	repo := hub.Open(id, progress)
	path, err := repo.Fetch(ctx, configName)
	if errors.Is(err, hub.ErrAbsent) {
		return "", problem.BadInput("model %q is not a folder, and the Hub has no %s under that id: check the spelling, or for GGUF name the file, as in %[1]s/FILE.gguf", id, configName)
	}
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(path)
	if err := downloadOptional(ctx, repo, jointConfigName); err != nil {
		return "", err
	}
	// A model that we would refuse is not worth gigabytes of download.
	if _, err := readFolderConfig(dir); err != nil {
		return "", err
	}
	if err := downloadWeights(ctx, repo, id, dir); err != nil {
		return "", err
	}
	if hasJointHead(dir) {
		if _, err := repo.Fetch(ctx, jointWeightsName); err != nil {
			return "", err
		}
	}
	return dir, downloadOptional(ctx, repo, tokenizerName, tokenizerConfigName, chatTemplateName)
}

func downloadOptional(ctx context.Context, repo *hub.Repo, names ...string) error {
	for _, name := range names {
		if _, err := repo.Fetch(ctx, name); err != nil && !errors.Is(err, hub.ErrAbsent) && !errors.Is(err, hub.ErrNotCached) {
			return err
		}
	}
	return nil
}

// ggufOnHub matches owner/name/file.gguf. A revision may follow the name or the file, and a colon may part those two.
var ggufOnHub = regexp.MustCompile(`^(?:hf://)?(\w[\w.-]*/\w[\w.-]*)(@\w[\w.-]*)?[/:]((?:\w[\w.+-]*/)*\w[\w.+-]*\.(?i:gguf))(@.+)?$`)

// downloadGGUF brings every part of a file into the cache, and returns the first one's path.
func downloadGGUF(ctx context.Context, name string, progress hub.Progress) (first string, err error) {
	match := ggufOnHub.FindStringSubmatch(name)
	id, file := match[1]+match[2]+match[4], match[3]
	if !hub.IsID(id) {
		return "", problem.BadInput("model %q does not exist, and %q is not a Hugging Face id: correct it", name, id)
	}
	repo := hub.Open(id, progress)
	for _, part := range gguf.Parts(file) {
		path, err := repo.Fetch(ctx, part)
		if err != nil {
			return "", fmt.Errorf("model %q is not a file on this machine; %w", name, err)
		}
		first = cmp.Or(first, path)
	}
	return first, nil
}

func downloadWeights(ctx context.Context, repo *hub.Repo, id, dir string) error {
	_, single := repo.Fetch(ctx, weightsName)
	if !errors.Is(single, hub.ErrAbsent) && !errors.Is(single, hub.ErrNotCached) {
		return single
	}
	switch _, err := repo.Fetch(ctx, indexName); {
	case errors.Is(single, hub.ErrNotCached) && err != nil:
		return single
	case errors.Is(err, hub.ErrAbsent):
		return problem.Refused("%s has no %s, and GGUF is the only other format that is implemented: name the file, as in %[1]s/FILE.gguf", id, weightsName)
	case err != nil:
		return err
	}
	shards, err := shardNames(dir)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if _, err := repo.Fetch(ctx, shard); err != nil {
			return err
		}
	}
	return nil
}
