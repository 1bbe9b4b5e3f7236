package presets

import "github.com/capbench/capbench/records"

func torch() Preset {
	script, _ := scriptPath("torch_engine.py") // Install reports the error
	return Preset{
		Name: "torch", Summary: "PyTorch on any model or function: eager, compiled, and in a CUDA graph", Example: "my_model.py:build", Task: records.Forward,
		Program: []string{"python3"}, Args: []string{script, "{model}"}, VersionArgs: []string{script, "--version"},
		Device: "cuda",
		Arms: []Arm{
			{Name: "eager", Summary: "the model as it is", Replays: records.ReplaysForbidden},
			{Name: "compiled", Summary: "torch.compile without graphs", Args: []string{"--compile"}, Replays: records.ReplaysForbidden},
			{Name: "captured", Summary: "the eager model in a CUDA graph", Args: []string{"--capture"}, Replays: records.ReplaysRequired, AcceleratorOnly: cudaGraphs},
		},
	}
}
