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
from nepcli.interrupts import Insistent
from nepcli.models.neural.backend import claim_process

_received: list[int] = []


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    tune()
    claim_process()
    status = [1]
    atexit.register(lambda: _leave(status[0]))  # registered first, so it runs last
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [number for number in endings if signal.getsignal(number) is not signal.SIG_IGN]  # nohup means it
    try:
        try:
            for number in heeded:
                signal.signal(number, _stop)
            nep(prog_name="nep")
        finally:
            for number in heeded:
                signal.signal(number, signal.SIG_DFL)
    except BaseException as ending:
        if _received:  # a library may have turned Stopped into another error
            _die_by(_received[0])
        if isinstance(ending, Stopped):
            _die_by(ending.signal)
        if not isinstance(ending, SystemExit):
            raise
        status[0] = int(ending.code or 0)


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwind, so that drafts are removed and a network can save its best weights."""
    signal.signal(number, signal.SIG_DFL)  # a second one ends the clean-up too
    _received.append(number)
    sys.excepthook = lambda *_: None  # compiled modules print what interrupts their import
    sys.unraisablehook = lambda _: None  # and Python prints what interrupts a destructor
    raise Insistent(number, _stop)


def _die_by(number: int) -> NoReturn:
    """End as the signal would have ended us, so that shells and make know why."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def _leave(status: int) -> NoReturn:
    """Skip taking the interpreter apart, which with TensorFlow loaded takes most of a second."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError, ValueError):
            stream.flush()
    os._exit(status)
