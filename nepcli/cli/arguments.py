"""Rules that the options of every command follow."""

import os

import click

from nepcli.errors import UsageError, shorten
from nepcli.options import PATH


def check_options(command: click.Command, words: list[str]) -> None:
    """Refuse two different values for an option that takes only one, and any value that is not valid UTF-8."""
    options = [option for option in command.params if isinstance(option, click.Option)]
    # click keeps only the last value of an option. So a copy of the command, which keeps all values, parses first.
    collectors: list[click.Parameter] = [
        click.Option([*option.opts, str(option.name)], is_flag=option.is_flag or None, multiple=not option.is_flag)
        for option in options
    ]
    copy = click.Command(command.name, params=collectors, add_help_option=False)
    context = copy.make_context(command.name, list(words), resilient_parsing=True)
    for option in options:
        typed = () if option.is_flag else context.params[str(option.name)] or ()
        name = max(option.opts, key=len)
        if not option.multiple and len(typed) > 1:
            distinct = list({option.type.convert(text, option, None): text for text in typed}.values())
            if len(distinct) > 1:
                both = f"{shorten(distinct[0])} and {shorten(distinct[1])}"
                raise UsageError(f"{name} takes one value, but was given {both}. Remove one of them.")
        for text in typed:
            if os.fsencode(text).decode(errors="replace") != text and not _names_file(option, context):
                raise UsageError(f"the value of {name} is not UTF-8. Set the terminal to UTF-8, and type it again.")


def _names_file(option: click.Option, context: click.Context) -> bool:
    return isinstance(option.type, click.Path) or PATH.metavar in option.make_metavar(context)
