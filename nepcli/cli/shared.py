"""Options and plumbing that commands share."""

import dataclasses
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from nepcli import parallel
from nepcli.cli.console import show_notes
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
    help="Write here, all or nothing. The suffix must fit the format.",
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
# The options of both predict and serve. Each one sets the field of `Request` that has its name.
prediction_options = _stacked(
    score_options,
    click.option(
        "--min-score", type=Parsed(FRACTION), default=0, metavar="X", help="Give a null where the score is below X."
    ),
    click.option(
        "--reject-rate",
        type=Parsed(FRACTION),
        default=0,
        help="Give a null to documents unlike the training data. 0.05 refuses about 5% of normal documents.",
    ),
    click.option("--explain", type=Parsed(whole()), help='Add "why": the N words that most drove the answer.'),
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
        help="Where a sequence network runs. Other models always use the CPU. Default: auto, a GPU if one works.",
    ),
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


def reader(paths: Sequence[str], skip_bad: bool, report_bad: bool = False) -> "RecordReader":
    from nepcli.streams.records import RecordReader

    return RecordReader(sources(paths), skip_bad, report_bad)


def summary_sink(guard: Guard, path: str | None, style: str | None, failure: Failure = "nowhere") -> Sink:
    return guard.open(path, "text" if style == "table" else "jsonl", failure)


def write_summary(sink: Sink, style: str | None, summary: Any, layout: str) -> None:
    """One JSON line, or the `tables` of the module in `nepcli.reports` named by `layout`."""
    if style == "table" or (style is None and sink.isatty()):
        from nepcli.reports.terminal import render

        tables = importlib.import_module(f"nepcli.reports.{layout}").tables(summary)
        sink.write(render(tables, sink.isatty()).encode())
    else:
        from nepcli.streams import jsonl

        sink.write(jsonl.encode_lines([summary]))
