# A convolutional network and an encoder: eager, compiled, and in a CUDA graph. Run it from this folder.
preset: torch
cases:
  - {model: "torch/networks.py:resnet"}
  - {model: "torch/networks.py:bert"}
