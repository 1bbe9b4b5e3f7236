"""The worker's end of the protocol. wire.go describes it."""

import json
import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

COMMANDS, REPLIES = 3, 4  # descriptors of our own, since ttnn writes to stdout


class RefusedError(Exception):
    """This machine cannot run what was asked. The message names the remedy."""


@dataclass(frozen=True)
class Reply:
    fields: dict[str, Any] = field(default_factory=dict)
    payload: bytes = b""


def serve(new_session: Callable[[], Any]) -> int:
    """Calls the session's method for each command, until "close" or a failure. Returns the exit code."""
    for descriptor in (COMMANDS, REPLIES):
        os.set_inheritable(descriptor, False)  # or the compilers that ttnn starts would hold them open
    with open(COMMANDS, "rb") as commands, open(REPLIES, "wb") as replies:

        def send(reply: Reply) -> None:
            replies.write(json.dumps({**reply.fields, "bytes": len(reply.payload)}).encode() + b"\n")
            replies.write(reply.payload)
            replies.flush()

        op = "start"
        try:
            session = new_session()
            while op != "close" and (line := commands.readline()):
                command = json.loads(line)
                op, args = command["op"], command.get("args", {})
                reply = Reply(payload=bytes(args["size"])) if op == "ping" else getattr(session, op)(**args)
                if command.get("wait"):
                    reply = reply or Reply()
                    send(Reply({**reply.fields, "replays": session.replays}, reply.payload))
        except RefusedError as error:
            send(Reply({"error": str(error), "refused": True}))
            return 1
        except Exception as error:  # noqa: BLE001 - whatever failed, capbench must hear of it
            traceback.print_exc()
            cause = str(error).partition("backtrace:")[0]  # the log has ttnn's stack
            send(Reply({"error": f"{op}: {type(error).__name__}: {' '.join(cause.split())[:1000]}"}))
            return 1
    return 0
