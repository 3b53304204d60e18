"""Everything that `eval` says of a stream of predictions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nepcli.errors import NepError, shorten
from nepcli.evaluation.metrics import Metrics, headline, measure
from nepcli.evaluation.predictions import FIELDS, Predictions, Tally, check_prediction, is_labelled, is_probability
from nepcli.evaluation.uncertainty import compare, intervals
from nepcli.features.labels import LONGEST_LABEL, LabelTable, label_key, label_keys, label_text
from nepcli.streams import jsonl
from nepcli.streams.records import NOTE, Record, RecordReader, note_of


@dataclass(frozen=True)
class Questions:
    beta: float | None = None
    positive: str | None = None
    by: str | None = None


@dataclass
class _Gathered:
    """One stream's labelled rows."""

    name: str
    tally: Tally
    groups: list[str] = field(default_factory=list)
    folds: list[str] = field(default_factory=list)
    identities: list[int] = field(default_factory=list)


def _gather(reader: RecordReader, table: LabelTable, by: str | None, paired: bool) -> _Gathered:
    gathered = _Gathered(reader.sources.first.name, Tally(table))
    for batch in reader.batches(check_prediction):
        for record in filter(gathered.tally.add, batch):
            if by:
                gathered.groups.append(_group_name(record.get(by)))
            if "fold" in record and "fold" in str(note_of(record).get("predicted")):
                gathered.folds.append(_group_name(record["fold"]))
            if paired:
                identity = record.get("id", record.get("text")) or _own_fields(record)
                gathered.identities.append(hash(jsonl.encode([identity, sorted(label_keys(record["label"]))])))
    return gathered


def _own_fields(record: Record) -> list[tuple[str, Any]]:
    return sorted(item for item in record.items() if item[0] not in FIELDS and item[0] not in ("label", NOTE))


def _group_name(value: Any) -> str:
    if isinstance(value, list | dict):
        return jsonl.encode(value).decode()
    return "" if value is None else label_text(value)


def assess(predictions: Predictions, questions: Questions) -> Metrics:
    return measure(predictions, questions.beta, questions.positive) | {"interval": intervals(predictions)}


def assess_stream(reader: RecordReader, questions: Questions, other: RecordReader | None = None) -> Metrics:
    table = LabelTable()
    ours = _gather(reader, table, questions.by, other is not None)
    theirs = _gather(other, table, None, True) if other else None
    spelled = table.finish()
    predictions = ours.tally.finish(ours.name, spelled)
    metrics = assess(predictions, questions)
    if len(ours.folds) == len(predictions):
        folds = list(_by_group(predictions, ours.folds).values())
        spread = {name: [fold[name] for fold in folds] for name in ("accuracy", "macro_f1")}
        metrics["folds"] = {"n": len(folds)} | {
            name: {"mean": float(np.mean(values)), "std": float(np.std(values, ddof=len(folds) > 1)), "each": values}
            for name, values in spread.items()
        }
    if questions.by:
        if not any(ours.groups):
            raise NepError(f"{ours.name}: no prediction has the field {shorten(questions.by)}. Check --by.")
        metrics["by"] = {"field": questions.by, "groups": _by_group(predictions, ours.groups)}
    if theirs:
        rivals = theirs.tally.finish(theirs.name, spelled)
        if sorted(ours.identities) != sorted(theirs.identities) or rivals.multilabel != predictions.multilabel:
            raise NepError(
                f"{theirs.name}: these predictions are not for the same rows as {ours.name} (by id or text, "
                "and label). Run both models on one test file."
            )
        first, second = (np.argsort(side.identities, kind="stable") for side in (ours, theirs))
        paired = rivals.take(second[np.argsort(first)])
        metrics["against"] = {"name": theirs.name, **compare(predictions, paired)}
    return metrics


def _by_group(predictions: Predictions, groups: list[str]) -> dict[str, Metrics]:
    """Groups are told apart as labels are, and named by their first row."""
    rows: dict[str, list[int]] = {}
    for row, group in enumerate(groups):
        rows.setdefault(label_key(group[:LONGEST_LABEL]), []).append(row)
    members = (np.array(rows[key]) for key in sorted(rows))
    return {groups[own[0]]: {"n": len(own), **headline(predictions.take(own))} for own in members}


def mistakes(reader: RecordReader) -> list[Record]:
    """The wrong predictions, most confident first. A sure model that disagrees often has the better label."""

    def is_wrong(record: Record) -> bool:
        pred = record["pred"]
        return is_labelled(record) and (pred is None or set(label_keys(record["label"])) != set(label_keys(pred)))

    def confidence(record: Record) -> float:
        return float(record["score"]) if record["pred"] is not None and is_probability(record.get("score")) else 0

    wrong = [record for batch in reader.batches(check_prediction) for record in batch if is_wrong(record)]
    return sorted(wrong, key=confidence, reverse=True)
