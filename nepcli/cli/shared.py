"""Options and plumbing that commands share."""

import dataclasses
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from nepcli import parallel
from nepcli.cli.console import show_notes
from nepcli.errors import NepError, UsageError
from nepcli.options import PATH, SWITCH, Parser, flag, whole
from nepcli.streams.sinks import STDOUT, Sink, open_sink
from nepcli.streams.sources import STDIN, Sources

if TYPE_CHECKING:
    from nepcli.streams.records import RecordReader

Command = TypeVar("Command", bound=Callable[..., Any])

# Paths are not checked here: an earlier stage of the pipe may be about to write them.
ANY_PATH = click.Path(allow_dash=True, readable=False)


def _stacked(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


inputs = click.argument("paths", nargs=-1, type=ANY_PATH, metavar="[FILE]...")
output = click.option(
    "-o", "--output", type=ANY_PATH, metavar="PATH", help="Write here, all or nothing, instead of to stdout."
)
skip_bad = click.option("--skip-bad", is_flag=True, help="Skip and count bad records instead of stopping.")
quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _, value: show_notes(ctx.info_name, value),
    help="Write nothing but errors to stderr.",
)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    expose_value=False,
    callback=lambda _, __, value: parallel.set_jobs(value),
    help="Use at most N cores. Default: all that this process may use.",
)
stream_options = _stacked(inputs, output, skip_bad, jobs, quiet)
summary_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json"]),
    help="Default: a table on a terminal, and one JSON line elsewhere.",
)


class Parsed(click.ParamType[Any]):
    """A setting's own parser, for click."""

    name = "value"

    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parser.parse(str(value))
        except ValueError:
            self.fail(f"{value!r} is not {self._parser.expects}.", param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self._parser.metavar

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        if PATH.metavar in self._parser.metavar:
            return [CompletionItem(incomplete, type="file")]
        return [CompletionItem(choice) for choice in self._parser.choices if choice.startswith(incomplete)]


score_options = _stacked(
    click.option("--scores", is_flag=True, help='Add "scores": every label\'s probability.'),
    click.option("--top-k", type=Parsed(whole()), help='Add "top": the N likeliest labels, best first.'),
)


def settings_options(*kinds: type) -> Callable[[Command], Command]:
    """An option for each field of these settings. The command collects them as keywords."""

    def as_option(field: dataclasses.Field[Any]) -> Callable[[Any], Any]:
        parser, help = field.metadata["parser"], field.metadata["help"]
        names = filter(None, (field.metadata["short"], flag(field.name)))
        if parser is SWITCH:
            return click.option(*names, is_flag=True, default=None, help=help)
        return click.option(*names, type=Parsed(parser), multiple=parser.repeatable, help=help)

    return _stacked(*(as_option(field) for kind in kinds for field in dataclasses.fields(kind)))


def sources(paths: Sequence[str]) -> Sources:
    if not paths and sys.stdin is not None and sys.stdin.isatty():
        raise UsageError("there is no input. Name a file, or pipe one in; - reads what you type.")
    return Sources(paths)


def reader(paths: Sequence[str], skip_bad: bool) -> "RecordReader":
    from nepcli.streams.records import RecordReader

    return RecordReader(sources(paths), skip_bad)


def refuse_overwrite(output: str | None, paths: Sequence[str | None], in_place: bool = False) -> None:
    """Keep a result from destroying its input. `in_place` allows -o, for filters that keep every record."""
    to_stdout = output in (None, STDOUT)
    if in_place and not to_stdout:
        return
    target: Any = 1 if to_stdout else output
    for path in filter(None, paths or [STDIN]):
        with suppress(OSError):
            if os.path.isfile(target) and os.path.samestat(os.stat(0 if path == STDIN else path), os.stat(target)):
                name = "the input" if path == STDIN else path
                raise UsageError(f"the output would overwrite {name}. Write to another path.")


def refuse_same_output(second: str | None, output: str | None, option: str) -> None:
    """A command's second result needs a place of its own."""
    main = "/dev/stdout" if output in (None, STDOUT) else str(output)
    if second and (second == STDOUT or os.path.realpath(second) == os.path.realpath(main)):
        raise UsageError(f"{option} is where the main output goes too. Give it another path.")


@contextmanager
def result_output(path: str | None, read: Sequence[str | None], binary: bool = False) -> Iterator[Sink]:
    """For one whole result. It opens first, so that a bad path is found before the work is done."""
    refuse_overwrite(path, read)
    with open_sink(path) as sink:
        if binary and sink.isatty():
            raise UsageError("the output is binary, and this is a terminal. Add > FILE or -o FILE, or pipe it on.")
        yield sink


@contextmanager
def record_output(path: str | None, read: Sequence[str | None], in_place: bool = True) -> Iterator[Sink]:
    """For a stream of records. A failure ends it with the line that later stages refuse."""
    refuse_overwrite(path, read, in_place)
    with open_sink(path) as sink, marking_failure(sink):
        yield sink


@contextmanager
def marking_failure(sink: Sink) -> Iterator[None]:
    try:
        yield
    except (UsageError, BrokenPipeError):  # the group marks bad usage, wherever it is found
        raise
    except BaseException:
        if sink.direct and not sink.isatty():
            with suppress(OSError, NepError):
                sink.write_failure(f"nep {click.get_current_context().info_name}")
        raise


def write_summary(sink: Sink, style: str | None, summary: Any, layout: str) -> None:
    """One JSON line, or the `tables` of the module in `nepcli.reports` named by `layout`."""
    if style == "table" or (style is None and sink.isatty()):
        from nepcli.reports.terminal import render

        tables = importlib.import_module(f"nepcli.reports.{layout}").tables(summary)
        sink.write(render(tables, sink.isatty()).encode())
    else:
        from nepcli.streams import jsonl

        sink.write(jsonl.encode_lines([summary]))
