"""Training: hold rows out, fit each member, and learn from the held-out rows how far to believe them."""

import logging
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import NepError, shorten
from nepcli.evaluation.splits import partition, spare_rare_labels
from nepcli.features.corpus import Corpus
from nepcli.features.featurizer import Inputs
from nepcli.features.labels import Labels, value_key
from nepcli.features.vectors import Vectors
from nepcli.models.estimator import Fitted, Task, Watch
from nepcli.models.registry import KINDS, unused
from nepcli.models.settings import TrainSettings
from nepcli.options import given
from nepcli.parallel import thread_map
from nepcli.pipeline.calibration import Calibration
from nepcli.pipeline.classifier import Classifier, Member, Training
from nepcli.pipeline.decisions import Rule
from nepcli.pipeline.familiarity import Knowledge, familiarity
from nepcli.pipeline.training_set import TrainingSet

log = logging.getLogger(__name__)

VALIDATION_SIZE = 0.1
FOLDS = 5
# Below this many rows a tenth is too few to calibrate on. Thresholds are tuned label by label, and need more.
SMALL_CORPUS, SMALL_MULTILABEL_CORPUS = 5_000, 50_000
FEWEST_TO_RANK = 2_000  # validation rows, which tell apart models that are a point or two apart
NO_ROWS = np.zeros(0, np.int64)


def train(
    vectors: Vectors, settings: TrainSettings, watch: Watch | None = None, folds: list[Array] | None = None
) -> Classifier:
    """`folds` lets several runs share their validation rows. They are places among the labelled rows."""
    watch = watch or Watch()
    watch.deadline = min(watch.deadline, time.monotonic() + (settings.max_time or math.inf))
    check_labels(vectors.corpus.labels, settings)
    data, documents = TrainingSet.of(vectors, keeps_all_words=bool(settings.embeddings)), len(vectors.corpus)
    del vectors  # a file's matrix is as large as the training set's own
    corpus, inputs = data.corpus, data.inputs
    if folds is None:  # a study would say this for every run
        log.info(f"{len(corpus):,} documents, {inputs.featurizer}")
    if len(corpus) < documents:
        log.info(f"left out {documents - len(corpus):,} rows without a label")
    started = time.monotonic()
    _check_inputs(corpus, inputs)
    labels, rows = corpus.labels, np.arange(len(corpus))
    targets = labels.matrix
    folds = validation_folds(corpus, settings) if folds is None else folds
    held = np.concatenate([NO_ROWS, *folds])

    members, scores = [], []
    # Quick members go first, so that a network may have all the time that is left.
    for kind in sorted(settings.kinds, key=lambda kind: not KINDS[kind].refits):
        own = replace(settings, **dict.fromkeys(["model", *unused([kind], given(settings))]))
        fitted, held_scores = _fit(
            Task(kind, own, inputs, corpus.ids, targets, labels.multilabel, rows, NO_ROWS, watch), folds
        )
        members.append(Member(kind, fitted.estimator, fitted.history))
        scores.append(held_scores)
        if KINDS[kind].holds_corpus:
            log.info(f"a {kind} model holds the words of every training text. Share it only as you would the corpus")
        if watch.interrupted:
            break

    # A textbook model answers with its own first choice.
    is_textbook = not labels.multilabel and bool(settings.plain or settings.vote == "majority")
    balance = "none" if is_textbook else settings.class_weight or "soft"
    calibration = Calibration.fit(scores, targets[held], labels.multilabel, keeps_order=is_textbook)
    probabilities, familiar = calibration.probabilities(scores), familiarity(scores, calibration)
    rule = Rule.fit(probabilities, familiar, targets, labels.multilabel, balance)
    knowledge = Knowledge.of(inputs, targets, knows_every_term=bool(settings.embeddings))
    answers = rule.decide(probabilities, familiar, knowledge.trust(inputs.take(held)))
    training = Training(len(corpus), time.monotonic() - started, len(folds) > 1, labels.listed, data.source)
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
    if not inputs.featurizer.width:
        raise NepError(
            "no term is left to learn from, since a model keeps no bigram or number that only one text has. "
            "Use more texts, or add word to --features."
        )
    listed = (value if isinstance(value, list) else [value] for value in labels.values()) if corpus.columns else ()
    keys = [list(map(value_key, values)) for values in listed]
    for column in inputs.featurizer.columns:
        cells = corpus.columns[column.name].to_pylist()
        if all(key in ([], [cell]) for key, cell in zip(keys, cells, strict=True)):
            raise NepError(f"the column {shorten(column.name)} is a copy of the label. Leave it out of --columns.")


def is_small(labels: Labels) -> bool:
    return bool(labels.labelled.sum() <= (SMALL_MULTILABEL_CORPUS if labels.multilabel else SMALL_CORPUS))


def validation_folds(corpus: Corpus, settings: TrainSettings, for_ranking: bool = False) -> list[Array]:
    """The places, among the labelled rows, held out from each fit: one share of them, or every fold in turn.

    A tenth of a small corpus is too few rows to rank models by, so `for_ranking` takes folds whatever they cost.
    """
    if not corpus.labels.labelled.all():
        corpus = corpus.take(np.flatnonzero(corpus.labels.labelled))
    is_cheap = is_small(corpus.labels) and all(KINDS[kind].folds for kind in settings.kinds)
    in_turn = (is_cheap or (for_ranking and len(corpus) <= SMALL_CORPUS)) and settings.validation_size is None
    usual = max(VALIDATION_SIZE, min(0.2, FEWEST_TO_RANK / len(corpus))) if for_ranking else VALIDATION_SIZE
    usual = min(usual, *(KINDS[kind].most_held / len(corpus) for kind in settings.kinds))
    size = usual if settings.validation_size is None else settings.validation_size
    shares = [1 / FOLDS] * FOLDS if in_turn else [1 - size, size]
    targets, copies = corpus.labels.matrix, corpus.copies
    parts = partition(corpus.labels.strata, copies, shares, settings.seed or 0)
    held = (spare_rare_labels(parts == part, targets, copies) for part in (range(FOLDS) if in_turn else [1]))
    return [np.flatnonzero(rows) for rows in held if rows.any()]


def _fit(task: Task, folds: list[Array]) -> tuple[Fitted, Array]:
    """The fit to keep, and scores for the held-out rows from fits that never saw them."""
    kind = KINDS[task.kind]
    # A network that has been through several folds is fitted once more, or it would lack a fifth of the rows.
    refits = kind.refits or len(folds) != 1

    def fit_without(held: Array) -> tuple[Fitted | None, Array]:
        # Rows that chose a network's epoch would flatter it beside the models that it is ranked with.
        own = replace(task, rows=np.setdiff1d(task.rows, held, True), validation=held, chooses_epoch=not refits)
        fitted = kind.family.fit(own)
        if not len(held):
            return fitted, np.zeros((0, task.targets.shape[1]), np.float32)
        histories.append(fitted.history)
        return None if refits else fitted, fitted.estimator.scores(task.inputs.take(held))

    histories: list[list[dict[str, Any]]] = []  # only a fit with held-out rows has figures for them
    plan = [NO_ROWS, *folds] if refits else folds
    fits, scores = zip(*(thread_map if kind.threads else map)(fit_without, plan), strict=True)
    return replace(fits[0], history=histories[0]) if histories else fits[0], np.concatenate(scores)
