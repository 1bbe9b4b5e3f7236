# The campaign behind the README's chart. Its record is in examples/h100:
#
#   capbench run examples/h100.yaml
#   capbench report --record examples/h100 --model 0.6b --out examples/h100.svg
device: cuda
max_tokens: 128
cases:
  - model: seeded:qwen3-0.6b
  - model: seeded:qwen3-4b
  - model: seeded:mistral-7b
record: examples/h100
