"""The GPU peer of speed_table.py: torch.compile with one CUDA graph.

It is written as a tuned PyTorch engine would be: fused QKV and gate/up matrices, a static KV cache, argmax on
the device, and Inductor's coordinate-descent tuning. One layer is compiled and used for all, which gives the same
kernels as compiling the whole model in a fraction of the time.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear, silu

PROMPT = list(range(1, 33))
NEW_TOKENS = 128
POSITIONS = len(PROMPT) + NEW_TOKENS
HEAD_SIZE = 128


@dataclass(frozen=True)
class Shape:
    hidden: int
    mlp: int
    layers: int
    heads: int
    kv_heads: int
    vocabulary: int
    qk_norm: bool


SHAPES = {
    "qwen3-0.6b": Shape(1024, 3072, 28, 16, 8, 151936, qk_norm=True),
    "qwen3-4b": Shape(2560, 9728, 36, 32, 8, 151936, qk_norm=True),
    "mistral-7b": Shape(4096, 14336, 32, 32, 8, 32768, qk_norm=False),
}


def matrix(rows: int, width: int) -> Tensor:
    return torch.randn(rows, width, dtype=torch.bfloat16) * width**-0.5


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    (cos, sin), (first, second) = angles.chunk(2, -1), x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def make_layer(s: Shape) -> dict[str, Tensor]:
    norms = {"norm1": s.hidden, "norm2": s.hidden, "q_norm": HEAD_SIZE, "k_norm": HEAD_SIZE}
    return {name: torch.ones(size, dtype=torch.bfloat16) for name, size in norms.items()} | {
        "qkv": matrix((s.heads + 2 * s.kv_heads) * HEAD_SIZE, s.hidden),
        "out": matrix(s.hidden, s.heads * HEAD_SIZE),
        "gate_up": matrix(2 * s.mlp, s.hidden),
        "down": matrix(s.hidden, s.mlp),
        "keys": torch.zeros(s.kv_heads, POSITIONS, HEAD_SIZE, dtype=torch.bfloat16),
        "values": torch.zeros(s.kv_heads, POSITIONS, HEAD_SIZE, dtype=torch.bfloat16),
    }


def run_layer(s: Shape, w: dict[str, Tensor], x: Tensor, angles: Tensor, position: Tensor) -> Tensor:
    q, k, v = linear(rms_norm(x, w["norm1"]), w["qkv"]).view(-1, HEAD_SIZE).split([s.heads, s.kv_heads, s.kv_heads])
    if s.qk_norm:
        q, k = rms_norm(q, w["q_norm"]), rms_norm(k, w["k_norm"])
    w["keys"][:, position] = rotate(k, angles)[:, None]
    w["values"][:, position] = v[:, None]
    query = rotate(q, angles).view(s.kv_heads, -1, 1, HEAD_SIZE)
    scores = (query.float() * w["keys"][:, None]).sum(-1) * HEAD_SIZE**-0.5
    shares = scores.masked_fill(torch.arange(POSITIONS, device=x.device) > position, -torch.inf).softmax(-1)
    attended = (shares[..., None] * w["values"][:, None]).sum(-2).to(x.dtype)
    x = x + linear(attended.view(1, -1), w["out"])
    gate, up = linear(rms_norm(x, w["norm2"]), w["gate_up"]).chunk(2, -1)
    return x + linear(silu(gate) * up, w["down"])


def pick(x: Tensor, norm: Tensor, head: Tensor) -> Tensor:
    return linear(rms_norm(x, norm), head).argmax(-1)


def make_peer(s: Shape) -> Callable[[], float]:
    """Return a function that decodes once and gives its tok/s."""
    torch.set_default_device("cuda")
    torch.set_grad_enabled(False)
    torch.compiler.reset()
    options = {"coordinate_descent_tuning": True}
    layer, choose = (torch.compile(f, fullgraph=True, dynamic=False, options=options) for f in (run_layer, pick))
    layers, table = [make_layer(s) for _ in range(s.layers)], matrix(s.vocabulary, s.hidden)
    norm = torch.ones(s.hidden, dtype=torch.bfloat16)
    turns = torch.outer(torch.arange(POSITIONS), 1e6 ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE))
    rotary = torch.cat([turns.cos(), turns.sin()], -1).bfloat16()
    token, position = torch.zeros(1, dtype=torch.long), torch.zeros(1, dtype=torch.long)

    def step() -> None:
        x, angles = table[token], rotary[position]
        for weights in layers:
            x = layer(s, weights, x, angles, position)
        token.copy_(choose(x, norm, table))
        position.add_(1)

    # Inductor also decides by its global setting whether a one-row product becomes a reduction that it can tune.
    with torch._inductor.config.patch(options):
        step()
        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()

    def decode(keep_alive: object = step) -> float:
        position.zero_()
        for given in PROMPT:
            token.fill_(given)
            graph.replay()
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(NEW_TOKENS - 1):
            graph.replay()
        torch.cuda.synchronize()
        return (NEW_TOKENS - 1) / (time.perf_counter() - began)

    return decode
