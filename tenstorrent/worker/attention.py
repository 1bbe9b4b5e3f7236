"""Attention and its cache, for one token and for a block of a prompt."""

from collections.abc import Callable

import numpy as np
import ttnn

from .shape import Shape
from .state import Block, Inputs
from .tensors import TILE, arithmetic, on_host, upload
from .weights import Weights

# Decoding sums this many positions at a time. With one tile at a time, ttnn gets float32 sums wrong from the second on.
CHUNK = 256

# Takes a layer's number and its queries, keys and values. Fills its cache, and returns what the heads found.
Attend = Callable[[int, ttnn.Tensor], ttnn.Tensor]


class Attention:
    """The cache is in pages of one tile, in order, since only a paged cache takes a block at a place that the device
    reads for itself.
    """

    def __init__(self, device: ttnn.MeshDevice, shape: Shape, weights: Weights) -> None:
        self.shape, self.weights = shape, weights
        pages = shape.positions // TILE
        self.pages = upload(device, [np.arange(pages)], ttnn.int32, ttnn.ROW_MAJOR_LAYOUT)
        empty = on_host(np.zeros((pages, shape.kv_heads, TILE, shape.head_size)), ttnn.bfloat16, ttnn.TILE_LAYOUT)
        self.keys, self.values = (
            [ttnn.to_device(empty, device, memory_config=ttnn.DRAM_MEMORY_CONFIG) for _ in range(shape.layers)]
            for _ in range(2)
        )
        self.precise = arithmetic(device)
        self.on_one_core = ttnn.create_sharded_memory_config(
            (TILE, shape.head_size),
            ttnn.CoreGrid(y=1, x=1),
            ttnn.ShardStrategy.HEIGHT,
            use_height_and_width_as_shard_shape=True,
        )
        self.token_program, self.block_program = (
            ttnn.SDPAProgramConfig(
                compute_with_storage_grid_size=device.compute_with_storage_grid_size(),
                q_chunk_size=TILE,
                k_chunk_size=chunk,
                exp_approx_mode=False,
            )
            for chunk in (CHUNK, TILE)
        )

    def for_token(self, inputs: Inputs) -> Attend:
        cos, sin = (self.shard(self.weights.look_up(table, inputs.table_position)) for table in ("cos", "sin"))

        def rotate(heads: ttnn.Tensor, norm: str) -> ttnn.Tensor:
            if self.shape.qk_norm:  # rms_norm takes no height-sharded input
                heads = self.shard(self.norm(ttnn.to_memory_config(heads, ttnn.DRAM_MEMORY_CONFIG), norm))
            return ttnn.experimental.rotary_embedding_hf(
                heads, cos, sin, is_decode_mode=True, compute_kernel_config=self.precise
            )

        def attend(layer: int, qkv: ttnn.Tensor) -> ttnn.Tensor:
            query, key, value = ttnn.experimental.nlp_create_qkv_heads_decode(
                ttnn.to_memory_config(qkv, ttnn.L1_MEMORY_CONFIG),
                num_heads=self.shape.heads,
                num_kv_heads=self.shape.kv_heads,
                memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG,
            )
            query, key = rotate(query, f"layers.{layer}.query_norm"), rotate(key, f"layers.{layer}.key_norm")
            for cache, new in ((self.keys[layer], key), (self.values[layer], value)):
                ttnn.experimental.paged_update_cache(
                    cache, new, update_idxs_tensor=inputs.cache_position, page_table=self.pages
                )
            attended = ttnn.transformer.paged_scaled_dot_product_attention_decode(
                query,
                self.keys[layer],
                self.values[layer],
                page_table_tensor=self.pages,
                cur_pos_tensor=inputs.cache_position,
                scale=self.shape.head_size**-0.5,
                program_config=self.token_program,
                compute_kernel_config=self.precise,
                memory_config=ttnn.DRAM_MEMORY_CONFIG,
            )
            return ttnn.reshape(attended, (1, 1, 1, self.shape.heads * self.shape.head_size))

        return attend

    def for_block(self, block: Block) -> Attend:
        cos, sin = (self.weights.look_up(table, block.positions) for table in ("cos", "sin"))

        def rotate(heads: ttnn.Tensor, norm: str) -> ttnn.Tensor:
            if self.shape.qk_norm:
                heads = self.norm(heads, norm)
            return ttnn.experimental.rotary_embedding_hf(heads, cos, sin, compute_kernel_config=self.precise)

        def attend(layer: int, qkv: ttnn.Tensor) -> ttnn.Tensor:
            query, key, value = ttnn.experimental.nlp_create_qkv_heads(
                qkv, num_heads=self.shape.heads, num_kv_heads=self.shape.kv_heads, transpose_k_heads=False
            )
            query, key = rotate(query, f"layers.{layer}.query_norm"), rotate(key, f"layers.{layer}.key_norm")
            for cache, new in ((self.keys[layer], key), (self.values[layer], value)):
                ttnn.experimental.paged_fill_cache(cache, new, block.page)
            attended = ttnn.transformer.chunked_scaled_dot_product_attention(
                query,
                self.keys[layer],
                self.values[layer],
                self.pages,
                chunk_start_idx_tensor=block.start,
                program_config=self.block_program,
                compute_kernel_config=self.precise,
            )
            return ttnn.experimental.nlp_concat_heads(attended)

        return attend

    def shard(self, x: ttnn.Tensor) -> ttnn.Tensor:
        return ttnn.to_memory_config(x, self.on_one_core)

    def norm(self, heads: ttnn.Tensor, name: str) -> ttnn.Tensor:
        return ttnn.rms_norm(
            heads, weight=self.weights[name], epsilon=self.shape.norm_eps, compute_kernel_config=self.precise
        )
