"""Tables for a terminal."""

import io
import shutil
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from nepcli.reports.text import printable


def plain(value: object, style: str = "") -> Text:
    """A cell that shows as typed. Given a string, rich would read [sports] as markup."""
    return value if isinstance(value, Text) else Text(printable(str(value)), style)


def table(title: str, headers: Sequence[object], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)) -> Table:
    """Columns are aligned right, as numbers are, except those in `left`."""
    result = Table(
        title=plain(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_header=any(headers),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        min_width=len(title),
    )
    for number, header in enumerate(headers):
        result.add_column(plain(header), justify="left" if number in left else "right", overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def width() -> int:
    return shutil.get_terminal_size((120, 24)).columns


def render(parts: Iterable[RenderableType], is_terminal: bool) -> str:
    buffer = io.StringIO()
    console = Console(
        file=buffer, force_terminal=is_terminal, width=width(), highlight=False, markup=False, emoji=False
    )
    for number, part in enumerate(parts):
        if number:
            console.print()
        console.print(part)
    return buffer.getvalue()
