"""Sizes past which input is refused. All are far above real use; docs/formats.md lists them."""

RECORD_BYTES = 64 << 20
JSON_DEPTH = 100
LABELS = 5_000
ARCHIVE_BYTES = 16 << 30  # unpacked
ARCHIVE_INFLATION = 200  # unpacked size over packed size, for archives that unpack to over 64 MiB
WEIGHTS = 1 << 30  # numbers in one table of a model
