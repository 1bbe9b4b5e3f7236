"""The forward of a Llama, Mistral or Qwen3 model."""

from dataclasses import dataclass

import numpy as np
import ttnn

from .attention import Attend, Attention
from .shape import Shape
from .state import Block, Inputs
from .tensors import TILE, arithmetic
from .weights import Weights

TOO_LARGE_TO_SQUARE = 2.0**64  # in float32
WIDEST_NORM = (8, 5)  # cores, across and down

Taps = dict[str, ttnn.Tensor]


@dataclass(frozen=True)
class Outputs:
    """The tensors that one forward wrote. Each replay of a trace writes the same ones again."""

    logits: ttnn.Tensor  # row-major: what both the device and the host pick from
    unrounded: ttnn.Tensor  # in tiles, with the head's padding
    finite: ttnn.Tensor  # 1 if all the logits are
    taps: Taps


class Network:
    def __init__(self, device: ttnn.MeshDevice, shape: Shape, weights: Weights) -> None:
        self.shape, self.weights = shape, weights
        self.attention = Attention(device, shape, weights)
        self.precise = arithmetic(device)
        # The residual is dealt out over cores. Otherwise one core would normalise a whole row while the rest wait.
        across, down = grid_dividing(shape.hidden // TILE)
        share = shape.hidden // (across * down)
        self.spread = ttnn.create_sharded_memory_config(
            (TILE, share),
            ttnn.CoreGrid(y=down, x=across),
            ttnn.ShardStrategy.WIDTH,
            use_height_and_width_as_shard_shape=True,
        )
        self.norm_program = ttnn.LayerNormShardedMultiCoreProgramConfig(
            compute_with_storage_grid_size=ttnn.CoreCoord(across, down),
            subblock_w=1,
            block_h=1,
            block_w=share // TILE,
            inplace=False,
        )

    def forward(self, inputs: Inputs) -> Outputs:
        taps: Taps = {}
        x = self.layers(inputs.token, self.attention.for_token(inputs), taps if self.shape.taps else None)
        logits = self.linear(self.norm(x, "norm"), "head", ttnn.float32)
        # The matrix unit takes NaN for a huge number, which the last norm turns into a row of innocent zeros.
        largest = ttnn.max(ttnn.abs(gather(x)), dim=-1, keepdim=True)
        logits = unrounded = ttnn.where(ttnn.lt(largest, TOO_LARGE_TO_SQUARE), logits, np.nan)
        if self.shape.round_head:
            logits = ttnn.typecast(unrounded, ttnn.bfloat16)
        return Outputs(self.as_row(logits), unrounded, self.all_finite(unrounded), taps)

    def as_row(self, logits: ttnn.Tensor) -> ttnn.Tensor:
        """Whole tiles of padding go first: asked to drop them from a wide row, untilizing overruns a core's memory."""
        vocabulary = self.shape.vocabulary
        if logits.shape[-1] - vocabulary >= TILE:
            logits = ttnn.slice(logits, [0, 0, 0, 0], [1, 1, 1, vocabulary])
        return ttnn.untilize_with_unpadding(logits, [0, 0, 0, vocabulary - 1])

    def all_finite(self, logits: ttnn.Tensor) -> ttnn.Tensor:
        """A row is reduced by one core, so the logits are first seen as several rows. No tile moves."""
        rows, width = self.shape.head_groups, logits.shape[-1] // self.shape.head_groups
        folded = ttnn.experimental.view(logits, [rows, 1, 1, width])
        each = ttnn.min(ttnn.isfinite(folded), dim=-1, keepdim=True)
        return ttnn.eq(ttnn.sum(each, dim=0, keepdim=True), rows)

    def read_block(self, block: Block) -> None:
        self.layers(block.tokens, self.attention.for_block(block), None)

    def layers(self, tokens: ttnn.Tensor, attend: Attend, taps: Taps | None) -> ttnn.Tensor:
        """Fills the cache for these tokens, and returns their residual."""

        def tap(name: str, output: ttnn.Tensor) -> ttnn.Tensor:
            if taps is not None:
                taps[name] = gather(output)  # the cores have no room to keep them all
            return output

        x = tap("embedding", ttnn.typecast(self.weights.look_up("embedding", tokens), ttnn.float32))
        x = ttnn.to_memory_config(x, self.spread)
        for index in range(self.shape.layers):
            at = f"layers.{index}."
            qkv = tap(at + "qkv_proj", self.linear(self.norm(x, at + "attention_norm"), at + "qkv"))
            attended = tap(at + "attention", attend(index, qkv))
            x = tap(at + "o_proj", self.add(x, attended, at + "output"))
            normed = self.norm(x, at + "mlp_norm")
            gate = ttnn.silu(self.linear(normed, at + "gate"))
            gated = tap(at + "gate_up_proj", ttnn.mul(gate, self.linear(normed, at + "up")))
            x = tap(at + "down_proj", self.add(x, gated, at + "down"))
        return x

    def add(self, residual: ttnn.Tensor, x: ttnn.Tensor, name: str) -> ttnn.Tensor:
        return ttnn.add(residual, self.linear(x, name, ttnn.float32), memory_config=self.spread)

    def norm(self, x: ttnn.Tensor, name: str) -> ttnn.Tensor:
        normed = ttnn.rms_norm(
            x,
            weight=self.weights[name],
            epsilon=self.shape.norm_eps,
            program_config=self.norm_program,
            compute_kernel_config=self.precise,
        )
        return gather(normed)

    def linear(self, x: ttnn.Tensor, name: str, dtype: ttnn.DataType = ttnn.bfloat16) -> ttnn.Tensor:
        return ttnn.linear(x, self.weights[name], dtype=dtype, compute_kernel_config=self.precise)


def gather(x: ttnn.Tensor) -> ttnn.Tensor:
    return ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG)


def grid_dividing(tiles: int) -> tuple[int, int]:
    """Returns the largest grid of cores that can share so many tiles equally."""
    grids = [(x + 1, y + 1) for x in range(WIDEST_NORM[0]) for y in range(WIDEST_NORM[1])]
    return max((grid for grid in grids if tiles % (grid[0] * grid[1]) == 0), key=lambda g: (g[0] * g[1], g[0]))
