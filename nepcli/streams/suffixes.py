"""The format that the suffix of a file name stands for, such as CSV for .csv."""

from pathlib import PurePath

from nepcli.errors import UsageError

# The formats that nep writes, each with its name in a message and its suffixes, the usual one first.
FORMATS = {
    "jsonl": ("JSON Lines", "jsonl json ndjson"),
    "csv": ("CSV", "csv"),
    "tsv": ("TSV", "tsv tab"),
    "npz": ("an NPZ archive", "npz zip"),
    "vec": ("word vectors", "vec"),
    "text": ("plain text", "txt"),
    "markdown": ("Markdown", "md markdown"),
    "latex": ("LaTeX", "tex"),
    "html": ("a web page", "html htm"),
    "svg": ("SVG", "svg"),
    "png": ("PNG", "png"),
}
BINARY = ("npz", "png")
_NEVER_WRITTEN = """
    xlsx xlsm xlsb xls ods parquet arrow feather orc avro arff sqlite sqlite3 db xml yaml yml toml
    npy pkl pickle joblib h5 hdf5 keras onnx pt pth safetensors
    pdf doc docx odt rtf pptx eps jpg jpeg gif webp tif tiff bmp
    gz zst zstd bz2 xz lzma lz4 br 7z rar tar tgz
"""
_PROMISES = dict.fromkeys(_NEVER_WRITTEN.split(), "other") | {
    suffix: format for format, (_, suffixes) in FORMATS.items() for suffix in suffixes.split()
}


def suffix_of(path: str | None) -> str:
    """The last one, not counting .gz."""
    return PurePath((path or "").lower().removesuffix(".gz")).suffix[1:]


def promised(path: str | None) -> str | None:
    """The format that a name's suffix stands for, or None if it stands for none."""
    return _PROMISES.get(suffix_of(path))


def check_name(path: str | None, format: str, *others: str) -> None:
    """Refuse a name whose suffix does not match `format`. `others` are formats that another suffix would choose."""
    promise = promised(path)
    if promise in (None, format) or (promise == "text" and format not in BINARY):
        return
    usual = " or ".join(f".{FORMATS[each][1].split()[0]}" for each in dict.fromkeys([format, *others]))
    raise UsageError(
        f"{path}: this output is {FORMATS[format][0]}, but the name says .{suffix_of(path)}. End the name in {usual}."
    )
