"""Training: hold rows out, fit each member, and learn from the held-out rows how far to believe them."""

import logging
import math
import time
from dataclasses import replace

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import NepError, shorten
from nepcli.evaluation.splits import partition, spare_rare_labels
from nepcli.features.corpus import Corpus
from nepcli.features.featurizer import Inputs
from nepcli.features.labels import Labels, label_keys
from nepcli.models.estimator import Fitted, Task, Watch
from nepcli.models.registry import KINDS, unused
from nepcli.models.settings import TrainSettings
from nepcli.options import given
from nepcli.parallel import thread_map
from nepcli.pipeline.calibration import Calibration
from nepcli.pipeline.classifier import Classifier, Member, Training
from nepcli.pipeline.decisions import Rule
from nepcli.pipeline.familiarity import Knowledge, familiarity

log = logging.getLogger(__name__)

VALIDATION_SIZE = 0.1
FOLDS = 5
# Below this many rows a tenth is too few to calibrate on. Thresholds are tuned label by label, and need more.
SMALL_CORPUS, SMALL_MULTILABEL_CORPUS = 5_000, 50_000
NO_ROWS = np.zeros(0, np.int64)


def train(
    corpus: Corpus,
    inputs: Inputs,
    settings: TrainSettings,
    watch: Watch | None = None,
    folds: list[Array] | None = None,
) -> Classifier:
    """`folds` lets several runs share their validation rows."""
    started, watch = time.monotonic(), watch or Watch()
    watch.deadline = min(watch.deadline, started + (settings.max_time or math.inf))
    labels = corpus.labels
    check_labels(labels, settings)
    targets, labelled = labels.matrix, np.flatnonzero(labels.labelled)
    if len(labelled) < len(corpus):
        log.info(f"left out {len(corpus) - len(labelled):,} rows without a label")
    _check_inputs(corpus, inputs)
    folds = validation_folds(corpus, settings) if folds is None else folds
    held = np.concatenate([NO_ROWS, *folds])

    members, scores = [], []
    # Quick members go first, so that a network may have all the time that is left.
    for kind in sorted(settings.kinds, key=lambda kind: not KINDS[kind].refits):
        own = replace(settings, **dict.fromkeys(["model", *unused([kind], given(settings))]))
        fitted, held_scores = _fit(
            Task(kind, own, inputs, corpus.ids, targets, labels.multilabel, labelled, NO_ROWS, watch), folds
        )
        members.append(Member(kind, fitted.estimator, fitted.history))
        scores.append(held_scores)
        if watch.interrupted:
            break

    calibration = Calibration.fit(scores, targets[held], labels.multilabel)
    probabilities, familiar = calibration.probabilities(scores), familiarity(scores, calibration)
    never_empty = bool(targets[labelled].any(1).all())
    rule = Rule.fit(probabilities, familiar, targets[held], labels.multilabel, never_empty)
    # Word vectors carry meaning to words that no labelled row had.
    knowledge = Knowledge.of(inputs, targets, np.arange(len(inputs)) if settings.embeddings else labelled)
    answers = rule.decide(probabilities, familiar, knowledge.trust(inputs.take(held)))
    training = Training(len(labelled), time.monotonic() - started, len(folds) > 1)
    validation = answers.against(labels.names, targets[held])
    return Classifier(inputs.featurizer, labels.names, members, calibration, rule, knowledge, training, validation)


def check_labels(labels: Labels, settings: TrainSettings) -> None:
    rows, count = int(labels.labelled.sum()), len(labels.names)
    if not count:
        raise NepError('no record has a "label". If the field has another name, use: nep import --label FIELD')
    if count == 1 and not labels.multilabel:
        raise NepError(f"every row has the label {shorten(labels.names[0])}. Training needs two labels or more.")
    if count > 50 and (labels.counts == 1).sum() > rows / 2 and not labels.multilabel:
        raise NepError(
            f"{rows:,} rows have {count:,} different labels, such as {shorten(labels.names[0])}, so the label "
            "looks like an id. Choose the field with: nep import --label FIELD"
        )
    for kind in settings.kinds:
        if labels.multilabel and not KINDS[kind].multilabel:
            able = ", ".join(name for name in KINDS if KINDS[name].multilabel)
            raise NepError(f'-m {kind} cannot learn multi-label data, with lists in "label". Use one of: {able}.')


def _check_inputs(corpus: Corpus, inputs: Inputs) -> None:
    tokens, labels = inputs.words.tokens, corpus.labels
    if not inputs.featurizer.columns and not tokens.is_word.any():
        raise NepError("the texts hold nothing but punctuation. Check that the right field was imported.")
    keys = [label_keys(value) for value in labels.values()] if inputs.featurizer.columns else []
    for column in inputs.featurizer.columns:
        cells = corpus.columns[column.name].to_pylist()
        if all(key in ([], [cell]) for key, cell in zip(keys, cells, strict=True)):
            raise NepError(f"the column {shorten(column.name)} is a copy of the label. Leave it out of --columns.")


def is_small(labels: Labels) -> bool:
    return bool(labels.labelled.sum() <= (SMALL_MULTILABEL_CORPUS if labels.multilabel else SMALL_CORPUS))


def validation_folds(corpus: Corpus, settings: TrainSettings) -> list[Array]:
    """The rows held out from each fit: one share of them, or every fold in turn."""
    targets, labelled = corpus.labels.matrix, np.flatnonzero(corpus.labels.labelled)
    is_cheap = is_small(corpus.labels) and all(KINDS[kind].folds for kind in settings.kinds)
    in_turn = is_cheap and settings.validation_size is None
    usual = min(VALIDATION_SIZE, *(KINDS[kind].most_held / len(labelled) for kind in settings.kinds))
    size = usual if settings.validation_size is None else settings.validation_size
    shares = [1 / FOLDS] * FOLDS if in_turn else [1 - size, size]
    copies = corpus.copies[labelled]
    parts = partition(corpus.labels.strata[labelled], copies, shares, settings.seed or 0)
    held = (spare_rare_labels(parts == part, targets[labelled], copies) for part in (range(FOLDS) if in_turn else [1]))
    return [labelled[rows] for rows in held if rows.any()]


def _fit(task: Task, folds: list[Array]) -> tuple[Fitted, Array]:
    """The fit to keep, and scores for the held-out rows from fits that never saw them."""
    kind = KINDS[task.kind]

    def fit_without(held: Array) -> tuple[Fitted | None, Array]:
        fitted = kind.family.fit(replace(task, rows=np.setdiff1d(task.rows, held, True), validation=held))
        if not len(held):
            return fitted, np.zeros((0, task.targets.shape[1]), np.float32)
        return None if kind.refits else fitted, fitted.estimator.scores(task.inputs.take(held))

    plan = [NO_ROWS, *folds] if kind.refits or not folds else folds
    fits, scores = zip(*(thread_map if kind.threads else map)(fit_without, plan), strict=True)
    return fits[0], np.concatenate(scores)
