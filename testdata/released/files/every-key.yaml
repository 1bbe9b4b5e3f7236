# With gated.yaml and ladder.yaml, this has every key of the release. It is only planned, never run.
name: every-key
model: seeded:tiny
device: cpu
prompts: [bare text, [1, 2, 3], {text: some text}, {ids: [4, 5]}]
max_tokens: 7
repeat: 3
warmup: 2
triples: 2
timeout: 90s
reset: false
concurrency: 1
before_leg: [echo, before]
after_leg: [echo, after]
lock: my.lock
battery: true
processes: 3
longest_prompt: 128
equivalence: 3%
near_tie: 0.25
mean_kl: 0.001
max_kl: 0.1
disagreements: 1
min_speedup: 1.5
record: my-record
python: python3
env: {SHARED: 1}
unset: [NOWHERE]
dir: .
witness: false
match: near-tie
waivers: [{arm: scraped, gate: tokens, why: another kernel}]
cases:
  - arms:
      - {name: timed, command: [./engine], patterns: {seconds: 'took (\S+)', includes_prefill: true, text: stdout, skip: '^load'}}
      - name: scraped
        model: other-model
        device: cpu
        command: [./engine, "{model}", "{prompt}"]
        args: [--fast]
        env: {GRAPHS: on}
        unset: [EAGER]
        dir: .
        version_command: [./engine, --version]
        witness: false
        match: any
        replays: required
        patterns:
          tok_s: 'speed (\S+)'
          tokens: 'ids (.*)'
          token_count: 'count (\d+)'
          finish_reason: 'ended (\w+)'
          replays: '(\d+) replays'
          fatal: FATAL
    prompts: [one text]
  - command: [./server, "{port}"]
    args: [--quiet]
    version_command: [./server, --version]
    patterns: {fatal: panic}
    server: {api: openai, key_variable: PATH, model: served, health: /ready, replay_metric: graphs_total}
    concurrency: 4
    arms: [{name: scraped, replays: forbidden}, {name: captured, args: [--graphs], replays: expected}]
  - arms:
      - {name: scraped, server: {api: llama.cpp, url: "http://127.0.0.1:8080"}}
      - {name: branch, preset: llama.cpp, loop: captured, program: build/llama-server}
  - preset: vllm
    program: [env, vllm]
    waivers: []
  - arms: [default, {name: scraped, loop: captured, head: bf16}]
