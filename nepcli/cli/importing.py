from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import INPUT, Guard
from nepcli.streams.foreign.settings import DELIMITERS, FORMATS, QUOTES, ImportSettings


@click.command("import")
@click.argument("paths", nargs=-1, type=INPUT, metavar="[PATH]...")
@click.option(
    "--from",
    "format",
    type=click.Choice(FORMATS),
    metavar="FORMAT",
    help=f"The input format: {', '.join(FORMATS)}. With lines, each line is one document. With text, each file is one "
    "document. By default, nep detects the format.",
)
@click.option(
    "--text",
    metavar="NAME",
    multiple=True,
    help="The column that holds the text. Repeat this option to join several columns, in order.",
)
@click.option("--label", metavar="NAME", help="The column that holds the label.")
@click.option("--id", metavar="NAME", help="The column that holds the id.")
@click.option(
    "--no-text",
    is_flag=True,
    help="Import a table that has no text. To learn from its columns, use nep train --columns.",
)
@click.option(
    "--label-sep", metavar="TEXT", help="Split each label at this text, such as ',', to give a row several labels."
)
@click.option(
    "--no-header",
    is_flag=True,
    help="The first row is data, not a header. Name columns by number, as in --text 2 --label 1.",
)
@click.option(
    "--delimiter",
    type=click.Choice(list(DELIMITERS)),
    help="The character between cells; bar means |. By default, nep detects it.",
)
@click.option(
    "--quotes",
    type=click.Choice(QUOTES),
    default="auto",
    help="With csv, double quotes enclose a cell. With none, they are ordinary text. The default, auto, is like csv, "
    "but also checks for quotes that were left open by mistake.",
)
@click.option(
    "--sheet",
    "sheets",
    metavar="NAME",
    multiple=True,
    help="The sheet of a workbook to read, by its name or number. May be repeated.",
)
@click.option(
    "--encoding",
    default="utf-8",
    metavar="NAME",
    help="The encoding of files that have no byte order mark, such as windows-1252. Default: utf-8.",
)
@click.option(
    "--encoding-errors",
    type=click.Choice(["strict", "replace"]),
    default="strict",
    help="What to do with bytes that cannot be decoded: stop (strict), or replace them with the character U+FFFD. "
    "Default: strict.",
)
@shared.output
@shared.skip_bad
@shared.quiet
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Convert files in other formats to records.

    This reads CSV, TSV, Excel, JSON, JSON Lines, plain lines, fastText's format, saved web pages,
    and folders that have a subfolder for each label.

    Without --text, --label and --id, it looks for common column names such as "content" and
    "category", in any letter case, and tells you which it chose. Other columns are copied, and
    cells stay as they were typed. Memory use does not grow with the size of the input, except for
    Excel workbooks.

    \b
    Example:
      printf 'Headline,Topic\\nनेपालले खेल जित्यो,खेलकुद\\n' | nep import
    """
    from nepcli.streams.foreign.folders import was_imported_from
    from nepcli.streams.foreign.importer import Importer

    is_rerun = output is not None and was_imported_from(paths, output)
    with Guard() as guard:
        out = guard.records(output)
        # Any other file at the output's path is read with its folder, and the guard then refuses to replace it.
        skipped = out.destination.status if is_rerun or out.destination.sink.direct else None
        Importer(shared.sources(paths), ImportSettings(**options), out.write, skip_bad).run(skipped)
