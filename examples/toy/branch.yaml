# The last commit against the one before it, both with graphs on. A real engine would also have a build command.
name: branch
command: [python3, engine.py]
device: cpu
env: {GRAPHS: 1}
prompt_tokens: 300
max_tokens: 32
repeat: 3
arms:
  - {name: before, revision: HEAD~1, replays: required}
  - {name: after, revision: HEAD, replays: required}
