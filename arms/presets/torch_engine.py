"""Serves capbench's forward task with any PyTorch model, given a function that returns it and its example inputs."""

import argparse
import ctypes
import dataclasses
import importlib
import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

try:
    import torch
except ModuleNotFoundError:
    sys.exit(f"{sys.executable} lacks torch: install it, or set program to a Python that has it")

Tensor = Any
Inputs = tuple[tuple[Any, ...], dict[str, Any]]  # positional and keyword arguments

WARMUP_CALLS = 3  # before a capture, so that libraries have chosen their kernels and made their workspaces
SAFETENSORS_TYPES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}
USAGE = "give FILE.py:FUNCTION or MODULE:FUNCTION, where the function returns a model and its example inputs"


def build(name: str) -> tuple[Any, Any]:
    """Call the user's function, with the same random numbers in every arm."""
    source, _, function = name.rpartition(":")
    if not source or not function.isidentifier():
        sys.exit(f"the model is {name!r}: {USAGE}")
    folder = Path.cwd()
    if source.endswith(".py"):
        if not Path(source).is_file():
            sys.exit(f"there is no file {source}: {USAGE}")
        folder, source = Path(source).resolve().parent, Path(source).stem
    sys.path.insert(0, str(folder))
    seed_everything(0)
    module = importlib.import_module(source)
    if not callable(getattr(module, function, None)):
        sys.exit(f"{module.__file__} has no function {function}: {USAGE}")
    built = getattr(module, function)()
    if not isinstance(built, tuple | list) or len(built) != 2 or not callable(built[0]):
        sys.exit(f"{name} returned {type(built).__name__}: return (model, example_inputs)")
    return built[0], built[1]


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def as_arguments(example: Any) -> Inputs:
    if isinstance(example, Mapping):
        return (), dict(example)
    return (tuple(example) if isinstance(example, tuple | list) else (example,)), {}


def mapped(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    """Return a copy of nested inputs with each tensor changed."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: mapped(change, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [mapped(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor in a nested value, under a name such as hidden_states.0."""
    if isinstance(value, torch.Tensor):
        yield path or "output", value
        return
    items: Any = ()
    if isinstance(value, Mapping):
        items = value.items()
    elif dataclasses.is_dataclass(value):
        items = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif isinstance(value, tuple | list):
        items = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    for key, item in items:
        yield from leaves(item, f"{path or 'output'}.{key}" if path or isinstance(key, int) else str(key))


def varied(example: Tensor) -> Tensor:
    """Return other values from the example's own range, so that ids stay in their vocabulary and a mask stays one."""
    values = example.detach().cpu().flatten()
    count, distinct = values.numel(), len(values.unique()) if not values.is_complex() else values.numel()
    shuffled = values[torch.randperm(count)]
    if not values.is_floating_point():
        is_ordered = example.dim() == 1 and bool((values[1:] >= values[:-1]).all())  # such as offsets or positions
        shuffled = values if is_ordered else shuffled
    elif distinct == 1 and bool(values.isfinite().all()):
        shuffled = values + torch.rand(count).to(values.dtype)
    elif distinct > 2 and bool(values.isfinite().all()):  # a few values have too few orders
        shuffled = torch.lerp(shuffled.double(), values.double(), torch.rand(count).double() / 4).to(values.dtype)
    return torch.empty_like(example).copy_(shuffled.view(example.shape))


def write_safetensors(path: Path, tensors: dict[str, Tensor]) -> None:
    header, data = {}, bytearray()
    for name, tensor in tensors.items():
        tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
        tensor = tensor if tensor.dtype in SAFETENSORS_TYPES else tensor.float()
        tensor, start = tensor.detach().cpu().contiguous(), len(data)
        data += ctypes.string_at(tensor.data_ptr(), tensor.numel() * tensor.element_size())
        header[name] = {
            "dtype": SAFETENSORS_TYPES[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [start, len(data)],
        }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


class Graph:
    """A model in a CUDA graph. A graph keeps its addresses, so inputs are copied in and outputs are copied out."""

    def __init__(self, model: Any, example: Inputs) -> None:
        self.model = model  # the graph has only the addresses of its weights, which would be freed without this
        args, options = mapped(torch.clone, example)
        self.inputs = [tensor for _, tensor in leaves((args, options))]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARMUP_CALLS):
                model(*args, **options)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        self.graph = torch.cuda.CUDAGraph()
        reserved, began = torch.cuda.memory_reserved(), time.perf_counter()
        with torch.cuda.graph(self.graph, stream=stream):
            self.outputs = dict(leaves(model(*args, **options)))
        self.cost = {
            "captures": 1,
            "capture_s": time.perf_counter() - began,
            "capture_bytes": max(torch.cuda.memory_reserved() - reserved, 0),
        }

    def __call__(self, *args: Any, **options: Any) -> dict[str, Tensor]:
        for kept, (_, given) in zip(self.inputs, leaves((args, options)), strict=True):
            kept.copy_(given)
        self.graph.replay()
        return {name: tensor.clone() for name, tensor in self.outputs.items()}


class Engine:
    """One model on one device, run in one way."""

    def __init__(self, request: dict[str, Any], args: argparse.Namespace) -> None:
        named = request["device"].lower().replace("hip", "cuda")
        self.device = torch.device(named or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.on_gpu = self.device.type == "cuda"
        if self.on_gpu:
            torch.cuda.set_device(self.device.index or 0)
        model, self.example = build(args.model)
        if isinstance(model, torch.nn.Module):
            model = model.to(self.device).eval()
        seeds = dict.fromkeys(seed for prompt in request["prompts"] for seed in prompt["seeds"])
        self.inputs = {seed: self.make_inputs(seed) for seed in seeds}
        first = next(iter(self.inputs.values()))
        self.precision, self.writes_inputs = self.probe(model, first)

        self.replays = 0
        self.once: dict[str, Any] = {}  # for the first result
        self.count_replays()
        self.model = torch.compile(model) if args.compile else model
        if args.capture and self.on_gpu:
            self.model = Graph(self.model, first)
            self.once |= self.model.cost
        elif args.capture:
            print(f"CUDA graphs need a GPU, so on {self.device} this arm captures nothing", flush=True)

    def make_inputs(self, seed: int) -> Inputs:
        seed_everything(seed)
        if callable(self.example):
            made = as_arguments(self.example(seed))
        else:
            made = mapped(varied, as_arguments(self.example))
        inputs: Inputs = mapped(lambda tensor: tensor.to(self.device), made)
        return inputs

    def probe(self, model: Any, inputs: Inputs) -> tuple[str, bool]:
        """Call the model once, to see the coarsest type that it computes in, and whether it writes to its inputs."""
        args, options = mapped(torch.clone, inputs)
        with Precision() as precision:
            returned = model(*args, **options)
        if not dict(leaves(returned)):
            sys.exit(f"the model returned {type(returned).__name__}, with no tensor: return the tensors to compare")
        pairs = zip(leaves(inputs), leaves((args, options)), strict=True)
        return precision.coarsest(), not all(torch.equal(before, after) for (_, before), (_, after) in pairs)

    def count_replays(self) -> None:
        """Count the launches of any graph, since the model may have its own."""
        replay = torch.cuda.CUDAGraph.replay

        def counted(graph: Any) -> None:
            replay(graph)
            self.replays += 1

        torch.cuda.CUDAGraph.replay = counted

    def now(self) -> float:
        """Return the time once the device has finished what is queued."""
        if self.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def run(self, prompt: dict[str, Any], folder: Path, name: str) -> dict[str, Any]:
        calls = [self.inputs[seed] for seed in prompt["seeds"]]
        if self.writes_inputs:
            calls = mapped(torch.clone, calls)
        first_kept, kept = len(calls) - prompt["keep"], []
        self.replays, began = 0, self.now()
        for call, (args, options) in enumerate(calls):
            output = self.model(*args, **options)
            if call >= first_kept:
                kept.append(output)
        seconds = self.now() - began

        files = [f"{name}-{i}.safetensors" for i in range(len(kept))]
        for file, output in zip(files, kept, strict=True):
            write_safetensors(folder / file, dict(leaves(output)))
        return {"seconds": seconds, "outputs": files, "precision": self.precision, "replays": self.replays}


class Precision(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes the types that a model computes in. Under autocast or TF32 they are coarser than its outputs show."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), options: Any = None) -> Any:
        result = function(*args, **(options or {}))
        if isinstance(result, torch.Tensor) and result.is_floating_point():
            self.seen.add(str(result.dtype).removeprefix("torch."))
            if result.is_cuda and result.dtype == torch.float32 and self.takes_tf32(getattr(function, "__name__", "")):
                self.seen.add("tf32")
        return result

    @staticmethod
    def takes_tf32(name: str) -> bool:
        if name.startswith(("conv", "lstm", "gru", "rnn")):
            return bool(torch.backends.cudnn.allow_tf32)
        return bool(torch.backends.cuda.matmul.allow_tf32)

    def coarsest(self) -> str:
        return next((name for name in ("bfloat16", "float16", "tf32", "float32") if name in self.seen), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="FILE.py:FUNCTION or MODULE:FUNCTION")
    parser.add_argument("--compile", action="store_true", help="run it through torch.compile")
    parser.add_argument("--capture", action="store_true", help="replay it from a CUDA graph")
    parser.add_argument("--version", action="version", version=f"torch {torch.__version__}")
    args = parser.parse_args()

    began = time.perf_counter()
    request = json.loads(Path(os.environ["CAPBENCH_REQUEST"]).read_text(encoding="utf-8"))
    torch.set_grad_enabled(False)
    engine = Engine(request, args)
    once = engine.once | {"load_s": time.perf_counter() - began}
    with open(os.environ["CAPBENCH_RESULTS"], "a", encoding="utf-8") as results:
        for repeat in range(request["repeat"]):
            for index, prompt in enumerate(request["prompts"]):
                result = engine.run(prompt, Path(request["outputs_dir"]), f"{repeat}-{index}")
                if request.get("memory") and engine.on_gpu:
                    result["memory_bytes"] = torch.cuda.memory_reserved()
                print(json.dumps({"repeat": repeat, "prompt": index} | result | once), file=results, flush=True)
                once = {}


if __name__ == "__main__":
    main()
