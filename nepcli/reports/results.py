"""Checks a line from `eval` or `sweep`, and converts both kinds to one form."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from nepcli.errors import BadRecord
from nepcli.streams import jsonl
from nepcli.streams.records import Record

LARGEST = 1e38  # beyond float32, which training uses, and far below where a plot's arithmetic overflows
Rate = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=LARGEST)]
Loss = Annotated[float, msgspec.Meta(ge=-LARGEST, le=LARGEST)]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Shape = TypeVar("Shape")

LABEL_RATES = ("precision", "recall", "f1", "fbeta", "tpr", "tnr", "g_mean")
RATES = (
    "accuracy",
    *(f"macro_{name}" for name in LABEL_RATES),
    *(f"{average}_{name}" for average in ("micro", "weighted") for name in LABEL_RATES[:4]),
    *("exact_match", "hamming_loss", "coverage", "answered_accuracy", "calibration_error"),
    *("seen_accuracy", "unseen_rejected"),
)
LOSSES = ("log_loss", "rmse")


def _rates(names: tuple[str, ...]) -> list[Any]:
    return [(name, Rate | None, None) for name in names]


_Figures = msgspec.defstruct("_Figures", _rates(RATES) + [(name, Amount | None, None) for name in LOSSES])
_LabelFigures = msgspec.defstruct("_LabelFigures", [*_rates(LABEL_RATES), ("support", Count, 0)])


class _Spread(msgspec.Struct):
    std: Rate | None


class _Folds(msgspec.Struct):
    accuracy: _Spread | None = None


class _Interval(msgspec.Struct):
    accuracy: tuple[Rate, Rate] | None = None
    macro_f1: tuple[Rate, Rate] | None = None
    log_loss: tuple[Amount, Amount] | None = None


class _Positive(msgspec.Struct):
    label: str


class _Metrics(msgspec.Struct):
    """Only accuracy is required, so that a published figure can be typed in beside nep's own."""

    accuracy: Rate
    n: Count | None = None
    rows: Literal["validation", "test"] | None = None
    beta: Amount | None = None
    labels: list[str | bool | int | float] = []
    per_label: dict[str, _LabelFigures] = {}  # type: ignore[valid-type]
    positive: _Positive | None = None
    interval: _Interval | None = None
    folds: _Folds | None = None


class _Matrix(msgspec.Struct):
    confusion: list[list[Count]] = []


class _Squares(msgspec.Struct):
    confusion: list[tuple[tuple[Count, Count], tuple[Count, Count]]] = []


class Epoch(msgspec.Struct):
    epoch: Count
    loss: Loss | None = None
    accuracy: Rate | None = None
    validation_loss: Loss | None = None
    validation_accuracy: Rate | None = None


class _Training(msgspec.Struct):
    accuracy: Rate | None = None
    macro_f1: Rate | None = None


class _Paired(msgspec.Struct):
    rows: str
    accuracy: list[Loss] = []
    macro_f1: list[Loss] = []
    log_loss: list[Loss] = []


class _Line(msgspec.Struct):
    name: str | int | float | None = None
    status: Literal["ok", "diverged", "failed"] = "ok"
    error: str | None = None
    ranked_by: Literal["accuracy", "macro_f1", "log_loss"] | None = None
    training: _Training | None = None
    validation: dict[str, Any] | None = None
    test: dict[str, Any] | None = None
    paired: _Paired | None = None
    loss: Loss | None = None
    curve: list[Epoch] | None = None
    cut_short: bool = False
    seconds: Amount | None = None
    peak_mb: Amount | None = None


@dataclass(frozen=True)
class Scores:
    """How one run did on one set of rows."""

    rows: str  # validation, out-of-fold, test, or evaluated where the line does not say
    n: int | None
    figures: dict[str, float]
    per_label: dict[str, dict[str, float]]
    labels: list[str]
    confusion: list[list[int]]  # for multi-label data, each label's TN, FP, FN and TP
    multilabel: bool
    positive: str | None
    beta: float | None
    interval: tuple[float, float] | None  # of accuracy
    spread: float | None  # of accuracy, over folds


@dataclass(eq=False)
class RunResult:
    """The results of one run, as a report shows them."""

    name: str
    status: str = "ok"
    error: str | None = None
    cut_short: bool = False
    ranked_by: str | None = None
    line: Record = field(default_factory=dict)  # checked, for the ranking to read
    scores: Scores | None = None
    test: Scores | None = None
    facts: dict[str, float] = field(default_factory=dict)  # of the training, and of no set of rows
    curve: list[Epoch] = field(default_factory=list)

    @property
    def trouble(self) -> str:
        return self.status if self.status != "ok" else "cut short" * self.cut_short

    def scores_on(self, test: bool) -> Scores | None:
        return self.test if test else self.scores


def _checked(value: Any, shape: type[Shape], within: str = "") -> Shape:
    try:
        return msgspec.json.decode(jsonl.encode(value), type=shape, strict=False)  # 60.0 is a count too
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$.", f"`{within}").replace(" - at ", " at ").replace("`", '"')
        hint = " Rates are fractions, as in 0.63." if "<= 1.0" in fault else ""
        raise BadRecord(f"not metrics as nep writes them: {fault[0].lower()}{fault[1:]}.{hint}") from None


def _numbers(struct: Any) -> dict[str, float]:
    return {name: value for name, value in msgspec.structs.asdict(struct).items() if value is not None}


def _matrix(record: Record, size: int, multilabel: bool, path: str) -> list[list[int]]:
    if multilabel:
        rows = [[*lacking, *having] for lacking, having in _checked(record, _Squares, path).confusion]
    else:
        rows = _checked(record, _Matrix, path).confusion
    widths = {len(row) for row in rows}
    if rows and (len(rows) != size or not (multilabel or widths in ({size}, {size + 1}))):
        raise BadRecord(f'"{path}confusion" does not have the shape that {size} "labels" give it.')
    return rows


def _scores(record: Record, within: str = "") -> Scores:
    path = within and f"{within}."
    metrics, figures = _checked(record, _Metrics, path), _numbers(_checked(record, _Figures, path))
    multilabel = "hamming_loss" in figures
    return Scores(
        rows=within or metrics.rows or ("out-of-fold" if metrics.folds else "evaluated"),
        n=metrics.n,
        figures=figures,
        per_label={name: _numbers(rates) for name, rates in metrics.per_label.items()},
        labels=[label if isinstance(label, str) else str(label).lower() for label in metrics.labels],
        confusion=_matrix(record, len(metrics.labels), multilabel, path),
        multilabel=multilabel,
        positive=metrics.positive.label if metrics.positive else None,
        beta=metrics.beta,
        interval=metrics.interval.accuracy if metrics.interval else None,
        spread=metrics.folds.accuracy.std if metrics.folds and metrics.folds.accuracy else None,
    )


def parse_run(record: Record) -> RunResult:
    if record.keys().isdisjoint(("accuracy", "validation", "status")) or "text" in record:
        if "pred" in record:
            raise BadRecord("found a prediction, not metrics. Put nep eval before nep report.")
        raise BadRecord('found no "accuracy". The lines to report come from nep eval or nep sweep.')
    line = _checked(record, _Line)
    run = RunResult(
        "" if line.name is None else str(line.name), line.status, line.error, line.cut_short, line.ranked_by
    )
    if line.status == "ok":
        run.line = record
        run.scores = _scores(record) if line.validation is None else _scores(line.validation, "validation")
        run.test = None if line.test is None else _scores(line.test, "test")
        run.curve = line.curve or []
    facts = {"loss": line.loss, "epochs": len(run.curve) or None, "seconds": line.seconds, "peak_mb": line.peak_mb}
    if line.training:
        facts |= {f"training_{name}": value for name, value in _numbers(line.training).items()}
    run.facts = {name: value for name, value in facts.items() if value is not None}
    return run
