"""Small models for the torch preset, and a graph of the user's own with the fault that FAULT names."""

import os
from typing import Any

import torch
from torch import nn


def convolutional() -> tuple[Any, Any]:
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(32 * 6 * 6, 10)), torch.randn(2, 3, 16, 16)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(100, 64)
        self.layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)

    def forward(self, ids: Any, keep: Any) -> Any:
        hidden = self.layer(self.embedding(ids)) * keep.unsqueeze(-1)
        return {"hidden": hidden, "pooled": (hidden.mean(1), hidden.argmax(-1).sum() * 0)}


def encoder() -> tuple[Any, Any]:
    return Encoder(), {"ids": torch.randint(100, (2, 12)), "keep": torch.arange(24).view(2, 12) % 5 > 0}


class OwnGraph(nn.Module):
    """Replays a model from fixed buffers: on a GPU as a CUDA graph, and on a CPU by calling it."""

    def __init__(self, model: Any, fault: str) -> None:
        super().__init__()
        self.model, self.fault = model, fault
        self.replay: Any = None

    def capture(self, example: Any) -> None:
        self.input = self.captured = example.clone()
        self.output = self.model(self.captured)
        self.replay = lambda: self.output.copy_(self.model(self.captured))
        if example.is_cuda:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self.output = self.model(self.captured)
            self.replay = lambda: graph.replay()

    def forward(self, x: Any) -> Any:
        if self.replay is None:
            self.capture(x)
        if self.fault == "stale":
            self.input = x  # the graph goes on reading the tensor that it captured
        else:
            self.input.copy_(x)
        self.replay()
        return self.output if self.fault == "aliased" else self.output.clone()


def planted() -> tuple[Any, Any]:
    model, example = convolutional()
    return (OwnGraph(model, os.environ["FAULT"]) if "FAULT" in os.environ else model), example
