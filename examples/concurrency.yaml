# What capture gains as the batch grows.
#
#   capbench run examples/concurrency.yaml
#   capbench report --record examples/concurrency --all
device: cuda
model: seeded:qwen3-0.6b
max_tokens: 32
repeat: 2
sweep: {concurrency: [1, 8, 32, 64]}
record: examples/concurrency
