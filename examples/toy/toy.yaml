# The toy engine, with its graphs off and on.
name: toy
command: [python3, engine.py]
device: cpu
max_tokens: 32
repeat: 3
arms:
  - {name: eager, env: {GRAPHS: 0}, replays: forbidden}
  - {name: captured, env: {GRAPHS: 1}, replays: required}
# These two only make compare quick.
longest_prompt: 300
processes: 1
