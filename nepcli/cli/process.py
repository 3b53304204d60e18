"""The process around a command: its signals, and how it ends."""

import atexit
import io
import os
import signal
import sys
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from nepcli.cli.group import nep
from nepcli.cli.tuning import tune
from nepcli.errors import Stopped
from nepcli.interrupts import RepeatingStop
from nepcli.models.neural.backend import claim_process

_received: list[int] = []


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    tune()
    claim_process()
    status = [1]
    atexit.register(lambda: _exit_quickly(status[0]))  # registered first, so it runs last
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # A signal that is already ignored, as under nohup, stays ignored.
    handled = [number for number in endings if signal.getsignal(number) is not signal.SIG_IGN]
    try:
        try:
            for number in handled:
                signal.signal(number, _stop)
            nep(prog_name="nep")
        finally:
            for number in handled:
                signal.signal(number, signal.SIG_DFL)
    except BaseException as ending:
        if _received:  # a library may have turned Stopped into another error
            _exit_by_signal(_received[0])
        if isinstance(ending, Stopped):
            _exit_by_signal(ending.signal)
        if not isinstance(ending, SystemExit):
            raise
        status[0] = int(ending.code or 0)


def _stop(number: int, frame: FrameType | None) -> None:
    """Raise an exception, so that temporary files are removed and a network can save its best weights."""
    signal.signal(number, signal.SIG_DFL)  # a second signal stops the clean-up too
    _received.append(number)
    sys.excepthook = lambda *_: None  # compiled modules print what interrupts their import
    sys.unraisablehook = lambda _: None  # and Python prints what interrupts a destructor
    raise RepeatingStop(number, _stop)


def _exit_by_signal(number: int) -> NoReturn:
    """Let the signal itself end the process, so that the shell and make know why it ended."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def _exit_quickly(status: int) -> NoReturn:
    """Exit without Python's own shutdown, which takes most of a second when TensorFlow is loaded."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError, ValueError):
            stream.flush()
    os._exit(status)
