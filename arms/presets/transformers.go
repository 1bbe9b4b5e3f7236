package presets

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the script
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/records"
)

//go:embed transformers_engine.py
var transformersEngine []byte

// scriptPath is in the user's cache folder, under a name that says which version of the script it is.
func scriptPath() (string, error) {
	folder, err := os.UserCacheDir()
	return filepath.Join(folder, "capbench", fmt.Sprintf("presets-%.6x", sha256.Sum256(transformersEngine)), "transformers_engine.py"), err
}

func transformers() Preset {
	script, _ := scriptPath() // Install reports the error
	return Preset{
		Name: "transformers", Summary: "Hugging Face transformers: eager, compiled, and compiled with CUDA graphs", Example: "Qwen/Qwen3-0.6B",
		Program: []string{"python3"}, Args: []string{script}, VersionArgs: []string{script, "--version"},
		Warmup: 2, // the first call compiles, and the second may still record
		Device: "cuda", ReadsChats: true,
		Arms: []Arm{
			{Name: "eager", Summary: "generate with a static cache", Args: []string{"eager"}, Match: records.MatchNearTie, Replays: records.ReplaysForbidden},
			{Name: "compiled", Summary: "torch.compile without graphs", Args: []string{"compiled"}, Match: records.MatchNearTie, Replays: records.ReplaysForbidden,
				AcceleratorOnly: "compiling in transformers' generate"},
			{Name: "captured", Summary: "torch.compile with CUDA graphs", Args: []string{"captured"}, Match: records.MatchNearTie, Replays: records.ReplaysRequired,
				AcceleratorOnly: cudaGraphs},
		},
	}
}

// Install writes the preset's script, if it has one.
func (p Preset) Install() error {
	path, err := scriptPath()
	if !slices.Contains(p.Args, path) {
		return nil
	}
	if kept, _ := os.ReadFile(path); err == nil && !bytes.Equal(kept, transformersEngine) {
		err = atomicfile.WriteBytes(path, transformersEngine)
	}
	if err != nil {
		return problem.BadInput("preset %s cannot write its script (%w): set XDG_CACHE_HOME to a folder that you can write to", p.Name, err)
	}
	return nil
}
