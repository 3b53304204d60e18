"""Computes everything that `eval` reports for a stream of predictions."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nepcli.errors import NepError, shorten
from nepcli.evaluation.metrics import Counts, Metrics, headline, measure
from nepcli.evaluation.predictions import FIELDS, Predictions, Tally, check_prediction, is_labelled, score_of
from nepcli.evaluation.uncertainty import compare, intervals
from nepcli.features.labels import LONGEST_LABEL, LabelTable, label_key, label_keys, label_text
from nepcli.streams import jsonl
from nepcli.streams.records import NOTE, Record, RecordReader, note_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvalOptions:
    """The options of `eval` that add to the usual metrics."""

    beta: float | None = None
    positive: str | None = None
    by: str | None = None


@dataclass
class _LabelledRows:
    """One stream's labelled rows."""

    name: str
    tally: Tally
    groups: list[str] = field(default_factory=list)
    folds: list[str] = field(default_factory=list)  # blank for a row in none
    identities: list[int] = field(default_factory=list)


def _gather(reader: RecordReader, table: LabelTable, by: str | None, paired: bool) -> _LabelledRows:
    gathered = _LabelledRows(reader.sources.first.name, Tally(table))
    for batch in reader.batches(check_prediction):
        for record in filter(gathered.tally.add, batch):
            if by:
                gathered.groups.append(_group_name(record.get(by)))
            is_out_of_fold = "fold" in record and "fold" in str(note_of(record).get("predicted"))
            gathered.folds.append(_group_name(record["fold"]) if is_out_of_fold else "")
            if paired:
                gathered.identities.append(_identity(record))
    return gathered


def _identity(record: Record) -> int:
    """A hash that identifies a row in two streams. The ids 7 and "7" are the same, since CSV has only strings."""
    name = _group_name(record.get("id")) or _group_name(record.get("text")) or _own_fields(record)
    return hash(jsonl.encode([name, sorted(set(label_keys(record["label"])))]))


def _own_fields(record: Record) -> list[tuple[str, Any]]:
    return sorted(item for item in record.items() if item[0] not in FIELDS and item[0] not in ("label", NOTE))


def _group_name(value: Any) -> str:
    if isinstance(value, list | dict):
        return jsonl.encode(value).decode()
    return "" if value is None else label_text(value)


def assess(predictions: Predictions, options: EvalOptions) -> Metrics:
    return measure(predictions, options.beta, options.positive) | {"interval": intervals(predictions)}


def assess_stream(reader: RecordReader, options: EvalOptions, others: Sequence[RecordReader] = ()) -> Metrics:
    """`others` hold other models' predictions for the same rows."""
    table = LabelTable()
    ours = _gather(reader, table, options.by, bool(others))
    rivals = [_gather(other, table, None, True) for other in others]
    spelled = table.finish()
    predictions = ours.tally.finish(ours.name, spelled)
    # A label that only another model answers must not change this one's figures.
    metrics = assess(predictions.with_labels(Counts.of(predictions).occurs) if rivals else predictions, options)
    if any(ours.folds):
        metrics |= _over_folds(predictions, ours.folds)
    if options.by:
        if not any(ours.groups):
            raise NepError(f"{ours.name}: no prediction has the field {shorten(options.by)}. Check --by.")
        metrics["by"] = {"field": options.by, "groups": _by_group(predictions, ours.groups)}
    if rivals:
        comparisons = [_against(ours, predictions, rival, rival.tally.finish(rival.name, spelled)) for rival in rivals]
        metrics |= {"against": comparisons[-1], "comparisons": comparisons}
    return metrics


def _over_folds(predictions: Predictions, folds: list[str]) -> Metrics:
    if lacking := folds.count(""):
        log.info(f"{lacking:,} of {len(folds):,} rows do not come from nep crossval, so there are no figures by fold")
        return {}
    groups = _by_group(predictions, folds).values()

    def spread(values: list[float]) -> Metrics:
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return {"mean": float(np.mean(values)), "std": deviation, "each": values}

    figures = {name: spread([group[name] for group in groups]) for name in ("accuracy", "macro_f1")}
    return {"folds": {"n": len(groups), **figures}}


def _against(ours: _LabelledRows, predictions: Predictions, theirs: _LabelledRows, rivals: Predictions) -> Metrics:
    if sorted(ours.identities) != sorted(theirs.identities):
        raise NepError(
            f"{theirs.name}: these predictions are not for the same rows as {ours.name} (by id or text, "
            "and label). Run both models on one test file."
        )
    if rivals.multilabel != predictions.multilabel:
        predictions, rivals = predictions.as_multilabel(), rivals.as_multilabel()
    first, second = (np.argsort(side.identities, kind="stable") for side in (ours, theirs))
    return {"name": theirs.name, **compare(predictions, rivals.take(second[np.argsort(first)]))}


def _by_group(predictions: Predictions, groups: list[str]) -> dict[str, Metrics]:
    """Groups are told apart as labels are, and named by their first row."""
    rows: dict[str, list[int]] = {}
    for row, group in enumerate(groups):
        rows.setdefault(label_key(group[:LONGEST_LABEL]), []).append(row)
    members = (np.array(rows[key]) for key in sorted(rows))
    return {groups[own[0]]: {"n": len(own), **headline(predictions.take(own))} for own in members}


def mistakes(reader: RecordReader) -> list[Record]:
    """The wrong predictions, most confident first. When a confident model disagrees, the label is often wrong."""

    def is_wrong(record: Record) -> bool:
        pred = record["pred"]
        return is_labelled(record) and (pred is None or set(label_keys(record["label"])) != set(label_keys(pred)))

    def confidence(record: Record) -> float:
        score = score_of(record)
        return score if score > 0 and record["pred"] not in (None, "") else 0

    wrong = [record for batch in reader.batches(check_prediction) for record in batch if is_wrong(record)]
    return sorted(wrong, key=confidence, reverse=True)
