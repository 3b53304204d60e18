"""Chooses the validation rows, which are used for early stopping, calibration and the reported accuracy."""

import numpy as np

from nepcli.arrays import Array
from nepcli.evaluation.splits import partition, spare_rare_labels
from nepcli.features.corpus import Corpus
from nepcli.features.labels import Labels
from nepcli.models.registry import KINDS
from nepcli.models.settings import TrainSettings

VALIDATION_SIZE = 0.1
FOLDS = 5
# Below this many rows a tenth is too few to calibrate on. Multi-label data is calibrated by label, and needs more.
SMALL_CORPUS, SMALL_MULTILABEL_CORPUS = 5_000, 50_000
FEWEST_TO_RANK = 2_000  # This many validation rows can tell apart models whose accuracy differs by a point or two.


def is_small(labels: Labels) -> bool:
    return bool(labels.labelled.sum() <= (SMALL_MULTILABEL_CORPUS if labels.multilabel else SMALL_CORPUS))


def validation_folds(corpus: Corpus, settings: TrainSettings, for_ranking: bool = False) -> list[Array]:
    """The rows to hold out from each fit, as indices among the labelled rows.

    A large corpus gets one validation set. A small one gets cross-validation, if the models are quick to fit. With
    `for_ranking`, it gets cross-validation even for slow models, since a tenth of it is too few rows to rank by.
    """
    if not corpus.labels.labelled.all():
        corpus = corpus.take(np.flatnonzero(corpus.labels.labelled))
    is_cheap = is_small(corpus.labels) and all(KINDS[kind].folds for kind in settings.kinds)
    in_turn = (is_cheap or (for_ranking and len(corpus) <= SMALL_CORPUS)) and settings.validation_size is None
    usual = max(VALIDATION_SIZE, min(0.2, FEWEST_TO_RANK / len(corpus))) if for_ranking else VALIDATION_SIZE
    if not settings.plain:
        usual = min(usual, *(KINDS[kind].max_held_out / len(corpus) for kind in settings.kinds))
    size = usual if settings.validation_size is None else settings.validation_size
    shares = [1 / FOLDS] * FOLDS if in_turn else [1 - size, size]
    targets, copies = corpus.labels.matrix, corpus.copies
    parts = partition(corpus.labels.strata, copies, shares, settings.seed or 0)
    held = (spare_rare_labels(parts == part, targets, copies) for part in (range(FOLDS) if in_turn else [1]))
    return [np.flatnonzero(rows) for rows in held if rows.any()]
