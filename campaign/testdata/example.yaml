# A stand-in engine, which prints a speed and a count of replays. It takes the place of yours.
command: [sh, -c, 'echo "Paris."; echo "tok_s=$SPEED replays=$REPLAYS" >&2']
patterns: {tok_s: 'tok_s=(\S+)', replays: 'replays=(\d+)', text: stdout}
max_tokens: 2
repeat: 1
warmup: 0
arms:
  - {name: default, env: {SPEED: 10000, REPLAYS: 0}}
  - {name: captured, env: {SPEED: 15000, REPLAYS: 1}}
