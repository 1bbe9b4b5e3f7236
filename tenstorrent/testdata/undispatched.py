"""Runs the worker with a forward that ttnn validates and plans, but neither compiles nor launches.

Compiling a model's kernels takes many minutes, even for the mock device. The weights and the cache are still allocated.
"""

import importlib
import os
import runpy
import sys
from collections.abc import Callable
from typing import Any

import ttnn

graph = ttnn._ttnn.graph  # ttnn.graph wraps this, and needs PyTorch
sys.path.insert(0, os.getcwd())
Session: Any = importlib.import_module("worker.session").Session


def undispatched(method: Callable[[Any], None]) -> Callable[[Any], None]:
    def run(session: Any) -> None:
        graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
        method(session)
        calls = [node["params"]["name"] for node in graph.end_graph_capture() if node["node_type"] == "function_start"]
        print(f"{method.__name__}: validated {sum('DeviceOperation' in name for name in calls)} operations")

    return run


Session.step = undispatched(Session.step)
Session._read_block = undispatched(Session._read_block)
runpy.run_module("worker", run_name="__main__")
