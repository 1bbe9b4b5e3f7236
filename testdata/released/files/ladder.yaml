name: every-key
record: my-record
campaign: base.yaml
builds: []
watch: [base.yaml]
repeat: 3
models:
  - seeded:small
  - {name: mixture, model: seeded:tiny-moe, unsupported: {box: mixture of experts}, triples: 2}
hosts:
  - local
  - name: box
    ssh: me@box.example.org
    ssh_options: [-p, 2222]
    devices: [cuda:0, cuda:1]
    dir: work
    env: {HF_HOME: models}
    setup: . venv/bin/activate
    capbench: bin/capbench
    scratch: scratch
    at_once: 2
    timeout: 1h
  - {name: queue, slurm: {partition: gpu, gpus: 1, time: 2h, options: [--mem=64G], platform: linux/amd64}, unsupported: no driver}
  - {name: gres, slurm: {gres: "gpu:1"}}
