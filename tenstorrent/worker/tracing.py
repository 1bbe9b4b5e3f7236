"""One step and one block of a prompt, recorded as ttnn traces."""

from collections.abc import Callable

import ttnn

from .counts import TOTALS, wait
from .network import Outputs


class Trace:
    """A trace writes its temporaries to addresses that the allocator believes are free. So nothing may be allocated
    while it is live, and every launch allocates. That is why prompts get a trace too. Whoever must allocate calls
    `release` first, and the next replay records both again.
    """

    def __init__(self, device: ttnn.MeshDevice, step: Callable[[], Outputs], block: Callable[[], None]) -> None:
        self.device, self.step, self.block = device, step, block
        self.recordings = 0
        self.live = False
        self.record()

    def record(self) -> None:
        """Runs nothing, so the state stays as it was. Every operation must have been compiled by an earlier launch."""
        if self.live:
            return
        self.step_id = ttnn.begin_trace_capture(self.device)
        self.outputs = self.step()
        ttnn.end_trace_capture(self.device, self.step_id)
        # The block comes second and keeps nothing, so neither's temporaries lie on the step's outputs.
        self.block_id = ttnn.begin_trace_capture(self.device)
        self.block()
        ttnn.end_trace_capture(self.device, self.block_id)
        self.live = True
        self.recordings += 1

    def replay(self) -> Outputs:
        self.record()
        ttnn.execute_trace(self.device, self.step_id, blocking=False)
        TOTALS["graphs"] += 1
        return self.outputs

    def replay_block(self) -> None:
        self.record()
        ttnn.execute_trace(self.device, self.block_id, blocking=False)

    def release(self) -> None:
        if self.live:
            wait(self.device)  # a queued replay still reads the trace
            ttnn.release_trace(self.device, self.step_id)
            ttnn.release_trace(self.device, self.block_id)
            self.live = False
