# llama.cpp with CUDA graphs off and on, on SmolLM2. It writes its record to examples/llama-cpp:
#
#   tools/llama_to_gguf.py SMOLLM2_FOLDER smollm2-135m-bf16.gguf
#   capbench run examples/llama-cpp.yaml
#   capbench report --record examples/llama-cpp --out examples/llama-cpp.svg
name: llama.cpp
preset: llama.cpp
model: smollm2-135m-bf16.gguf
device: cuda
args: [--ctx-size, 2048, --fit, "off"]
prompts: ["Once upon a time"]
repeat: 4
record: examples/llama-cpp
