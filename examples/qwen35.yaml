# A ladder for one large quantised file. The first command makes one with the published one's shape and types,
# and random weights:
#
#   tools/random_gguf.py qwen3.5-35b-a3b UD-IQ4_XS Qwen3.5-35B-A3B-UD-IQ4_XS.gguf
#   capbench ladder examples/qwen35.yaml --record examples/qwen35
name: qwen35
repeat: 3
models: [Qwen3.5-35B-A3B-UD-IQ4_XS.gguf]
hosts:
  - {name: h100, devices: [cuda]}
