"""The commands' options as Python parameters. Both come from the same settings classes."""

import dataclasses
import difflib
import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from nepcli.api.values import plain
from nepcli.api.wording import reword
from nepcli.options import SWITCH, Settings, parse_settings

Function = TypeVar("Function", bound=Callable[..., Any])

# What scikit-learn's own estimators call some of nep's options.
_USUAL_NAMES = {"C": "cost", "random_state": "seed", "n_estimators": "trees", "learning_rate": "lr"}


def fields_of(*kinds: type) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for kind in kinds for field in dataclasses.fields(kind)}


def takes_settings(*kinds: type) -> Callable[[Function], Function]:
    """Let a function's `**options` take the fields of these settings classes, and refuse other names.

    The fields also appear in its signature and its docstring, where `help` and scikit-learn look for them.
    """
    fields = fields_of(*kinds)

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in fields]
        names = [each.name for each in own + added]

        @functools.wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            for name in options:
                if name not in names:
                    raise TypeError(_unknown(function.__qualname__.removesuffix(".__init__"), name, names))
            return function(*arguments, **options)

        vars(checked)["__signature__"] = signature.replace(parameters=own + added)
        checked.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *map(_describe, fields.values())])
        return cast(Function, checked)

    return decorate


def _unknown(function: str, name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(_USUAL_NAMES.get(name, name), known, 1)
    return f"{function}() has no parameter {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")


def _describe(field: dataclasses.Field[Any]) -> str:
    """One entry in a docstring's list of parameters."""
    parser = field.metadata["parser"]
    takes = "bool" if parser is SWITCH else parser.expects.replace("several joined by commas", "a list of those")
    return f"{field.name} : {takes}\n" + textwrap.indent(textwrap.fill(reword(field.metadata["help"]), 90), "    ")


def settings_from(kind: type[Settings], parameters: Mapping[str, Any]) -> Settings:
    """Check those parameters that belong to `kind`. A switch that is False is like a flag that is left out."""
    values = {}
    for name, field in fields_of(kind).items():
        parser, value = field.metadata["parser"], plain(parameters.get(name))
        if value is None and parameters.get(name) is not None:
            raise ValueError(f"{name} takes {parser.expects}, not NaN.")
        if isinstance(value, Mapping) or (isinstance(value, list) and not parser.repeatable):
            raise TypeError(f"{name} takes {parser.expects}, not a {type(parameters[name]).__name__}.")
        if value != [] and not (parser is SWITCH and value is False):
            values[name] = value
    return parse_settings(kind, values)
