"""The line that ends a failed stream, so that a later command does not treat partial output as complete."""

import os
import signal
from contextlib import suppress

from nepcli.errors import NepError
from nepcli.streams.sinks import Sink

FAILURE_START = '{"_nep":{"failed":"'

# If stdin closes without a message, nep has died, perhaps in the middle of a line. A non-blocking pipe may be full for
# a while.
_SCRIPT = """
trap '' INT TERM HUP
read -r word && exit
tries=0
until printf '\\n%s\\n' "$LINE" || [ $((tries += 1)) -gt 60 ]; do sleep 1; done
"""


def failure_line(command: str) -> str:
    return f'{FAILURE_START}{command}"}}}}'


def write_failure(sink: Sink, command: str) -> None:
    with suppress(OSError, NepError):
        sink.write(("\n" * sink.cut_short + failure_line(command) + "\n").encode())


class FailureWatcher:
    """A tiny process that shares a stream, and writes the failure line if this process dies before `dismiss`.

    It is a shell in a process group of its own, so a kill of nep by name or by group does not reach it.
    """

    def __init__(self, sink: Sink, command: str) -> None:
        self._process: int | None = None
        listening, self._speaking = os.pipe()
        with suppress(OSError):  # without a shell, only SIGKILL and crashes go unmarked
            self._process = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT],
                {"LINE": failure_line(command), "PATH": os.defpath},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, sink.fileno(), 1),
                    (os.POSIX_SPAWN_DUP2, listening, 0),
                    (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
                ],
                setpgroup=0,
                setsigdef=[signal.SIGPIPE],
            )
        os.close(listening)

    def dismiss(self) -> None:
        """Wait for its end too, so that the stream closes when nep does."""
        with suppress(OSError), open(self._speaking, "wb", buffering=0) as speaking:
            speaking.write(b"\n")
        if self._process:
            with suppress(ChildProcessError):
                os.waitpid(self._process, 0)
