"""Sizes past which input is refused. All are far above real use; docs/formats.md lists them."""

from nepcli.errors import NepError

RECORD_BYTES = 64 << 20
JSON_DEPTH = 100
LABELS = 5_000
ARCHIVE_BYTES = 16 << 30  # unpacked
ARCHIVE_INFLATION = 200  # unpacked size over packed size, for archives that unpack to over 64 MiB
WORKBOOK_BYTES = 2 << 30  # unpacked
WORKBOOK_MEMORY = 4 << 30
SHEET_CELLS = 50_000_000  # in the rectangle around a sheet's cells
WEIGHTS = 1 << 30  # numbers in one table of a model


def most_unpacked(packed: int) -> int:
    """The most bytes that an archive of this size may unpack to."""
    return min(ARCHIVE_BYTES, max(64 << 20, packed * ARCHIVE_INFLATION))


def too_inflated(name: str) -> NepError:
    return NepError(
        f"{name}: the archive unpacks to more than the limit, which is {ARCHIVE_BYTES >> 30} GiB, "
        f"and {ARCHIVE_INFLATION} times its own size. Make it again, from less data."
    )
