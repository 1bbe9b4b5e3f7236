# The built-in engine on three shapes. Its record is in examples/h100:
#
#   capbench run examples/h100.yaml
#   capbench report --record examples/h100
device: cuda
max_tokens: 128
cases:
  - model: seeded:qwen3-0.6b
  - model: seeded:qwen3-4b
  - model: seeded:mistral-7b
record: examples/h100
