package presets

import "github.com/capbench/capbench/records"

func transformersServe() Preset {
	server := records.Server{API: records.OpenAIAPI, Model: "{model}", TextOnly: true}.WithChanges(records.RequestChanges{
		// This replaces the checkpoint's own settings, which may penalise repeats. A temperature of 0 still means greedy.
		Request: map[string]any{"generation_config": `{"do_sample": true, "repetition_penalty": 1.0}`},
		// It answers 422 to any field that it does not know.
		Omit: []string{
			"cache_prompt", "cache_salt", "ignore_eos", "repetition_penalty", "return_token_ids", "return_tokens_as_token_ids", "skip_special_tokens",
		},
	})
	return Preset{
		Name: "transformers-serve", Summary: "transformers serve with continuous batching, with and without CUDA graphs", Example: "Qwen/Qwen3-0.6B",
		Program:     []string{"transformers"},
		Args:        []string{"serve", "{model}", "--host", "127.0.0.1", "--port", "{port}", "--continuous-batching"},
		VersionArgs: []string{"version"},
		Patterns:    &records.Patterns{Fatal: `CUDA error: `},
		Server:      &server,
		Device:      "cuda",
		Arms: []Arm{
			{Name: "default", Summary: "CUDA graphs off", Args: []string{"--no-cb-use-cuda-graph"}, Replays: records.ReplaysForbidden},
			{Name: "captured", Summary: "CUDA graphs on", Args: []string{"--cb-use-cuda-graph"}, Replays: records.ReplaysExpected, AcceleratorOnly: cudaGraphs},
		},
	}
}
