"""The `nep` command. Subcommands load on use, and import heavy libraries only when they run."""

import atexit
import importlib
import io
import os
import signal
import stat
import sys
from contextlib import suppress
from types import FrameType
from typing import NoReturn

import click

from nepcli import __version__
from nepcli.cli.console import say
from nepcli.cli.tuning import tune
from nepcli.errors import NepError, Stopped, UsageError
from nepcli.streams.sinks import open_sink

# In the order of a pipeline, with each one's module.
COMMANDS = {
    "import": "importing",
    "split": "split",
    "clean": "clean",
    "tokenize": "tokenize",
    "vectorize": "vectorize",
    "train": "train",
    "predict": "predict",
    "eval": "evaluate",
    "info": "info",
    "embed": "embed",
    "crossval": "crossval",
    "sweep": "sweep",
    "report": "report",
    "completion": "completion",
}
FILTERS = ("import", "split", "clean", "tokenize", "vectorize", "predict", "crossval", "sweep")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"nepcli.cli.{COMMANDS[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except click.UsageError:
            _end_stream(ctx)
            raise
        except UsageError as error:
            _end_stream(ctx)
            _fail(ctx, str(error), 2)
        except NepError as error:
            _fail(ctx, str(error), 1)
        except MemoryError:
            _fail(ctx, "out of memory. Use less data, or a lower --max-features.", 1)
        except BrokenPipeError:
            _die_by(signal.SIGPIPE)
        except OSError as error:
            _fail(ctx, f"{error.filename or 'reading or writing failed'}: {error.strerror or error}.", 1)


@click.group(
    "nep",
    LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="nep %(version)s")
def nep() -> None:
    """Classify text documents with Unix filters.

    Made for Nepali news, and for English, Hindi, Tamil, Telugu and Kannada. A record is one line
    of JSON with "text" and, for training, "label". Each command reads the files named, or stdin,
    and writes stdout.

    \b
    Example:
      nep train < samples/news.jsonl > model.npz
      nep predict model.npz samples/test.jsonl | nep eval
    """


def _end_stream(ctx: click.Context) -> None:
    """Bad usage comes before a filter's output is open, but the rest of its pipe must hear of it too."""
    with suppress(OSError, NepError), open_sink(None) as sink:
        if ctx.invoked_subcommand in FILTERS and stat.S_ISFIFO(os.fstat(1).st_mode):
            sink.write_failure(f"nep {ctx.invoked_subcommand}")


def _fail(ctx: click.Context, message: str, status: int) -> NoReturn:
    say(f"nep {ctx.invoked_subcommand}: error: {message}")
    ctx.exit(status)


def _die_by(number: int) -> NoReturn:
    """End as the signal would have ended us, so that shells and make know why."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def _stop(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the clean-up too
    raise Stopped(number)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup means it
            signal.signal(number, _stop)
    tune()
    status = [1]
    atexit.register(lambda: _leave(status[0]))  # registered first, so it runs last
    try:
        nep(prog_name="nep")
    except SystemExit as ending:
        status[0] = int(ending.code or 0)
    except Stopped as stop:
        _die_by(stop.signal)


def _leave(status: int) -> NoReturn:
    """Skip taking the interpreter apart, which with TensorFlow loaded takes most of a second."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError, ValueError):
            stream.flush()
    os._exit(status)
