"""Help that lists a command's options under headings. The man pages use the same lists."""

from typing import Any

import click

DEFAULT_HEADING = "Options"


class OptionWithHeading(click.Option):
    def __init__(self, *arguments: Any, heading: str | None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.heading = heading


class CommandWithHeadings(click.Command):
    """A command that has too many options for one list."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, rows in options_by_heading(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def options_by_heading(ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
    """Each option's usage and help, under its heading. The options that have no heading come first."""
    sections: dict[str, list[tuple[str, str]]] = {DEFAULT_HEADING: []}
    uses_headings = isinstance(ctx.command, CommandWithHeadings)
    for option in ctx.command.get_params(ctx):
        if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
            heading = option.heading if uses_headings and isinstance(option, OptionWithHeading) else None
            sections.setdefault(heading or DEFAULT_HEADING, []).append(row)
    return sections
