package presets

import "github.com/capbench/capbench/records"

func llamaCpp() Preset {
	return Preset{
		Name: "llama.cpp", Summary: "llama-server on any GGUF, with and without CUDA graphs", Example: "model.gguf",
		Program:     []string{"llama-server"},
		Args:        []string{"--model", "{model}", "--host", "127.0.0.1", "--port", "{port}", "--parallel", "{concurrency}"},
		VersionArgs: []string{"--version"},
		// It would copy every idle slot to the host as each request starts, which takes longer with each that it has seen.
		Env: map[string]string{"LLAMA_ARG_CACHE_RAM": "0"},
		// The "graphs reused" in its log are host-side graphs, not replays, so only the witness can count those.
		Patterns: &records.Patterns{Fatal: ggmlFatal},
		Server:   &records.Server{API: records.LlamaAPI},
		Device:   "cuda",
		Arms:     ggmlArms(),
		deciding: func(p *Preset) {
			// A decision must fit in one batch. Slots that share their context each have all of it.
			p.Args = append(p.Args, "--ctx-size", "16384", "--batch-size", "16384", "--ubatch-size", "16384", "--kv-unified")
			p.Example = "clef-flash.gguf"
		},
	}
}

const ggmlFatal = `GGML_ASSERT\(|CUDA error: |ROCm error: `

// ggmlArms serve every engine that is built on llama.cpp's library.
func ggmlArms() []Arm {
	const off = "GGML_CUDA_DISABLE_GRAPHS" // by its presence: 0 disables them too
	return []Arm{
		{Name: "default", Summary: "CUDA graphs off", Env: map[string]string{off: "1"}, Replays: records.ReplaysForbidden},
		{Name: "captured", Summary: "CUDA graphs on", Unset: []string{off}, Replays: records.ReplaysExpected, AcceleratorOnly: cudaGraphs},
	}
}

// servesClef is for a server that knows a Clef by its files, and needs no switch for it.
func servesClef(p *Preset) { p.Example = "Cloudflare/clef-flash" }

func vllm() Preset {
	return Preset{
		Name: "vllm", Summary: "vLLM's server, with and without CUDA graphs", Example: "Qwen/Qwen3-0.6B",
		Program:     []string{"vllm"},
		Args:        []string{"serve", "{model}", "--host", "127.0.0.1", "--port", "{port}", "--no-enable-prefix-caching"},
		CacheOff:    "--no-enable-prefix-caching",
		VersionArgs: []string{"--version"},
		Patterns:    &records.Patterns{Fatal: `EngineDeadError|CUDA error: `},
		Server:      &records.Server{API: records.OpenAIAPI},
		Device:      "cuda",
		deciding:    servesClef,
		Arms: []Arm{
			// --enforce-eager would turn off compilation too, and credit its gain to the graphs.
			{Name: "default", Summary: "compiled, with CUDA graphs off", Args: []string{"-cc.cudagraph_mode=NONE"}, Replays: records.ReplaysForbidden},
			// Graphs pad the batch and fix attention's splits, which can change the order of sums.
			{Name: "captured", Summary: "compiled, with CUDA graphs on", Match: records.MatchNearTie, Replays: records.ReplaysExpected, AcceleratorOnly: cudaGraphs},
		},
	}
}

func sglang() Preset {
	return Preset{
		Name: "sglang", Summary: "SGLang's server, with and without CUDA graphs", Example: "Qwen/Qwen3-0.6B",
		Program: []string{"python3"},
		Args: []string{
			"-m", "sglang.launch_server", "--model-path", "{model}", "--host", "127.0.0.1", "--port", "{port}",
			"--disable-radix-cache", "--enable-metrics", "--incremental-streaming-output",
		},
		CacheOff:    "--disable-radix-cache",
		VersionArgs: []string{"-c", "from importlib.metadata import version; print('sglang', version('sglang'))"},
		Patterns:    &records.Patterns{Fatal: `Scheduler hit an exception|CUDA error: `},
		Server:      &records.Server{API: records.SGLangAPI, ReplayMetric: `sglang:cuda_graph_passes_total{mode="decode_cuda_graph"}`},
		Device:      "cuda",
		deciding:    servesClef,
		Arms: []Arm{
			{
				Name: "default", Summary: "CUDA graphs off, for prefill too", Replays: records.ReplaysForbidden,
				Args: []string{"--disable-decode-cuda-graph", "--disable-prefill-cuda-graph"},
			},
			// Under graphs, attention splits a sequence differently, which changes the order of sums.
			{Name: "captured", Summary: "CUDA graphs on", Match: records.MatchNearTie, Replays: records.ReplaysExpected, AcceleratorOnly: cudaGraphs},
		},
	}
}
