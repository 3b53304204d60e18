"""Training, in three steps: fit the members, calibrate them on held-out rows, and assemble the classifier."""

import logging
import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import NepError, shorten
from nepcli.features.labels import Labels
from nepcli.features.vectors import Vectors
from nepcli.models.estimator import Fitted, Task, Watch
from nepcli.models.registry import KINDS, unused, views_of
from nepcli.models.settings import TrainSettings
from nepcli.models.supervision import Supervision
from nepcli.options import given
from nepcli.parallel import thread_map
from nepcli.pipeline.calibration import Calibration
from nepcli.pipeline.classifier import Classifier, Member, TrainingSummary
from nepcli.pipeline.decisions import DecisionRule
from nepcli.pipeline.training_set import TrainingSet
from nepcli.pipeline.validation import validation_folds

log = logging.getLogger(__name__)

NO_ROWS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class FittedMembers:
    """Fitted models, with their scores for rows that they did not learn from."""

    members: list[Member]
    folds: list[Array]
    held_scores: list[Array]  # for each member
    seconds: float

    @property
    def held(self) -> Array:
        return np.concatenate([NO_ROWS, *self.folds])


def train(
    vectors: Vectors, settings: TrainSettings, watch: Watch | None = None, folds: list[Array] | None = None
) -> Classifier:
    """Train a classifier.

    `folds` lets several runs share their validation rows. Each fold holds indices among the labelled rows.
    """
    watch = watch or Watch()
    watch.deadline = min(watch.deadline, time.monotonic() + (settings.max_time or math.inf))
    check_labels(vectors.corpus.labels, settings)
    data, documents = TrainingSet.of(vectors, settings), len(vectors.corpus)
    del vectors  # a file's matrix is as large as the training set's own
    if folds is None:  # A sweep or a cross-validation gives its own folds, and would repeat these notes for every run.
        log.info(f"{len(data.inputs):,} documents, {data.inputs.featurizer}")
        folds = validation_folds(data.inputs.corpus, settings)
        if len(data.inputs) < documents:
            log.info(f"left out {documents - len(data.inputs):,} rows without a label")

    members = fit_members(data, settings, folds, watch)
    calibration, rule = calibrate(members, data.supervision, settings)
    return assemble(data, members, calibration, rule)


def fit_members(data: TrainingSet, settings: TrainSettings, folds: list[Array], watch: Watch) -> FittedMembers:
    started, supervision = time.monotonic(), data.supervision
    folds = [fold[supervision.by_person[fold]] for fold in folds if supervision.by_person[fold].any()]
    rows = np.flatnonzero(supervision.weights)
    members, scores = [], []
    # Quick members go first, so that a network may have all the time that is left.
    for kind in sorted(settings.kinds, key=lambda kind: not KINDS[kind].refits):
        own = replace(settings, **dict.fromkeys(["model", *unused([kind], given(settings))]))
        fitted, held_scores = _fit(Task(kind, own, data.inputs, supervision, rows, NO_ROWS, watch), folds)
        members.append(Member(kind, fitted.estimator, fitted.history))
        scores.append(held_scores)
        if KINDS[kind].holds_corpus:
            log.info(f"a {kind} model holds the words of every training text. Share it only as you would the corpus")
        if watch.interrupted:
            break
    return FittedMembers(members, folds, scores, time.monotonic() - started)


def calibrate(
    members: FittedMembers, supervision: Supervision, settings: TrainSettings
) -> tuple[Calibration, DecisionRule]:
    """Learn how to turn the members' scores into probabilities, and those into answers."""
    scores, targets, multilabel = members.held_scores, supervision.hard_targets, supervision.multilabel
    # With --plain or --vote majority, the answer is always the label with the model's highest score.
    is_textbook = not multilabel and bool(settings.plain or settings.vote == "majority")
    balance = "none" if is_textbook else settings.class_weight or "soft"
    calibration = Calibration.fit(scores, targets[members.held], multilabel, keeps_order=is_textbook)
    probabilities, best_logits = calibration.probabilities(scores), calibration.best_logits(scores)
    return calibration, DecisionRule.fit(
        probabilities, best_logits, targets[supervision.by_person], multilabel, balance
    )


def assemble(data: TrainingSet, members: FittedMembers, calibration: Calibration, rule: DecisionRule) -> Classifier:
    """The classifier, with its answers for the held-out rows."""
    labels, scores, held = data.inputs.corpus.labels, members.held_scores, members.held
    known_share = data.inputs.take(held).known_share(views_of(member.kind for member in members.members))
    answers = rule.decide(calibration.probabilities(scores), calibration.best_logits(scores), known_share)
    validation = answers.against(labels.names, data.supervision.hard_targets[held])
    rows = int(data.supervision.by_person.sum())
    training = TrainingSummary(rows, members.seconds, len(members.folds) > 1, labels.listed, data.source)
    return Classifier(data.inputs.featurizer, labels.names, members.members, calibration, rule, training, validation)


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


def _fit(task: Task, folds: list[Array]) -> tuple[Fitted, Array]:
    """Return the model to keep, and the scores of the held-out rows from models that never saw them."""
    kind = KINDS[task.kind]
    # After cross-validation, a network is fitted once more on all rows, since each fold's model lacks a fifth of them.
    refits = kind.refits or len(folds) != 1

    def fit_without(held: Array) -> tuple[Fitted | None, Array]:
        # If these rows also chose a network's best epoch, its scores on them would be too high for a fair ranking.
        own = replace(task, rows=np.setdiff1d(task.rows, held, True), validation=held, chooses_epoch=not refits)
        fitted = kind.family.fit(own)
        if not len(held):
            return fitted, np.zeros((0, task.targets.shape[1]), np.float32)
        histories.append(fitted.history)
        scores = fitted.estimator.scores(task.inputs.take(held)) if fitted.held_scores is None else fitted.held_scores
        return None if refits else fitted, scores

    histories: list[list[dict[str, Any]]] = []  # only a fit with held-out rows has figures for them
    plan = [NO_ROWS, *folds] if refits else folds
    fits, scores = zip(*(thread_map if kind.threads else map)(fit_without, plan), strict=True)
    return replace(fits[0], history=histories[0]) if histories else fits[0], np.concatenate(scores)
