"""What goes to stderr: notes, and live progress on a terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from nepcli.reports.text import printable

if TYPE_CHECKING:
    from nepcli.models.estimator import Progress

log = logging.getLogger("nepcli")


def say(line: str) -> None:
    with suppress(OSError, AttributeError):  # a closed stderr must not stop the command
        sys.stderr.write(printable(line) + "\n")  # one write, because the commands in a pipe share stderr
        sys.stderr.flush()


class _Notes(logging.Handler):
    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def emit(self, record: logging.LogRecord) -> None:
        say(f"nep {self._command}: {record.getMessage()}")


def show_notes(command: str, quiet: bool) -> None:
    """Print the notes that the library logs."""
    log.handlers = [_Notes(command)]
    log.propagate = False
    log.setLevel(logging.ERROR if quiet else logging.INFO)


@contextmanager
def training_progress() -> Iterator[Callable[["Progress"], None]]:
    """Log a note after each epoch. On a terminal, also show a progress bar."""
    is_live = log.isEnabledFor(logging.INFO) and sys.stderr is not None and sys.stderr.isatty()
    bars: list[Any] = []

    def show(progress: "Progress") -> None:
        figures = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in progress.figures.items())
        title = f"{progress.kind} epoch {progress.epoch}/{progress.epochs}"
        left = f"{progress.seconds_left:.0f} s left"
        if progress.epoch_ended:
            log.info(f"{title}: {figures}" + (f", at most {left}" if progress.done < 1 else ""))
        elif is_live:
            if not bars:
                bars.append(stack.enter_context(_bar()))
            bars[0].update(0, completed=progress.done, description=title, figures=f"{figures}, {left}")

    with ExitStack() as stack:
        yield show


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}"), BarColumn(20), TextColumn("{task.fields[figures]}")
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1, figures="")
    return bar
