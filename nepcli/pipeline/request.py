"""The options of a prediction. This imports no NumPy, so a command can open its output before the slow imports."""

from dataclasses import dataclass

from nepcli.streams.records import ERROR, Record


@dataclass(frozen=True)
class Request:
    """The options of `predict` and `serve`, which say what each answer should hold."""

    scores: bool = False
    top_k: int | None = None
    min_score: float = 0
    reject_rate: float = 0
    explain: int | None = None
    fields: tuple[str, ...] | None = None
    report_bad: bool = False
    device: str | None = None

    @property
    def kept_fields(self) -> tuple[str, ...] | None:
        """The only fields to write, or None for all. An error is always written."""
        return (*self.fields, ERROR) if self.fields and self.report_bad and ERROR not in self.fields else self.fields

    @property
    def expected_fields(self) -> tuple[str, ...]:
        """The fields that answers and errors usually have, known before any record is read."""
        optional = {"top": self.top_k, "scores": self.scores, "why": self.explain}
        return self.kept_fields or ("id", "text", "pred", "score", *filter(optional.get, optional), ERROR)

    def trimmed(self, records: list[Record]) -> list[Record]:
        names = self.kept_fields
        return [{name: record[name] for name in names if name in record} for record in records] if names else records
