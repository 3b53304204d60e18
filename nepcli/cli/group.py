"""The `nep` command. Subcommands load on use, and import heavy libraries only when they run."""

import importlib
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from nepcli import __version__
from nepcli.cli.arguments import check_options
from nepcli.cli.console import say
from nepcli.cli.outputs import fail_unguarded_pipe
from nepcli.errors import NepError, Stopped, UsageError

# Each command and its module, in the order of a pipeline.
COMMANDS = {
    "import": "importing",
    "split": "split",
    "clean": "clean",
    "tokenize": "tokenize",
    "vectorize": "vectorize",
    "train": "train",
    "predict": "predict",
    "serve": "serve",
    "eval": "evaluate",
    "info": "info",
    "embed": "embed",
    "crossval": "crossval",
    "sweep": "sweep",
    "report": "report",
    "completion": "completion",
}
FILTERS = ("import", "split", "clean", "tokenize", "vectorize", "predict", "eval", "crossval", "sweep")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"nepcli.cli.{COMMANDS[cmd_name]}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            ctx.invoked_subcommand = name
            check_options(command, rest)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _reporting(ctx):  # --help and --version write from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _reporting(ctx):
            try:
                return super().invoke(ctx)
            except (click.UsageError, UsageError):
                if ctx.invoked_subcommand in FILTERS:
                    fail_unguarded_pipe(ctx)
                raise


@click.group(
    "nep",
    LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="nep %(version)s")
def nep() -> None:
    """Classify text documents with Unix filters.

    nep is made for Nepali news, and also handles English, Hindi, Tamil, Telugu and Kannada. Its
    data is records. A record is one line of JSON with a "text" and, for training, a "label".

    Each command reads the files that you name, or else stdin, and writes to stdout. So you can
    join commands with pipes. To see a command's options, run nep COMMAND --help.

    \b
    Example:
      nep train < samples/news.jsonl > model.npz
      nep predict model.npz samples/test.jsonl | nep eval
    """


@contextmanager
def _reporting(ctx: click.Context) -> Iterator[None]:
    """Turn a failure into one line and an exit status."""
    try:
        yield
    except NepError as error:
        _fail(ctx, str(error), 2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        _fail(ctx, "out of memory. Use less data, or a lower --max-features.", 1)
    except BrokenPipeError:
        raise Stopped(signal.SIGPIPE) from None
    except OSError as error:
        _fail(ctx, f"{error.filename or 'reading or writing failed'}: {error.strerror or error}.", 1)


def _fail(ctx: click.Context, message: str, status: int) -> NoReturn:
    say(f"{' '.join(filter(None, ['nep', ctx.invoked_subcommand]))}: error: {message}")
    ctx.exit(status)
