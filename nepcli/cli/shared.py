"""Options and small helpers that several commands share."""

import dataclasses
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from nepcli import parallel
from nepcli.cli.console import show_notes
from nepcli.cli.headings import OptionWithHeading
from nepcli.cli.outputs import INPUT, OUTPUT, Failure, Guard
from nepcli.errors import UsageError
from nepcli.models.neural import devices
from nepcli.options import FRACTION, NAME, PATH, SWITCH, Parser, flag, list_of, whole
from nepcli.streams.sinks import Sink
from nepcli.streams.sources import Sources

if TYPE_CHECKING:
    from nepcli.streams.records import RecordReader

Command = TypeVar("Command", bound=Callable[..., Any])


def _stacked(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


inputs = click.argument("paths", nargs=-1, type=INPUT, metavar="[FILE]...")
output = click.option(
    "-o",
    "--output",
    type=OUTPUT,
    metavar="PATH",
    help="Write to this file instead of stdout. If the command fails, an old file stays as it was. "
    "The suffix must match the format.",
)
skip_bad = click.option("--skip-bad", is_flag=True, help="Skip bad records and count them, instead of stopping.")
quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _, value: show_notes(ctx.info_name, value),
    help="Print no notes or progress on stderr, only errors.",
)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    expose_value=False,
    callback=lambda _, __, value: parallel.set_jobs(value),
    help="Use at most N processor cores. Default: all that are available.",
)
stream_options = _stacked(inputs, output, skip_bad, jobs, quiet)
summary_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json"]),
    help="The output format. Default: a table on a terminal, and one line of JSON in a pipe or a file.",
)


class Parsed(click.ParamType[Any]):
    """A click type that reads a value with one of the parsers in `nepcli.options`."""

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
    click.option("--scores", is_flag=True, help='Add the field "scores", with the probability of every label.'),
    click.option("--top-k", type=Parsed(whole()), help='Add the field "top", with the N most likely labels in order.'),
)
# The options of both predict and serve. Each one sets the field of `Request` that has its name.
prediction_options = _stacked(
    score_options,
    click.option(
        "--min-score", type=Parsed(FRACTION), default=0, metavar="X", help="Answer null when the score is below X."
    ),
    click.option(
        "--reject-rate",
        type=Parsed(FRACTION),
        default=0,
        help="Answer null for documents unlike the training data. 0.05 refuses about 5% of normal documents.",
    ),
    click.option(
        "--explain",
        type=Parsed(whole()),
        help='Add the field "why", with the N words that contributed most to the answer.',
    ),
    click.option(
        "--fields", type=Parsed(list_of(NAME, "FIELDS")), help="Write only these fields, such as id,text,pred,score."
    ),
    click.option(
        "--report-bad",
        is_flag=True,
        help='Answer a bad record with {"error": ...} and go on, so that every record gets exactly one answer.',
    ),
    click.option(
        "--device",
        type=click.Choice(devices.CHOICES),
        help="Where a sequence network runs. Other models always use the CPU. The default, auto, uses a GPU "
        "if there is one that works.",
    ),
)


def settings_options(*kinds: type) -> Callable[[Command], Command]:
    """Add an option for each field of these settings classes. The command gets them as keyword arguments."""

    def as_option(field: dataclasses.Field[Any]) -> Callable[[Any], Any]:
        parser = field.metadata["parser"]
        names = filter(None, (field.metadata["short"], flag(field.name)))
        described = {"help": field.metadata["help"], "heading": field.metadata["heading"]}
        if parser is SWITCH:
            return click.option(*names, cls=OptionWithHeading, is_flag=True, default=None, **described)
        return click.option(*names, cls=OptionWithHeading, type=Parsed(parser), multiple=parser.repeatable, **described)

    return _stacked(*(as_option(field) for kind in kinds for field in dataclasses.fields(kind)))


def sources(paths: Sequence[str]) -> Sources:
    if not paths and sys.stdin is not None and sys.stdin.isatty():
        raise UsageError("there is no input. Name a file, or pipe one in; - reads what you type.")
    return Sources(paths)


def reader(paths: Sequence[str], skip_bad: bool, report_bad: bool = False) -> "RecordReader":
    from nepcli.streams.records import RecordReader

    return RecordReader(sources(paths), skip_bad, report_bad)


def summary_sink(guard: Guard, path: str | None, style: str | None, failure: Failure = "nowhere") -> Sink:
    return guard.open(path, "text" if style == "table" else "jsonl", failure)


def write_summary(sink: Sink, style: str | None, summary: Any, layout: str) -> None:
    """Write a summary as one line of JSON, or as tables. `layout` names the module in `reports/` that makes them."""
    if style == "table" or (style is None and sink.isatty()):
        from nepcli.reports.terminal import render

        tables = importlib.import_module(f"nepcli.reports.{layout}").tables(summary)
        sink.write(render(tables, sink.isatty()).encode())
    else:
        from nepcli.streams import jsonl

        sink.write(jsonl.encode_lines([summary]))
