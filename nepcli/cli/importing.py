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
    help=f"One of {', '.join(FORMATS)} (a file is one document). Default: known by content.",
)
@click.option("--text", metavar="NAME", multiple=True, help="The text's column. Repeat it to join several, in order.")
@click.option("--label", metavar="NAME", help="The label's column.")
@click.option("--id", metavar="NAME", help="The id's column.")
@click.option("--no-text", is_flag=True, help="The table has no text, only columns for vectorize --columns.")
@click.option("--label-sep", metavar="TEXT", help="Split labels at this, for multi-label data.")
@click.option("--no-header", is_flag=True, help="The first row is data. Name columns by number, from 1.")
@click.option("--delimiter", type=click.Choice(list(DELIMITERS)), help="Between cells. Default: known by content.")
@click.option(
    "--quotes",
    type=click.Choice(QUOTES),
    default="auto",
    help="Quotes enclose cells (csv), or are just text (none). Default: auto, as csv but watching for stray ones.",
)
@click.option("--sheet", "sheets", metavar="NAME", multiple=True, help="A sheet, by name or number. Repeatable.")
@click.option("--encoding", default="utf-8", metavar="NAME", help="Of files with no byte-order mark. Default: utf-8.")
@click.option(
    "--encoding-errors",
    type=click.Choice(["strict", "replace"]),
    default="strict",
    help="Stop at bytes that cannot be decoded, or put U+FFFD for them. Default: strict.",
)
@shared.output
@shared.skip_bad
@shared.quiet
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Turn other files into records.

    Reads CSV, TSV, Excel, JSON, JSON Lines, plain lines, fastText's lines, saved web pages, and
    folders with one subfolder a label. Without --text, --label and --id it takes the usual names
    in any letter case, and says which. Other columns pass through, and cells stay as typed.
    Memory stays flat, except for workbooks.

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
