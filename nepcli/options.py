"""Settings as dataclass fields that drive flags, sweeps and saved JSON alike.

A field left at None is unset, which is not the same as holding its default: defaults often
depend on the model or the corpus, and an option that nothing uses is an error.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from nepcli.errors import UsageError, shorten

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")


@dataclasses.dataclass(frozen=True)
class Parser:
    """How a setting is typed. `parse` raises ValueError on anything but what `expects` describes."""

    metavar: str
    expects: str
    parse: Callable[[str], Any]
    choices: tuple[str, ...] = ()
    repeatable: bool = False


def option(parser: Parser, help: str, short: str | None = None) -> Any:
    return dataclasses.field(default=None, metadata={"parser": parser, "help": help, "short": short})


def _bounded(metavar: str, expects: str, kind: type, accept: Callable[[float], bool]) -> Parser:
    def parse(text: str) -> Any:
        value = kind(text.removesuffix(".0"))  # pandas writes 3 as 3.0
        if not (abs(value) < math.inf and accept(value)):
            raise ValueError(text)
        return value

    return Parser(metavar, expects, parse)


def whole(least: int = 1, most: int = 2**31 - 1) -> Parser:
    return _bounded("N", f"a whole number from {least} to {most:,}", int, lambda n: least <= n <= most)


def one_of(*choices: str) -> Parser:
    return Parser(
        "|".join(choices), f"one of {', '.join(choices)}", lambda text: choices[choices.index(text.lower())], choices
    )


def list_of(item: Parser, metavar: str, also_split_on: str = ",") -> Parser:
    """Values joined by commas, or by `also_split_on`."""

    def parse(text: str) -> tuple[Any, ...]:
        return tuple(item.parse(part.strip()) for part in text.replace(also_split_on, ",").split(","))

    return Parser(metavar, f"{item.expects}, or several joined by commas", parse, item.choices, True)


POSITIVE = _bounded("X", "a number above 0", float, lambda x: x > 0)
FRACTION = _bounded("SHARE", "a share from 0 up to, but below, 1", float, lambda x: 0 <= x < 1)
SWITCH = Parser("", "true or false", lambda text: bool(("false", "true").index(text.lower())))
NAME = Parser("NAME", "a name", str)
PATH = Parser("FILE", "a path", str)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def spell(value: Any) -> str:
    """A setting as it is typed."""
    if isinstance(value, list | tuple):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def given(settings: "DataclassInstance") -> dict[str, Any]:
    """The settings that are set."""
    return {name: value for name, value in vars(settings).items() if value is not None}


def parse_value(name: str, parser: Parser, value: Any) -> Any:
    """One setting, from a typed, JSON or Python value.

    A sweep's grid needs its commas, so a list that comes as one string may be joined by +. Flags and saved
    settings come as lists, where a name keeps its +.
    """
    text = spell(value)
    try:
        return parser.parse(text.replace("+", ",") if parser.repeatable and isinstance(value, str) else text)
    except ValueError:
        raise UsageError(f"{flag(name)} takes {parser.expects}, not {shorten(text)}") from None


def parse_settings(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build `kind` from those of the values that are its own."""
    parsed = {
        field.name: parse_value(field.name, field.metadata["parser"], values[field.name])
        for field in dataclasses.fields(kind)
        if values.get(field.name) not in (None, ())
    }
    return kind(**parsed)


def with_defaults(settings: Settings, **defaults: Any) -> Settings:
    return dataclasses.replace(settings, **(defaults | given(settings)))
