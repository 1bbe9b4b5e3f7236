"""What the worker is told about the model before its weights arrive."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    norm_eps: float
    qk_norm: bool
    hidden: int
    vocabulary: int
    positions: int  # a whole number of attention's chunks
    head_groups: int  # the head is padded to so many equal groups of tiles
    round_head: bool
    taps: bool
