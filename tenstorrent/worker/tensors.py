"""Moves NumPy arrays to and from the device. Only `upload` allocates there."""

from typing import Any

import numpy as np
import ttnn

from .counts import TOTALS, count_copy

TILE = 32


def widen(bits: Any) -> Any:
    """Returns BF16 values, given as 16-bit integers, as float32. NumPy has no BF16 that ttnn accepts."""
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def on_host(values: Any, dtype: ttnn.DataType, layout: ttnn.Layout) -> ttnn.Tensor:
    exact = {ttnn.uint32: np.uint32, ttnn.int32: np.int32}.get(dtype, np.float32)
    return ttnn.Tensor(tensor=np.require(values, exact, ["C", "W"]), data_type=dtype, layout=layout)


def upload(device: ttnn.MeshDevice, values: Any, dtype: ttnn.DataType, layout: ttnn.Layout) -> ttnn.Tensor:
    return ttnn.to_device(on_host(values, dtype, layout), device, memory_config=ttnn.DRAM_MEMORY_CONFIG)


def fill(tensor: ttnn.Tensor, value: Any) -> None:
    """Queues a write of one value to every element, or of a row of them."""
    count_copy("to_device", tensor)
    ttnn.copy_host_to_device_tensor(on_host(np.full(tuple(tensor.shape), value), tensor.dtype, tensor.layout), tensor)


def read(tensor: ttnn.Tensor) -> Any:
    """Waits, then returns the elements in one row, with BF16 widened to float32."""
    TOTALS["waits"] += 1
    count_copy("to_host", tensor)
    host = tensor.cpu()
    if host.dtype == ttnn.bfloat16:
        host = ttnn.to_dtype(host, ttnn.float32)
    return host.to_numpy().ravel()


def arithmetic(device: ttnn.MeshDevice) -> Any:
    """The most exact settings. Without packer_l1_acc a product loses a little at each block of its sum: 4% in all."""
    return ttnn.init_device_compute_kernel_config(
        device.arch(),
        math_fidelity=ttnn.MathFidelity.HiFi4,
        math_approx_mode=False,
        fp32_dest_acc_en=True,
        packer_l1_acc=True,
    )
