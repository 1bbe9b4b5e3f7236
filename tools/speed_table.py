#!/usr/bin/env python3
"""Print the table of docs/performance.md: the captured arm beside its bandwidth limit and its peer.

Each row takes turns between the peer and a one-arm campaign, and gives the medians. It needs gguf, and on PATH
llama-batched-bench as built for the device. For cpu it also needs llama-quantize and huggingface_hub, and for the
rows beside PyTorch, that. The GGUF files for cuda take 47 GB.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import llama_bench

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 128


@dataclass(frozen=True)
class Row:
    model: str
    prompt_tokens: int = 32
    prefill: bool = False  # time the prompt, not the decode
    requests: int = 1
    gguf: Callable[[], Path] | None = None  # makes the same model for llama.cpp, which is then the peer
    torch: bool = False  # the peer is torch_peer.py
    same_file: bool = False  # capbench reads the peer's file too, so model is only a label

    def cells(self) -> list[str]:
        work = f"{'prefill' if self.prefill else 'decode after'} {self.prompt_tokens:,}"
        return [self.model, work + (f", {self.requests} requests" if self.requests > 1 else "")]

    def peer_name(self) -> str:
        return "llama.cpp" if self.gguf else "PyTorch" if self.torch else ""

    def source(self) -> str:
        return str(self.gguf()) if self.gguf and self.same_file else self.model

    def peer(self) -> Callable[[], float] | None:
        if self.gguf:
            return partial(
                llama_bench.speed, self.gguf(), self.prompt_tokens, 1 if self.prefill else NEW_TOKENS, self.requests
            )
        if not self.torch:
            return None
        import torch_peer

        peer = torch_peer.make_peer(torch_peer.SHAPES[self.model.removeprefix("seeded:")])
        peer()  # warms it up
        return peer


@dataclass(frozen=True)
class Figures:
    tok_s: float
    bandwidth: float
    share: float


def prompts_of(row: Row) -> list[list[int]]:
    return [list(range(first, first + row.prompt_tokens)) for first in range(1, row.requests + 1)]


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Make a file unless it is there. An interrupted run leaves none under that name."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        make(unfinished)
        unfinished.rename(path)
    return path


def run_aside(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def random_gguf(folder: Path, shape: str, kind: str) -> Path:
    script = Path(__file__).with_name("random_gguf.py")
    make = partial(run_aside, sys.executable, script, shape.lower(), kind)
    return made_once(folder / f"{shape}-{kind}.gguf", make)


def convert_smollm2(target: Path) -> None:
    import huggingface_hub
    import llama_to_gguf

    checkpoint = huggingface_hub.snapshot_download(SMOLLM2, allow_patterns=["*.json", "model.safetensors"])
    llama_to_gguf.convert(Path(checkpoint), target)


def smollm2_gguf(folder: Path, kind: str) -> Path:
    whole = made_once(folder / "smollm2-BF16.gguf", convert_smollm2)
    return made_once(folder / f"smollm2-{kind}.gguf", lambda target: run_aside("llama-quantize", whole, target, kind))


def cuda_rows(files: Path) -> Iterator[Row]:
    def seeded(shape: str) -> Row:
        return Row(f"seeded:{shape}", gguf=partial(random_gguf, files, shape, "BF16"))

    dense = ("qwen3-0.6b", "qwen3-4b", "mistral-7b")
    yield from map(seeded, dense)
    for requests in (8, 32, 64):
        yield replace(seeded("qwen3-4b"), requests=requests)
    for shape in ("qwen3-4b", "mistral-7b"):
        yield replace(seeded(shape), prompt_tokens=4096, prefill=True)
    for shape, kind in (("mistral-7b", "Q4_K"), ("Qwen3.5-35B-A3B", "UD-IQ4_XS")):
        quantised = Row(f"{shape}-{kind}.gguf", gguf=partial(random_gguf, files, shape, kind), same_file=True)
        yield quantised
        yield replace(quantised, prompt_tokens=4096, prefill=True)
    yield Row("seeded:qwen3-4b", 8192)
    yield Row("seeded:qwen3-30b-a3b")  # it needs most of the card, so it comes before PyTorch takes some
    for shape in dense:
        yield Row(f"seeded:{shape}", torch=True)


def cpu_rows(files: Path) -> Iterator[Row]:
    whole = Row(SMOLLM2, gguf=partial(smollm2_gguf, files, "BF16"))
    yield whole
    yield replace(whole, requests=8)
    yield replace(whole, prompt_tokens=512, prefill=True)
    for kind in ("Q8_0", "Q4_K_M"):
        yield Row(f"smollm2-{kind}.gguf", gguf=partial(smollm2_gguf, files, kind), same_file=True)


def run_capbench(binary: str, device: str, row: Row, scratch: Path) -> Figures:
    record = Path(tempfile.mkdtemp(dir=scratch))
    campaign: dict[str, object] = {
        "model": row.source(),
        "device": device,
        "arms": ["captured"],
        "prompts": prompts_of(row),
        "concurrency": row.requests,
    }
    sizes = {"max_tokens": 2 if row.prefill else NEW_TOKENS, "repeat": 2, "triples": 1, "record": str(record)}
    (record / "campaign.json").write_text(json.dumps(campaign | sizes))
    done = subprocess.run([binary, "run", record / "campaign.json", "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{row.model} did not run clean:\n{done.stdout}{done.stderr}")
    arm = json.loads(done.stdout)["arms"][0]
    if row.prefill:
        lines = map(json.loads, (record / "record.jsonl").read_text().splitlines())
        timed = next(line["leg"] for line in lines if line.get("leg", {}).get("triple"))
        arm["tok_s"] = row.prompt_tokens / timed["generations"][-1]["prefill_s"]
    return Figures(arm["tok_s"], arm["limit"]["read_bytes_per_s"], arm["limit"]["share"])


def measure(row: Row, ours: Callable[[], Figures], rounds: int) -> list[str]:
    theirs = row.peer()
    results = [(theirs() if theirs else 0, ours()) for _ in range(rounds)]
    tok_s, bandwidth, share = (statistics.median(vars(f)[name] for _, f in results) for name in vars(results[0][1]))
    cells = [*row.cells(), f"{tok_s:,.1f}"]
    cells += ["", ""] if row.prefill else [f"{bandwidth / 1e9:,.1f}", f"{share:.0%}"]
    if not theirs:
        return [*cells, "", "", ""]
    ratio = statistics.median(f.tok_s / peer for peer, f in results)
    return [*cells, row.peer_name(), f"{statistics.median(peer for peer, _ in results):,.1f}", f"{ratio:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--capbench", default="capbench", help="the program to time (default: from PATH)")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N", help="default: 3")
    parser.add_argument(
        "--only", type=re.compile, default="", metavar="PATTERN", help="rows whose model, work and peer match"
    )
    parser.add_argument("--files", type=Path, metavar="DIR", help="keep the GGUF files here for the next run")
    args = parser.parse_args()
    print(
        "| Model | Work | tok/s | Read GB/s | Of limit | Peer | Its tok/s | Ratio |\n|---|---|--:|--:|--:|---|--:|--:|"
    )
    try:
        with tempfile.TemporaryDirectory() as folder:
            for row in (cuda_rows if args.device == "cuda" else cpu_rows)(args.files or Path(folder)):
                if not args.only.search(" ".join([*row.cells(), row.peer_name()])):
                    continue
                ours = partial(run_capbench, args.capbench, args.device, row, Path(folder))
                print("| " + " | ".join(measure(row, ours, args.rounds)) + " |", flush=True)
    except (ModuleNotFoundError, FileNotFoundError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}: see --help for what this needs")


if __name__ == "__main__":
    main()
