"""Takes the weights as load.go lays them out, and puts them on the device."""

import ctypes
from typing import Any

import numpy as np
import ttnn

from .tensors import TILE, upload, widen


class Weights(dict[str, ttnn.Tensor]):
    """ttnn takes BF16 from NumPy only by way of float32, and converts and tiles it on one core, for minutes. So each
    tensor arrives in its final bytes, and is copied into a host tensor of ttnn's own.
    """

    def __init__(self, device: ttnn.MeshDevice) -> None:
        super().__init__()
        self._device = device
        self._staging: dict[tuple[str, int, int], ttnn.Tensor] = {}  # the layers use the same few again
        self._shared: Any = None

    def receive(
        self, *, name: str, kind: str, rows: int, width: int, first: int, count: int, file: str, offset: int
    ) -> None:
        """Takes count rows from first on, which lie at offset in a file. With its last, a tensor goes to the device."""
        if self._shared is None:
            self._shared = np.memmap(file, np.uint8, "r")
        part = np.frombuffer(self._shared, np.uint16, count * width, offset)
        if kind == "norm":
            values = widen(part).reshape(1, 1, 1, width)
            self[name] = upload(self._device, values, ttnn.bfloat16, ttnn.TILE_LAYOUT)
            return
        staged = self._stage(kind, rows, width)
        whole, end = values_of(staged), first + count
        if kind == "table":
            whole[first * width : end * width] = part
        else:  # these rows are some columns of tiles
            bands = width // TILE
            whole.reshape(bands, -1)[:, first * TILE : end * TILE] = part.reshape(bands, -1)
        if end >= rows:
            self[name] = ttnn.to_device(staged, self._device, memory_config=ttnn.DRAM_MEMORY_CONFIG)
            ttnn.synchronize_device(self._device)  # the next tensor may be staged in the same memory

    def look_up(self, table: str, indices: ttnn.Tensor) -> ttnn.Tensor:
        return ttnn.unsqueeze_to_4D(ttnn.embedding(indices, self[table], layout=ttnn.TILE_LAYOUT))

    def finish(self) -> None:
        self._staging.clear()

    def _stage(self, kind: str, rows: int, width: int) -> ttnn.Tensor:
        key = (kind, rows, width)
        if key not in self._staging:
            # A checkpoint's matrix has a row for each output, and ttnn.linear wants a column.
            shape = [rows, width] if kind == "table" else [width, rows]
            layout = ttnn.ROW_MAJOR_LAYOUT if kind == "table" else ttnn.TILE_LAYOUT
            self._staging[key] = ttnn.allocate_tensor_on_host(ttnn.Shape(shape), ttnn.bfloat16, layout, self._device)
        return self._staging[key]


def values_of(tensor: ttnn.Tensor) -> Any:
    """Returns a view that writes to a host tensor's memory."""
    memory = np.from_dlpack(tensor.host_buffer().get_shard(ttnn.MeshCoordinate(0, 0)))  # which NumPy marks read-only
    return np.ctypeslib.as_array((ctypes.c_uint16 * (memory.nbytes // 2)).from_address(memory.ctypes.data))
