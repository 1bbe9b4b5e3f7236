"""A peer of speed_table.py: llama.cpp's own llama-batched-bench, with flash attention and its CUDA graphs on."""

import json
import os
import subprocess
import sys
from pathlib import Path


def speed(gguf: Path, prompt_tokens: int, new_tokens: int, requests: int) -> float:
    """Return the total tok/s of decoding, or of the prompts if there is only one new token."""
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    flags = {
        "--model": gguf,
        "--n-gpu-layers": 999,
        "--flash-attn": "on",
        "--threads": threads,
        "--ctx-size": requests * (prompt_tokens + new_tokens + 256),
        "--batch-size": 4096,
        "--ubatch-size": 2048,
        "-npp": prompt_tokens,
        "-ntg": new_tokens,
        "-npl": f"{requests},{requests}",  # the first warms up
        "--output-format": "jsonl",
    }
    words = [str(word) for flag in flags.items() for word in flag]
    done = subprocess.run(["llama-batched-bench", *words], capture_output=True, text=True)
    results = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    if done.returncode != 0 or not results:
        sys.exit(f"llama-batched-bench failed on {gguf}:\n{done.stderr[-2000:]}")
    return float(results[-1]["speed_pp" if new_tokens == 1 else "speed_tg"])
