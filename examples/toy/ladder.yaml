# Two small models on this machine. A host can also be {ssh: me@gpu-box} or {slurm: {partition: gpu, gpus: 1}}.
models: [seeded:tiny, seeded:tiny-moe]
hosts: [{name: local, devices: [cpu]}]
triples: 1
max_tokens: 8
