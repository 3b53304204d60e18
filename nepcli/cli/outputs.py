"""Every command opens its outputs through `Guard`.

It makes sure that no input or earlier output is lost, that several files are replaced together, that a file's suffix
matches its format, and that a stream which stops early ends with a failure line.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import click

from nepcli.errors import NepError, UsageError
from nepcli.options import flag
from nepcli.streams import suffixes
from nepcli.streams.failure import FailureWatcher, write_failure
from nepcli.streams.sinks import STDOUT, Destination, Sink, replace_together, shared_mode, status_of
from nepcli.streams.sources import STDIN, Source, checking_sources

if TYPE_CHECKING:
    from nepcli.streams.records import Record
    from nepcli.streams.table_writer import TableWriter

# Paths are not checked as they are parsed: an earlier stage of the pipe may be about to write them.
INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(allow_dash=True, readable=False)
RECORD_FORMATS = ("jsonl", "csv", "tsv")

# Where a failed command writes the failure line. Models and word vectors need none, because nep can see
# that they are incomplete.
Failure: TypeAlias = Literal["anywhere", "in a pipe", "nowhere"]

_GUARDS_STDOUT = "nepcli.guards_stdout"


class Records:
    """An output of records, as JSON Lines, CSV or TSV."""

    def __init__(self, destination: Destination, table: "TableWriter | None", may_be_empty: bool) -> None:
        self.destination = destination
        self._table = table
        self._is_worth_writing = may_be_empty

    def write(self, records: Sequence["Record"]) -> None:
        from nepcli.streams.records import write_records

        self._is_worth_writing |= bool(records)
        if self._table:
            self._table.write(records)
        else:
            write_records(self.destination.sink, records)

    def finish(self) -> None:
        place = self.destination
        if not self._is_worth_writing and place.target and place.status and place.status.st_size:
            raise NepError(f"there are no records, so {place.path} is left as it is. Did an earlier command fail?")
        if self._table:
            self._table.finish()


class Guard:
    """Open every output through this before the work starts. Files change only if the block has no error.

    It finds the command's inputs by itself: every parameter of the type INPUT, and every source that is opened.
    """

    def __init__(self) -> None:
        self._context = click.get_current_context()
        self._command = f"nep {self._context.info_name}"
        self._paths: Sequence[str] = self._context.params["paths"] or [STDIN]
        self._open: list[Destination] = []
        self._in_place: Destination | None = None
        self._records: dict[Destination, Records] = {}
        self._watchers: dict[Destination, FailureWatcher] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(checking_sources(self._check_source))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._stack:
            try:
                if error is None:
                    self.commit()
            finally:
                for destination, watcher in self._watchers.items():
                    # Bad usage must not add a line to a file, which may be the very input that was protected.
                    if destination.is_pipe or not isinstance(error, UsageError):
                        write_failure(destination.sink, self._command)
                    watcher.dismiss()

    def open(self, path: str | None, format: str, failure: Failure = "nowhere") -> Sink:
        """An output in one of `suffixes.FORMATS`."""
        sink = self._add(path, failure).sink
        suffixes.check_name(path, format)
        if format in suffixes.BINARY and sink.isatty():
            raise UsageError("the output is binary, and this is a terminal. Add > FILE or -o FILE, or pipe it on.")
        return sink

    def records(
        self,
        path: str | None,
        format: str | None = None,
        fields: Sequence[str] | None = None,
        *,
        in_place: bool = False,
        may_be_empty: bool = False,
        with_tokens: bool = False,
        expected: Sequence[str] = (),
    ) -> Records:
        """An output of records, in `format` or else in the format that its suffix names.

        `in_place` says that the command writes every record that it reads, so it may replace its input file.
        `may_be_empty` says that zero records is a valid result, and does not mean that the input was empty.
        `expected` names the columns of a table that must never fail on a later record. See `TableWriter`.
        """
        choices = (format,) if format else RECORD_FORMATS
        format = next((choice for choice in choices if choice == suffixes.promised(path)), choices[0])
        destination = self._add(path, "anywhere", in_place and format == "jsonl")
        suffixes.check_name(path, format, *choices)
        table = None
        if format != "jsonl":
            from nepcli.streams.table_writer import TableWriter

            is_live = destination.sink.direct and not all(map(_is_file, self._paths))
            table = TableWriter(destination.sink, format, fields, is_live, with_tokens, expected)
            self._stack.callback(table.close)
        self._records[destination] = Records(destination, table, may_be_empty)
        return self._records[destination]

    def protect(self, *paths: str | None) -> None:
        """Check now that no output replaces these inputs, which are read later or by another process."""
        for path in filter(None, paths):
            self._refuse_overwrite(_input_name(path), _input_status(path), may_replace=False)

    @property
    def side_mode(self) -> int | None:
        """The permissions for an extra file, such as PATH.partial. They are as strict as those of any output."""
        return shared_mode([destination.path for destination in self._open if destination.target])

    def commit(self, *chosen: Destination) -> None:
        """Finish these outputs, or all, and replace their files together."""
        destinations = list(chosen or self._open)
        for destination in destinations:
            if destination in self._records:
                self._records[destination].finish()
        replace_together(destinations)
        for destination in destinations:
            self._open.remove(destination)
            if watcher := self._watchers.pop(destination, None):
                watcher.dismiss()
            destination.close()

    def _add(self, path: str | None, failure: Failure, in_place: bool = False) -> Destination:
        destination = self._stack.enter_context(closing(Destination(path)))
        if any(_is_same(destination, other) for other in self._open):
            raise UsageError(f"two outputs would both go to {destination.sink.name}. Give each its own path.")
        self._open.append(destination)
        if in_place and destination.target:
            self._in_place = destination
        if destination.path == STDOUT:
            self._context.meta[_GUARDS_STDOUT] = True
        is_marked = destination.is_pipe or (failure == "anywhere" and destination.is_file)
        if failure != "nowhere" and destination.sink.direct and is_marked:
            self._watchers[destination] = FailureWatcher(destination.sink, self._command)
        self._check_parameters()
        return destination

    def _check_parameters(self) -> None:
        for path in self._paths:
            self._refuse_overwrite(_input_name(path), _input_status(path), may_replace=True)
        for parameter in self._context.command.params:
            if parameter.type is INPUT and parameter.name != "paths":
                value = self._context.params[str(parameter.name)]
                self.protect(*(value if isinstance(value, tuple) else [value]))

    def _check_source(self, source: Source, status: os.stat_result) -> None:
        if any(destination.is_file and destination.is_at(status) for destination in self._open):
            holds_records = source.name in map(_input_name, self._paths) and not source.is_archive
            self._refuse_overwrite(source.name, status, may_replace=holds_records)

    def _refuse_overwrite(self, name: str, status: os.stat_result | None, may_replace: bool) -> None:
        for destination in self._open:
            if destination.is_file and destination.is_at(status):
                refusal = f"the output would overwrite {'the input' if name == 'stdin' else name}"
                if not (may_replace and destination is self._in_place):
                    raise UsageError(f"{refusal}. Write to another path.")
                for option in filter(self._context.params.get, ("skip_bad", "report_bad")):
                    raise UsageError(
                        f"{refusal}, and {flag(option)} would lose its bad records. Write to another path."
                    )


def fail_unguarded_pipe(context: click.Context) -> None:
    """Write the failure line for a usage error that came before any `Guard`, so that the rest of the pipe stops."""
    if not context.meta.get(_GUARDS_STDOUT):
        with suppress(NepError), closing(Destination(STDOUT)) as stdout:
            if stdout.is_pipe:
                write_failure(stdout.sink, f"nep {context.invoked_subcommand}")


def _input_name(path: str) -> str:
    return "stdin" if path == STDIN else path


def _input_status(path: str) -> os.stat_result | None:
    return status_of(0 if path == STDIN else path)


def _is_file(path: str) -> bool:
    status = _input_status(path)
    return status is not None and stat.S_ISREG(status.st_mode)


def _is_same(one: Destination, other: Destination) -> bool:
    if one.is_at(status_of(os.devnull)):
        return False
    return one.is_at(other.status) or (one.target is not None and one.target == other.target)
