"""Serves capbench's engine protocol with Hugging Face transformers' own generate loop."""

import argparse
import json
import os
import sys
import time
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

# torch.compile's mode for each arm. "reduce-overhead" is "default" with CUDA graphs.
COMPILE_MODES = {"eager": None, "compiled": "default", "captured": "reduce-overhead"}


class Watcher:
    """A logits processor that notes when the prefill ended and, in an untimed leg, what each step's logits were."""

    def __init__(self, engine: "Engine", force: list[int]) -> None:
        self.engine, self.force = engine, force
        self.first_token_at: float | None = None
        self.rows: list[Any] = []

    def __call__(self, _ids: Any, scores: Any) -> Any:
        if self.first_token_at is None:
            self.first_token_at = self.engine.now()
        if not (self.force or self.engine.request.get("top") or self.engine.request.get("logits_file")):
            return scores
        step = len(self.rows)
        self.rows.append(scores[0].float().cpu().clone())
        if step < len(self.force):
            scores = scores.new_zeros(scores.shape)
            scores[0, self.force[step]] = 1
        return scores


class Engine:
    """One model on one device, with a static cache that outlives each request, as a graph needs."""

    def __init__(self, request: dict[str, Any], mode: str | None, dtype: str) -> None:
        import torch
        import transformers

        self.torch: Any = torch
        library: Any = transformers
        self.request, self.replays = request, 0
        named = request["device"].lower().replace("hip", "cuda")
        device = named or ("cuda" if torch.cuda.is_available() else "cpu")
        self.device = torch.device(device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device.index or 0)
        elif mode is not None:
            print(f"transformers compiles only on an accelerator, so on {device} this arm is eager", flush=True)
        self.model = library.AutoModelForCausalLM.from_pretrained(request["model"], dtype=dtype).to(self.device)
        self.tokenizer = None
        if not all(prompt.get("ids") for prompt in request["prompts"]):
            self.tokenizer = library.AutoTokenizer.from_pretrained(request["model"])
        self.prompts = [self.encode(prompt) for prompt in request["prompts"]]
        longest = max(len(ids) for ids in self.prompts) + request["max_tokens"]
        self.cache = library.StaticCache(config=self.model.config, max_cache_len=longest)
        # The checkpoint's own settings may sample, penalise repeats or stop at end-of-text.
        self.model.generation_config = library.GenerationConfig(
            max_new_tokens=request["max_tokens"],
            do_sample=False,
            disable_compile=mode is None,
            compile_config=library.CompileConfig(mode=mode) if mode else None,
        )
        self.captured = {"captures": 0, "capture_s": 0.0, "capture_bytes": 0}
        self.count_replays()
        self.time_captures()

    def encode(self, prompt: dict[str, Any]) -> list[int]:
        ids: list[int] = prompt.get("ids", [])
        if not ids and self.tokenizer and "messages" in prompt:
            ids = self.tokenizer.apply_chat_template(prompt["messages"], add_generation_prompt=True, return_dict=False)
        elif not ids and self.tokenizer:
            ids = self.tokenizer.encode(prompt["text"])
        if not ids:
            sys.exit(f"{self.request['model']} has no tokenizer that reads the prompt: give it as ids (--prompt-ids)")
        return ids

    def count_replays(self) -> None:
        replay = self.torch.cuda.CUDAGraph.replay

        def counted(graph: Any) -> None:
            replay(graph)
            self.replays += 1

        self.torch.cuda.CUDAGraph.replay = counted

    def time_captures(self) -> None:
        """Add up what each capture takes, from its beginning until its graph is ready to launch."""
        cuda = self.torch.cuda
        begin, end = cuda.CUDAGraph.capture_begin, cuda.CUDAGraph.capture_end

        def timed_begin(graph: Any, *args: Any, **options: Any) -> None:
            self.captured["capture_bytes"] += cuda.mem_get_info()[0]
            self.captured["capture_s"] -= time.perf_counter()
            begin(graph, *args, **options)

        def timed_end(graph: Any) -> None:
            end(graph)
            self.captured["capture_s"] += time.perf_counter()
            self.captured["capture_bytes"] -= cuda.mem_get_info()[0]
            self.captured["captures"] += 1

        cuda.CUDAGraph.capture_begin, cuda.CUDAGraph.capture_end = timed_begin, timed_end

    def now(self) -> float:
        """Return the time once the device has finished what is queued."""
        if self.device.type == "cuda":
            self.torch.cuda.synchronize()
        return time.perf_counter()

    def generate(self, prompt: int) -> dict[str, Any]:
        ids = self.torch.tensor([self.prompts[prompt]], device=self.device)
        watcher = Watcher(self, self.request["prompts"][prompt].get("force", []))
        self.cache.reset()
        self.captured = dict.fromkeys(self.captured, 0)
        self.replays, began = 0, self.now()
        output = self.model.generate(
            ids, attention_mask=self.torch.ones_like(ids), past_key_values=self.cache, logits_processor=[watcher]
        )
        ended, first = self.now(), watcher.first_token_at or began
        result = {
            "tokens": output[0, ids.shape[1] :].tolist(),
            "prefill_s": first - began,
            "decode_s": ended - first,
            "replays": self.replays,
        } | (self.captured if self.captured["captures"] else {"captures": 0})
        if watcher.rows:
            result |= self.inspect(self.torch.stack(watcher.rows)) | {"forced": bool(watcher.force)}
        if self.tokenizer and not watcher.force:
            result["text"] = self.tokenizer.decode(result["tokens"])
        return result

    def inspect(self, logits: Any) -> dict[str, Any]:
        found = {"tokens": logits.argmax(dim=1).tolist(), "nonfinite": not bool(logits.isfinite().all())}
        if self.request.get("top") and not found["nonfinite"]:
            values, ids = logits.topk(self.request["top"])
            found["top"] = [list(zip(*step, strict=True)) for step in zip(ids.tolist(), values.tolist(), strict=True)]
        if path := self.request.get("logits_file"):
            with open(path, "ab") as file:
                file.write(logits.numpy().astype("<f4").tobytes())
        return found


def versions() -> str:
    try:
        return ", ".join(f"{package} {version(package)}" for package in ("transformers", "torch"))
    except PackageNotFoundError as error:
        sys.exit(f"{sys.executable} lacks {error.name}: install it, or set program to a Python that has it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arm", choices=COMPILE_MODES)
    parser.add_argument("--dtype", default="auto", help="such as float32; the checkpoint's own by default")
    parser.add_argument("--version", action="version", version=versions())
    args = parser.parse_args()

    began = time.perf_counter()
    request = json.loads(Path(os.environ["CAPBENCH_REQUEST"]).read_text(encoding="utf-8"))
    engine = Engine(request, COMPILE_MODES[args.arm], args.dtype)
    loaded = {"load_s": time.perf_counter() - began}
    with open(os.environ["CAPBENCH_RESULTS"], "a", encoding="utf-8") as results:
        for repeat in range(request["repeat"]):
            for prompt in range(len(request["prompts"])):
                result = {"repeat": repeat, "prompt": prompt} | engine.generate(prompt) | loaded
                print(json.dumps(result), file=results, flush=True)
                loaded = {}


if __name__ == "__main__":
    main()
