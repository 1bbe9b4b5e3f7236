package presets

import "github.com/capbench/capbench/records"

// vllm.cpp's variables.
const (
	graphStats     = "VT_DECODE_GRAPH_STATS" // print the total of replays at exit
	graphsEnabled  = "VLLM_CPP_CUDAGRAPH"    // on every backend
	ttCapture      = "VT_TT_DECODE_CAPTURE"
	ttHostFreeStep = "VT_TT_HOST_FREE_DECODE"
)

// vllmCpp returns its command line and its server, each on Tenstorrent and on CUDA.
func vllmCpp() []Preset {
	const example, replays, fatal = "models/Qwen3-0.6B", `(\d+) total replays across`, `TT_FATAL|TT_THROW`
	cli := Preset{
		Name: "vllm.cpp", Summary: "vllm.cpp's vllm-cli on Tenstorrent", Example: example, Device: "tenstorrent",
		Program: []string{"vllm-cli"},
		Args:    []string{"--model", "{model}", "--prompt", "{prompt}", "--max-tokens", "{max_tokens}", "--repeat", "{repeat}", "--temperature", "0"},
		Patterns: &records.Patterns{
			TokensPerSecond: `vllm-cli: run=.* tok_s=(\S+)`, IncludesPrefill: true,
			TokenCount: `vllm-cli: run=.* completion_tokens=(\d+)`, FinishReason: `vllm-cli: run=\S+ finish_reason=(\S+)`,
			// tt-metal logs to stdout, among the text.
			Text: records.WholeStdout, Skip: `\| (?i:trace|debug|info|warning|error|critical|fatal) +\| `,
			Replays: replays, Fatal: fatal,
		},
		Arms: vllmCppOnTenstorrent(records.ReplaysRequired),
	}
	server := Preset{
		Name: "vllm.cpp-server", Summary: "vllm.cpp's vllm-server on Tenstorrent", Example: example, Device: "tenstorrent",
		Program:  []string{"vllm-server"},
		Args:     []string{"--model", "{model}", "--host", "127.0.0.1", "--port", "{port}", "--no-enable-prefix-caching"},
		Patterns: &records.Patterns{Replays: replays, Fatal: fatal},
		Server:   &records.Server{API: records.OpenAIAPI, TextOnly: true}, // it takes a list of ids for an empty prompt
		Arms:     vllmCppOnTenstorrent(records.ReplaysExpected),           // a server that is stopped may never print its total
	}
	return []Preset{
		cli, vllmCppOnCUDA(cli, "vllm.cpp's vllm-cli on CUDA"),
		server, vllmCppOnCUDA(server, "vllm.cpp's vllm-server on CUDA"),
	}
}

func vllmCppOnTenstorrent(captured records.ReplayRule) []Arm {
	arm := func(name, summary, variable, value, other string, replays records.ReplayRule) Arm {
		return Arm{Name: name, Summary: summary, Env: map[string]string{graphStats: "1", variable: value}, Unset: []string{graphsEnabled, other}, Replays: replays}
	}
	optOut := arm("opt-out", "eager and host-staged", ttHostFreeStep, "0", ttCapture, records.ReplaysForbidden)
	optOut.Match = records.MatchAny // it runs other kernels, and the engine gives no logits to show that a parting was a tie
	return []Arm{
		arm("default", "eager and host-free", ttCapture, "0", ttHostFreeStep, records.ReplaysForbidden),
		optOut,
		arm("captured", "the host-free step, replayed from a trace", ttCapture, "1", ttHostFreeStep, captured),
	}
}

func vllmCppOnCUDA(p Preset, summary string) Preset {
	p.Name, p.Summary, p.Device = p.Name+"-cuda", summary, "cuda"
	p.Arms = []Arm{
		{Name: "default", Summary: "CUDA graphs off", Env: map[string]string{graphStats: "1", graphsEnabled: "0"}, Replays: records.ReplaysForbidden},
		// Only some of its architectures print their total.
		{Name: "captured", Summary: "CUDA graphs on", Env: map[string]string{graphStats: "1", graphsEnabled: "1"}, Replays: records.ReplaysExpected, AcceleratorOnly: cudaGraphs},
	}
	return p
}
