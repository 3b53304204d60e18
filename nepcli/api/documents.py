"""scikit-learn's X, turned into the records that the commands read."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nepcli.api.values import checked_text, is_frame, plain, rows_of
from nepcli.errors import NepError, shorten
from nepcli.streams.records import NOTE, Record, check_note

_FIELDS = ("text", "tokens", "id", NOTE)  # those that nep reads, besides the columns


def records_of(X: Any, columns: Sequence[str]) -> list[Record]:
    """New records from texts, dicts or a DataFrame. X itself is never changed."""
    wanted = [*_FIELDS, *columns]
    if is_frame(X) and (columns or len(X.columns) != 1 or X.columns[0] == "tokens"):
        names = {str(name): name for name in X.columns}
        _require_fields(list(names), columns)
        table = {name: rows_of(X[names[name]], f"X[{name!r}]", "value") for name in wanted if name in names}
        records = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    else:
        records = [_record(row, wanted) for row in rows_of(X, "X", "text")]
        if records and (columns or "text" not in records[0]):
            _require_fields(list({str(name): None for record in records for name in record}), columns)
    for row, record in enumerate(records):
        text = record.get("text")
        if type(text) is not str and not (text is None and (columns or type(record.get("tokens")) is list)):
            checked_text(text, f"the text in row {row} of X")
        if "id" in record and not isinstance(record["id"], str | int | float | None):
            record["id"] = str(record["id"])
        if NOTE in record and record[NOTE] is None:  # a DataFrame fills its gaps with NaN
            del record[NOTE]
    return records


def _record(row: Any, wanted: Sequence[str]) -> Record:
    if type(row) is str or not isinstance(row, Mapping):
        return {"text": row}
    return {str(name): plain(value) if str(name) in wanted else value for name, value in row.items()}


def _require_fields(found: list[str], columns: Sequence[str]) -> None:
    listed = ", ".join(map(shorten, found[:12])) or "no columns"
    if absent := [name for name in columns if name not in found]:
        raise ValueError(
            f"X lacks {', '.join(map(shorten, absent))}, which the parameter columns names. It has {listed}. "
            "Pass a DataFrame or a list of dicts with those names."
        )
    if not columns and "text" not in found and "tokens" not in found:
        raise ValueError(
            f'X has no column "text". It has {listed}. Pass the texts alone, or rename their column. '
            "To learn from a table without text, set the parameter columns."
        )


def check_records(records: list[Record], check: Callable[[Record], object]) -> None:
    """Run the check that a command runs on each line, and name the row of the first fault."""
    for row, record in enumerate(records):
        try:
            if NOTE in record:
                check_note(record[NOTE])
            check(record)
        except NepError as error:
            error.args = (f"row {row}: {error}",)
            raise
