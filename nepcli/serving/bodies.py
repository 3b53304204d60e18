"""The body of a request: one record, an array of records, or JSON Lines. The answer has the same form."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from itertools import islice
from typing import Any, Literal, TypeAlias

from nepcli.errors import BadRecord, NepError
from nepcli.pipeline.prediction import Predictor
from nepcli.streams import jsonl
from nepcli.streams.records import ERROR, ErrorRecord, IncompleteInput, Record, check_record, is_blank

Form: TypeAlias = Literal["record", "array", "lines"]

JSON = "application/json"
JSON_LINES = "application/x-ndjson"
_NAMES_JSON_LINES = re.compile(r"ndjson|json-?l", re.IGNORECASE)  # the format has several media types
_OBJECT_ON_ONE_LINE = re.compile(rb"^\{.*\}\r?$", re.MULTILINE)


class Refused(NepError):
    """A request that gets an error status in place of its answers."""

    def __init__(self, cause: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(frozen=True)
class Body:
    data: bytes
    content_type: str


@dataclass(frozen=True)
class Reply:
    data: bytes
    content_type: str = JSON
    status: int = HTTPStatus.OK

    @classmethod
    def of_records(cls, records: list[Record], form: Form) -> "Reply":
        if form == "array":
            return cls(jsonl.encode_lines([records]))
        return cls(jsonl.encode_lines(records), JSON_LINES if form == "lines" else JSON)

    @classmethod
    def of_error(cls, cause: object, status: int) -> "Reply":
        return cls(jsonl.encode_lines([{ERROR: str(cause)}]), JSON, status)


def read_records(body: Body, predictor: Predictor, most: int, report_bad: bool) -> tuple[list[Record], Form]:
    """The records of a body, each checked for the model. With `report_bad`, one among several may be bad."""
    form, items = _split(body, most)
    if len(items) > most:
        raise Refused(
            f"the request has more than {most:,} records, which is the limit. Send them in several requests.",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )
    records: list[Record] = []
    for number, item in items:
        try:
            if form == "lines":
                item = jsonl.decode(item)
            check_record(item, predictor.check)
            records.append(item)
        except NepError as error:
            cause = {"record": "", "array": f"record {number}: ", "lines": f"line {number}: "}[form] + str(error)
            if not report_bad or form == "record" or isinstance(error, IncompleteInput):
                raise Refused(cause) from None
            records.append(ErrorRecord(item, cause))
    try:
        predictor.finish("the request")
    except NepError as error:
        raise Refused(str(error)) from None
    return records, form


def _split(body: Body, most: int) -> tuple[Form, list[tuple[int, Any]]]:
    """The form of a body, and its numbered items, up to one more than `most`. Lines are not decoded yet.

    Clients often send the wrong content type (`curl -d` says that it sends a web form), so the content decides.
    """
    if not _NAMES_JSON_LINES.search(body.content_type):
        if is_blank(body.data):
            raise Refused('the request is empty. Send a record, such as {"text": "..."}.')
        try:
            value = jsonl.decode(body.data)
        except BadRecord as error:
            data = body.data.strip()
            if data.startswith(b"[") or b"\n" not in data or not _OBJECT_ON_ONE_LINE.search(data):
                raise Refused(str(error)) from None
        else:
            return ("array", list(enumerate(value[: most + 1], 1))) if type(value) is list else ("record", [(1, value)])
    return "lines", list(islice(_lines(body.data), most + 1))


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(io.BytesIO(data), 1) if not is_blank(line))
