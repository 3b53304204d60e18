"""Failures that a user can act on. Each message says where, what, and what to do."""

import importlib
from types import ModuleType


class NepError(Exception):
    """The data, or the machine, cannot do what was asked."""


class BadRecord(NepError):
    """One record is unusable. Its reader adds the file and line, or skips it on request."""


class UsageError(NepError):
    """The options make no sense together."""


class Diverged(NepError):
    """Training produced numbers that are not finite."""


class Stopped(BaseException):
    """A signal asked the process to end. Like KeyboardInterrupt, no `except Exception` catches it."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def shorten(value: object, width: int = 60) -> str:
    """A user's value, quoted and cut to fit in a message."""
    text = str(value)
    return f'"{text[:width]}…"' if len(text) > width else f'"{text}"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NepError(
            f"this needs {module.partition('.')[0]}, which is not installed. "
            f"In nep's source folder, run: pip install '.[{extra}]'"
        ) from error
