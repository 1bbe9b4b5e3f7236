model: seeded:tiny
device: cpu
triples: auto
cases:
  - {self_check: captured}
  - {max_regression: 2%, against: last}
