"""Settings are dataclasses. Each field gives a flag, its help, a Python parameter and an entry in saved JSON.

A field that is None was not set by the user. That is not the same as holding the default, because defaults often
depend on the model or the corpus, and because it is an error to set an option that no chosen model uses.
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
    """How to read a setting from text. `parse` raises ValueError if the text is not what `expects` describes."""

    metavar: str
    expects: str
    parse: Callable[[str], Any]
    choices: tuple[str, ...] = ()
    repeatable: bool = False


def option(parser: Parser, help: str, short: str | None = None, heading: str | None = None) -> Any:
    """A field of a settings class. `nep train --help` lists it under `heading`.

    Python users read the same help without the headings, so it must be clear by itself.
    """
    metadata = {"parser": parser, "help": help, "short": short, "heading": heading}
    return dataclasses.field(default=None, metadata=metadata)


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
    """A value as the user would type it, such as `256,128`."""
    if isinstance(value, list | tuple):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def given(settings: "DataclassInstance") -> dict[str, Any]:
    """The settings that are not None."""
    return {name: value for name, value in vars(settings).items() if value is not None}


def parse_value(name: str, parser: Parser, value: Any) -> Any:
    """Check one setting, whose value comes from the command line, JSON or Python.

    In a sweep's grid, commas separate the values to try, so a list is written with +, as in `linear+mlp`. A + is
    therefore a separator when the value is one string. When the value is already a list, a + is part of a name.
    """
    text = spell(value)
    try:
        return parser.parse(text.replace("+", ",") if parser.repeatable and isinstance(value, str) else text)
    except ValueError:
        raise UsageError(f"{flag(name)} takes {parser.expects}, not {shorten(text)}") from None


def parse_settings(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build `kind` from the values that are named like its fields, and ignore the others."""
    parsed = {
        field.name: parse_value(field.name, field.metadata["parser"], values[field.name])
        for field in dataclasses.fields(kind)
        if values.get(field.name) not in (None, ())
    }
    return kind(**parsed)


def with_defaults(settings: Settings, **defaults: Any) -> Settings:
    return dataclasses.replace(settings, **(defaults | given(settings)))
