package models

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models/internal/gguf"
)

func openFolder(name, dir string) (*Model, error) {
	if !exists(filepath.Join(dir, configName)) {
		return openOnlyGGUF(name, dir)
	}
	config, err := readFolderConfig(dir)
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

// ggufModels lists the models in a folder, each by its first part, without the vision towers that lie beside some.
func ggufModels(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // an unreadable folder gets the message of one without a config
	for _, entry := range entries {
		if name := entry.Name(); gguf.IsName(name) && !strings.Contains(name, "mmproj") && !strings.HasPrefix(name, ".") {
			names = append(names, gguf.Parts(name)[0])
		}
	}
	return slices.Compact(names)
}

// openOnlyGGUF opens a folder that has no config.json.
func openOnlyGGUF(name, dir string) (*Model, error) {
	switch names := ggufModels(dir); len(names) {
	case 0:
		return nil, lacking(dir, configName)
	case 1:
		return openGGUF(name, filepath.Join(dir, names[0]))
	default:
		return nil, problem.BadInput("%s holds %d GGUF models: give one of them, such as %s", dir, len(names), filepath.Join(name, names[0]))
	}
}

// lacking explains a missing file, naming the format that the folder holds in its place.
func lacking(dir, file string) error {
	if names := ggufModels(dir); len(names) > 0 {
		return problem.BadInput("%s has no %s: for its GGUF model, give the file, %s", dir, file, filepath.Join(dir, names[0]))
	}
	entries, _ := os.ReadDir(dir) // an unreadable folder gets the plain message
	for _, entry := range entries {
		if file == weightsName && strings.HasPrefix(entry.Name(), "pytorch_model") {
			return problem.Refused("%s: PyTorch's pickle format is not implemented: save the model as safetensors", filepath.Join(dir, entry.Name()))
		}
	}
	return problem.BadInput("%s has no %s: give a folder that transformers' save_pretrained wrote, or a GGUF file", dir, file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
