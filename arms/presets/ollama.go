package presets

import "github.com/capbench/capbench/records"

func ollama() Preset {
	return Preset{
		Name: "ollama", Summary: "Ollama on a model that it has pulled, with and without CUDA graphs", Example: "qwen3:0.6b",
		Program: []string{"ollama"}, Args: []string{"serve"}, // no VersionArgs: --version asks whichever server is already up
		// A server that starts would otherwise prune the model store, which the user's own Ollama may be filling.
		Env:      map[string]string{"OLLAMA_HOST": "127.0.0.1:{port}", "OLLAMA_NUM_PARALLEL": "{concurrency}", "OLLAMA_NOPRUNE": "1", "OLLAMA_NO_CLOUD": "1"},
		Patterns: &records.Patterns{Fatal: ggmlFatal},
		Server:   &records.Server{API: records.OllamaAPI, Health: "/api/version"},
		Device:   "cuda",
		Arms:     ggmlArms(),
	}
}
