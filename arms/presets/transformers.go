package presets

import "github.com/capbench/capbench/records"

func transformers() Preset {
	script, _ := scriptPath("transformers_engine.py") // Install reports the error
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
