"""The commands: each public method is one. session.go checks their arguments and their order."""

from typing import Any

import numpy as np
import ttnn

from .channel import Reply
from .counts import totals, wait
from .network import Network, Outputs
from .shape import Shape
from .state import Block, History, Inputs
from .tensors import TILE, fill, read, upload
from .ties import check_lowest_id_wins
from .tracing import Trace
from .weights import Weights


class Session:
    def __init__(self) -> None:
        self.replays = 0
        self._leaked: list[ttnn.Tensor] = []
        self._trace: Trace | None = None
        self._trace_is_sound = True

    def open(self, trace_region: int) -> Reply:
        self._device = ttnn.open_device(device_id=0, trace_region_size=trace_region)  # the only one that is visible
        self._weights = Weights(self._device)
        return Reply({"architecture": self._device.arch().name.lower()})

    def load(self, **part: Any) -> None:
        self._weights.receive(**part)

    def build(self, **shape: Any) -> None:
        """Allocates the rest, and launches everything, so that no kernel compiles on the clock or in a trace."""
        self._weights.finish()
        self._network = Network(self._device, Shape(**shape), self._weights)
        self._inputs, self._spare_inputs, self._block = Inputs(self._device), Inputs(self._device), Block(self._device)
        self._history = History(self._device, self._network.shape)
        self._read_block()
        self.step()

    def check_ties(self) -> None:
        check_lowest_id_wins(self._device, self._spare_inputs, self._outputs.logits)
        self._history.clear()

    def prefill(self, prompt: list[int]) -> None:
        """Reads all but the last token in blocks, then steps. With a trace it replays, since launches allocate."""
        trace = self._trace if self._trace_is_sound else None
        if not trace:
            self._allow_allocation()
        read_block = trace.replay_block if trace else self._read_block
        *earlier, last = prompt
        for start in range(0, len(earlier), TILE):
            self._block.feed(earlier[start : start + TILE], start)
            read_block()
        self._inputs.feed(last, len(earlier))
        self._history.clear()
        self._outputs = trace.replay() if trace else self._queue_step(self._inputs)
        wait(self._device)

    def step(self) -> None:
        self._allow_allocation()
        self._outputs = self._queue_step(self._inputs)

    def forward(self) -> None:
        self._allow_allocation()
        self._outputs = self._queue_forward(self._inputs)

    def feed(self, token: int, position: int) -> None:
        self._inputs.feed(token, position)

    def capture(self, frozen: str = "") -> Reply:
        """Records a step. If frozen names an input, the trace reads that from a copy which nothing updates."""
        inputs, spare = self._inputs, self._spare_inputs
        if frozen:
            spare.feed(read(inputs.token)[0], read(inputs.cache_position)[0])
            inputs = inputs.with_frozen(frozen, spare)
        self._trace = Trace(self._device, lambda: self._queue_step(inputs), self._read_block)
        self._trace_is_sound = not frozen
        return Reply({"traces": 2, "trace_bytes": self._allocated(ttnn.BufferType.TRACE)})  # a step and a block

    def replay(self) -> None:
        assert self._trace
        self._outputs = self._trace.replay()
        self.replays += 1

    def release(self) -> None:
        self._allow_allocation()
        self._trace = None

    def tokens(self) -> Reply:
        tokens, finite = self._history.read()
        return Reply({"tokens": tokens, "finite": finite})

    def logits(self, unrounded: bool = False) -> Reply:
        row = read(self._outputs.unrounded if unrounded else self._outputs.logits)
        return Reply(payload=row[: self._network.shape.vocabulary].tobytes())

    def tap(self, name: str) -> Reply:
        return Reply(payload=read(self._outputs.taps[name]).tobytes())

    def counts(self) -> Reply:
        return Reply({"counts": totals()})

    def usage(self) -> Reply:
        return Reply(
            {
                "memory": self._allocated(ttnn.BufferType.DRAM),
                "trace_bytes": self._allocated(ttnn.BufferType.TRACE),
                "recordings": self._trace.recordings if self._trace else 0,
            }
        )

    def leak(self, size: int) -> None:
        self._allow_allocation()
        tiles = np.zeros((TILE, TILE * -(-size // (2 * TILE * TILE))))
        self._leaked.append(upload(self._device, tiles, ttnn.bfloat16, ttnn.TILE_LAYOUT))

    def poison(self) -> None:
        fill(self._network.attention.values[0], np.nan)

    def close(self) -> None:
        self.release()
        ttnn.close_device(self._device)

    def _read_block(self) -> None:
        self._network.read_block(self._block)

    def _queue_forward(self, reads: Inputs) -> Outputs:
        """The host's pick has no use for the note. It is made all the same, so that no arm does less than another."""
        outputs = self._network.forward(reads)
        self._history.note(outputs.finite)
        return outputs

    def _queue_step(self, reads: Inputs) -> Outputs:
        outputs = self._queue_forward(reads)
        self._inputs.advance(outputs.logits)
        self._history.append(self._inputs.token)
        return outputs

    def _allow_allocation(self) -> None:
        if self._trace:
            self._trace.release()

    def _allocated(self, kind: ttnn.BufferType) -> int:
        view = ttnn.get_memory_view(self._device, kind)
        return int(view.total_bytes_allocated_per_bank * view.num_banks)
