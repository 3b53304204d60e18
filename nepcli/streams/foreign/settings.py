"""The options of `import`, which describe files in other formats."""

from dataclasses import dataclass

from nepcli.errors import UsageError

FORMATS = ("csv", "tsv", "excel", "json", "jsonl", "lines", "fasttext", "html", "text")
DELIMITERS = {"comma": ",", "tab": "\t", "semicolon": ";", "bar": "|"}
QUOTES = ("auto", "csv", "none")


@dataclass(frozen=True)
class ImportSettings:
    format: str | None = None
    text: tuple[str, ...] = ()
    label: str | None = None
    id: str | None = None
    no_text: bool = False
    label_sep: str | None = None
    no_header: bool = False
    delimiter: str | None = None  # a key of DELIMITERS
    quotes: str = "auto"
    sheets: tuple[str, ...] = ()
    encoding: str = "utf-8"
    encoding_errors: str = "strict"

    def __post_init__(self) -> None:
        if self.no_text and self.text:
            raise UsageError("--text and --no-text contradict each other. Remove one of them.")
        if self.label_sep == "":
            raise UsageError("--label-sep is empty. Give the text that separates the labels, such as ','.")

    @property
    def named(self) -> list[str]:
        """The columns that the user named with --text, --label and --id."""
        return [name for name in (*self.text, self.label, self.id) if name is not None]
