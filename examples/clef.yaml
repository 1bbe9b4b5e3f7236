# The three built-in arms on a tiny seeded Clef, in all four buckets of length. The record in clef/ came from:
#   capbench compare clef.yaml --record clef
# Read it, with its table of buckets: capbench report --record examples/clef
task: decide
device: cpu
longest_prompt: 16384
battery: false
