"""One JSON value to and from bytes, with other people's numbers kept exactly."""

import json
import re
from codecs import BOM_UTF8
from decimal import Decimal
from typing import Any, TypeAlias

import msgspec

from nepcli.errors import BadRecord
from nepcli.streams import limits

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_encoder = msgspec.json.Encoder(decimal_format="number")
encode = _encoder.encode
encode_lines = _encoder.encode_lines
Encoded: TypeAlias = msgspec.Raw  # a value that is JSON already, and is written as it is


def decode(data: bytes) -> Any:
    """Parse JSON. Fractions become Decimals, so that they pass through digit for digit."""
    try:
        try:
            value = _decode(data)
        except (ValueError, msgspec.DecodeError):
            value = _decode(_as_strict_json(data))
    except UnicodeDecodeError:
        raise BadRecord("the bytes are not UTF-8. Convert them with: nep import --encoding NAME") from None
    except json.JSONDecodeError as error:
        place = f"column {error.colno}" if error.lineno == 1 else f"line {error.lineno}, column {error.colno}"
        if error.msg == "Extra data":
            raise BadRecord(f"more follows the JSON, at {place}. Is a line feed missing?") from None
        raise BadRecord(f"not valid JSON ({error.msg.removesuffix(' at')} at {place}).") from None
    except (ValueError, ArithmeticError, msgspec.DecodeError):
        raise BadRecord("a number is too large to read.") from None
    except RecursionError:
        raise _too_deep() from None
    # Searching for one byte is far quicker than counting or walking, and most records are flat.
    if (data.rfind(b"{") > 0 or b"[" in data) and _inner(b"{", data) + _inner(b"[", data) >= limits.JSON_DEPTH:
        _check_depth(value)
    return value


def _inner(bracket: bytes, data: bytes) -> int:
    """Count the brackets of one kind that come after the first byte."""
    return data.count(bracket, data.find(bracket, 1), data.rfind(bracket) + 1)


def _as_strict_json(data: bytes) -> bytes:
    """Repair what many programs write but JSON forbids: a BOM, NaN, and half of a surrogate pair."""
    text = data.removeprefix(BOM_UTF8).rstrip(b"\r\n").decode()
    return encode(_mended(json.loads(text, parse_float=Decimal, parse_constant=lambda _: None)))


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", "\ufffd", value)
    if isinstance(value, list):
        return [_mended(item) for item in value]
    if isinstance(value, dict):
        return {_mended(key): _mended(item) for key, item in value.items()}
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep()


def _too_deep() -> BadRecord:
    return BadRecord(f"the JSON is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.")
