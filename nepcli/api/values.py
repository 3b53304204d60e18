"""Values from Python, NumPy and pandas, turned into those that a line of JSON would give."""

import enum
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any


def plain(value: Any) -> Any:
    """NaN and pandas' missing values become None, NumPy's types become Python's, and a collection becomes a list."""
    if type(value) is str:
        return _mended(value)
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, str):
        return _mended(str.__str__(value))
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, Set):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "tolist") and type(converted := value.tolist()) is not type(value):
        return plain(converted)
    pandas = sys.modules.get("pandas")  # if it is not imported, no value can be one of its own
    return None if pandas and (value is pandas.NA or value is pandas.NaT) else value


def _mended(text: str) -> str:
    """Half of a surrogate pair is no character, so it becomes U+FFFD, as it does in the commands."""
    try:
        text.isascii() or text.encode("utf-16")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def is_frame(values: Any) -> bool:
    """Whether this is a DataFrame. A Series can have an item named "columns", so its class is asked."""
    return hasattr(type(values), "columns")


def rows_of(values: Any, name: str, item: str) -> list[Any]:
    """The plain values of a list, an array, a Series or a table of one column, by position."""
    if isinstance(values, str | bytes | Mapping):
        found = type(values).__name__
        raise TypeError(f"{name} must be a list of {item}s, not one {found}. For one {item}, write [{item}].")
    shape = getattr(values, "shape", None)
    if isinstance(values, Set) or not isinstance(values, Iterable) or shape == () or hasattr(values, "toarray"):
        raise TypeError(f"{name} must be a list, an array or a Series of {item}s, not {described(values)}.")
    if is_frame(values):
        values = values.to_numpy()  # type: ignore[attr-defined]
    rows = [plain(row) for row in (values.tolist() if hasattr(values, "tolist") else values)]
    return [row[0] for row in rows] if shape and shape[1:] == (1,) else rows


def described(value: Any) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


def checked_text(value: Any, place: str) -> str:
    if type(value) is str:
        return value
    if value is None:
        raise ValueError(f'{place} is missing (None or NaN). Drop the row, or make it "" as fillna("") does.')
    remedy = " Decode it first." if isinstance(value, bytes) else ""
    raise TypeError(f"{place} must be a string, not {described(value)}.{remedy}")
