"""Stands in for worker/session.py, behind the real protocol and with no ttnn.

Its model follows token t at position p with (3t + p) mod 256. It logs each command. SCRIPT=OP:MISHAP makes one go
wrong, and what it is sent or starts is noted in the folder NOTES.
"""

import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

VOCABULARY = 256
NOTES = Path(os.environ["NOTES"])
FAULTY_OP, _, MISHAP = os.environ.get("SCRIPT", "").partition(":")
channel: Any = sys.modules["worker.channel"]

if FAULTY_OP == "import":
    raise ImportError(MISHAP)


def begin(op: str) -> None:
    print("scripted", op)
    if op != FAULTY_OP:
        return
    if MISHAP == "hang":
        sleeper = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"])
        (NOTES / "started").write_text(json.dumps({"pids": [os.getpid(), sleeper.pid], "scratch": os.getcwd()}))
        (NOTES / "started").rename(NOTES / "hanging")
        time.sleep(600)
    elif MISHAP == "raise":
        raise RuntimeError("TT_FATAL @ op.cpp:1: it broke\nbacktrace:\n --- a frame")
    elif MISHAP == "exit":
        print("[17] ERROR: UndefinedBehavior: tensix_execute: as ttsim says it")
        os._exit(9)
    elif MISHAP == "complain":
        print("critical | Always | TT_FATAL: something was wrong, but the runtime went on")
    elif MISHAP == "babble":
        os.write(channel.REPLIES, b"not JSON\n")


class Session:
    def __init__(self) -> None:
        self.replays = self.reads = 0
        self.token = self.position = self.best = 0
        self.history: list[int] = []

    def open(self, trace_region: int) -> Any:
        begin("open")
        (NOTES / "opened").write_text(json.dumps({"env": dict(os.environ), "scratch": os.getcwd()}))
        return channel.Reply({"architecture": "scripted"})

    def load(self, name: str, width: int, first: int, count: int, file: str, offset: int, **_: Any) -> None:
        begin("load")
        with open(file, "rb") as shared:
            shared.seek(offset)
            (NOTES / f"{name}.{first}").write_bytes(shared.read(2 * count * width))

    def build(self, **shape: Any) -> None:
        begin("build")

    def check_ties(self) -> None:
        pass

    def prefill(self, prompt: list[int]) -> None:
        begin("prefill")
        self.token, self.position, self.history = prompt[-1], len(prompt) - 1, []
        self.advance()

    def forward(self) -> None:
        self.best = (3 * self.token + self.position) % VOCABULARY

    def advance(self) -> None:
        self.forward()
        self.feed(self.best, self.position + 1)
        self.history.append(self.best)

    def feed(self, token: int, position: int) -> None:
        self.token, self.position = token, position

    def step(self) -> None:
        begin("step")
        self.advance()

    def capture(self) -> Any:
        begin("capture")
        return channel.Reply({"traces": 1, "trace_bytes": 512})

    def replay(self) -> None:
        begin("replay")
        self.advance()
        self.replays += MISHAP != "uncounted"

    def release(self) -> None:
        begin("release")

    def tokens(self) -> Any:
        begin("tokens")
        self.reads += 1
        return channel.Reply({"tokens": self.history, "finite": True})

    def logits(self) -> Any:
        self.reads += 1
        count = VOCABULARY - (MISHAP == "short")
        return channel.Reply(payload=struct.pack(f"<{count}f", *(id == self.best for id in range(count))))

    def counts(self) -> Any:
        counts = {"graphs": self.replays, "waits": self.reads, "to_host": self.reads, "to_device": 0}
        return channel.Reply({"counts": counts})

    def usage(self) -> Any:
        return channel.Reply({"memory": 4096, "trace_bytes": 512, "recordings": 1})

    def close(self) -> None:
        begin("close")
