"""An engine whose work on a Tenstorrent card is known. The arm's name says what a step does.

eager runs two programs, reads 2,048 bytes and writes as many. captured replays a trace of the same two programs.
"""

import json
import os
import time
from pathlib import Path

import numpy as np
import ttnn

request = json.loads(Path(os.environ["CAPBENCH_REQUEST"]).read_text(encoding="utf-8"))
device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
tile = ttnn.Tensor(np.ones(32 * 32).tolist(), [1, 1, 32, 32], ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT).to(ttnn.TILE_LAYOUT)
state, other = tile.to(device), tile.to(device)


def programs() -> None:
    ttnn.add(state, other, output_tensor=state)
    ttnn.mul(state, other, output_tensor=state)


programs()
if request["arm"] == "captured":
    trace = ttnn.begin_trace_capture(device)
    programs()
    ttnn.end_trace_capture(device, trace)

with open(os.environ["CAPBENCH_RESULTS"], "a", encoding="utf-8") as results:
    for repeat in range(request["repeat"]):
        ttnn.copy_host_to_device_tensor(tile, state)
        programs()
        ttnn.synchronize_device(device)
        began = time.perf_counter()
        for _ in range(request["max_tokens"] - 1):
            if request["arm"] == "captured":
                ttnn.execute_trace(device, trace, blocking=False)
            else:
                programs()
                ttnn.copy_host_to_device_tensor(state.cpu(), state)
        text = f"the sum has come to {state.cpu().to_list()[0][0][0][0]}"
        result = {"repeat": repeat, "prompt": 0, "text": text, "decode_s": time.perf_counter() - began}
        print(json.dumps(result), file=results, flush=True)
ttnn.close_device(device)
