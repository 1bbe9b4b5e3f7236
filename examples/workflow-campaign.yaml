# The campaign of workflow.yml: two commits of one engine, in alternating order on one device.
# The gate sets the last arm against the first.
name: change-against-base
device: cuda
prompts: ["The capital of France is"]
max_tokens: 64
repeat: 5
triples: 6
build: [make, engine]
command: [./engine, --bench]
arms:
  - {name: base, revision: capbench/base, replays: required}
  - {name: change, revision: HEAD, replays: required}
