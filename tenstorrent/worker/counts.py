"""What this process has asked of the card, by the names of capbench's counters."""

import ttnn

TOTALS = dict.fromkeys(("graphs", "waits", "to_host", "to_host_bytes", "to_device", "to_device_bytes"), 0)


def count_copy(direction: str, tensor: ttnn.Tensor) -> None:
    TOTALS[direction] += 1
    TOTALS[direction + "_bytes"] += tensor.buffer_num_pages() * tensor.buffer_page_size()


def wait(device: ttnn.MeshDevice) -> None:
    TOTALS["waits"] += 1
    ttnn.synchronize_device(device)


def totals() -> dict[str, int]:
    """ttnn numbers the programs that it launches."""
    return TOTALS | {"kernels": ttnn._ttnn.get_device_operation_id()}
