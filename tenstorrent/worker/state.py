"""A request's state on the device, and the pick that advances it."""

import copy

import numpy as np
import ttnn

from .shape import Shape
from .tensors import TILE, fill, read, upload


class Inputs:
    """What a step reads afresh each time. A trace holds their addresses, so they are only ever overwritten."""

    def __init__(self, device: ttnn.MeshDevice) -> None:
        self.token = upload(device, [[[[0]]]], ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT)
        # The cache wants the position signed, and the rotary tables want it unsigned.
        self.cache_position = upload(device, [0], ttnn.int32, ttnn.ROW_MAJOR_LAYOUT)
        self.table_position = upload(device, [[0]], ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT)

    def feed(self, token: int, position: int) -> None:
        fill(self.token, token)
        fill(self.cache_position, position)
        fill(self.table_position, position)

    def advance(self, logits: ttnn.Tensor) -> None:
        ttnn.argmax(logits, dim=-1, keepdim=True, output_tensor=self.token)
        ttnn.plus_one(self.cache_position)
        ttnn.plus_one(self.table_position)

    def with_frozen(self, name: str, frozen: "Inputs") -> "Inputs":
        """Returns these inputs, but with the token or the position taken from frozen."""
        mixed, token = (copy.copy(self), frozen.token) if name == "token" else (copy.copy(frozen), self.token)
        mixed.token = token
        return mixed


class Block:
    """One tile of a prompt. As with Inputs, a trace holds these addresses."""

    def __init__(self, device: ttnn.MeshDevice) -> None:
        self.tokens = upload(device, np.zeros((1, TILE)), ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT)
        self.positions = upload(device, np.zeros((1, TILE)), ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT)
        self.start = upload(device, [0], ttnn.int32, ttnn.ROW_MAJOR_LAYOUT)
        self.page = upload(device, [[0]], ttnn.int32, ttnn.ROW_MAJOR_LAYOUT)

    def feed(self, tokens: list[int], start: int) -> None:
        """Pads a short block. Decoding overwrites each padded position of the cache before it reads it."""
        fill(self.tokens, tokens + [0] * (TILE - len(tokens)))
        fill(self.positions, range(start, start + TILE))
        fill(self.start, start)
        fill(self.page, start // TILE)


class History:
    """The tokens picked so far, kept on the device so that no step has to report to the host."""

    def __init__(self, device: ttnn.MeshDevice, shape: Shape) -> None:
        self.tokens = upload(device, np.zeros((1, 1, 1, shape.positions)), ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT)
        self.count = upload(device, [[[[0]]]], ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT)
        self.finite = upload(device, [[[[1]]]], ttnn.float32, ttnn.TILE_LAYOUT)

    def clear(self) -> None:
        fill(self.count, 0)
        fill(self.finite, 1)

    def append(self, token: ttnn.Tensor) -> None:
        ttnn.copy(ttnn.scatter(self.tokens, -1, self.count, token), self.tokens)
        ttnn.plus_one(self.count)

    def note(self, finite: ttnn.Tensor) -> None:
        ttnn.mul(self.finite, finite, output_tensor=self.finite)

    def read(self) -> tuple[list[int], bool]:
        return read(self.tokens)[: read(self.count)[0]].tolist(), bool(read(self.finite)[0])
