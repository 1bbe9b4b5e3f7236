package presets

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
)

//go:embed *_engine.py
var scripts embed.FS

// scriptPath is in the user's cache folder, under a name that says which version of the script it is.
func scriptPath(name string) (string, error) {
	script, _ := scripts.ReadFile(name) // it is embedded
	folder, err := os.UserCacheDir()
	return filepath.Join(folder, "capbench", fmt.Sprintf("presets-%.6x", sha256.Sum256(script)), name), err
}

// Install writes the preset's script, if it has one.
func (p Preset) Install() error {
	for _, arg := range p.Args {
		if script, err := scripts.ReadFile(filepath.Base(arg)); err == nil {
			return p.install(filepath.Base(arg), script)
		}
	}
	return nil
}

func (p Preset) install(name string, script []byte) error {
	path, err := scriptPath(name)
	if kept, _ := os.ReadFile(path); err == nil && !bytes.Equal(kept, script) {
		err = atomicfile.WriteBytes(path, script)
	}
	if err != nil {
		return problem.BadInput("preset %s cannot write its script (%w): set XDG_CACHE_HOME to a folder that you can write to", p.Name, err)
	}
	return nil
}
