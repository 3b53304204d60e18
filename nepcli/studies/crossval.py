"""Cross-validation: every row is predicted by a model that learnt nothing from it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from nepcli.arrays import Array, to_list
from nepcli.errors import NepError, UsageError
from nepcli.evaluation.holdout import group_numbers, grouping
from nepcli.evaluation.splits import partition
from nepcli.features.columns import check_columns
from nepcli.features.corpus import Corpus, CorpusBuilder
from nepcli.features.settings import FeatureSettings
from nepcli.features.vectors import Vectors
from nepcli.models.estimator import Watch
from nepcli.models.settings import TrainSettings
from nepcli.pipeline.prediction import annotate, answer_fields
from nepcli.pipeline.request import Request
from nepcli.pipeline.training import check_labels, train
from nepcli.pipeline.validation import validation_folds
from nepcli.streams.records import Record, RecordReader, keeping
from nepcli.text.settings import CleanSettings, TokenizeSettings, refuse_for_vectors

log = logging.getLogger(__name__)

ENOUGH_TO_CALIBRATE = 750  # rows


@dataclass(frozen=True)
class CrossvalData:
    records: list[Record]
    corpus: Corpus
    features: FeatureSettings
    groups: Array  # Rows with the same number here stay in the same fold.


def read_rows(
    reader: RecordReader,
    features: FeatureSettings,
    group: str | None,
    clean: CleanSettings | None = None,
    tokenize: TokenizeSettings | None = None,
) -> CrossvalData:
    if reader.sources.first.is_archive:
        refuse_for_vectors(clean, tokenize)
        if group:
            raise UsageError("--group needs records, since vectors do not keep other fields.")
        vectors = Vectors.open(reader)
        return CrossvalData(
            vectors.corpus.minimal_records(), vectors.corpus, vectors.settings_under(features), vectors.corpus.copies
        )

    builder = CorpusBuilder.fresh(features.columns, clean, tokenize)
    records: list[Record] = []
    keys: list[str] = []
    corpus = builder.build(keeping(reader.batches(grouping(builder.check, group, keys)), records))
    builder.finish(reader)
    groups = group_numbers(keys) if group else corpus.copies
    return CrossvalData(records, corpus, features, groups)


def _calibration_folds(corpus: Corpus, settings: TrainSettings) -> list[Array]:
    """The inner folds for calibration. Each costs a fit, so only as many as needed are returned.

    One model on single-label data has only a few numbers to calibrate, so a part of the rows is enough.
    """
    check_labels(corpus.labels, settings)
    folds = validation_folds(corpus, settings)
    if corpus.labels.multilabel or len(settings.kinds) > 1:
        return folds
    enough = 1 + int(np.searchsorted(np.cumsum([len(fold) for fold in folds]), ENOUGH_TO_CALIBRATE))
    return folds[:enough]


def cross_validate(rows: CrossvalData, folds: int, settings: TrainSettings, request: Request, watch: Watch) -> None:
    """Write out-of-fold predictions into the records."""
    corpus, copies = rows.corpus, rows.corpus.copies
    check_labels(corpus.labels, settings)
    if (count := len(np.unique(rows.groups))) < folds:
        raise NepError(f"{count} groups or distinct texts cannot fill {folds} folds. Lower --folds.")
    parts = partition(corpus.labels.strata, rows.groups, [1 / folds] * folds, settings.seed or 0)
    used = np.unique(parts)
    if len(used) < folds:
        log.info(f"the groups are so uneven that they fill only {len(used)} folds")
    # Check now, so that an error names a row of the whole input and not of a fold.
    check_columns({name: to_list(corpus.columns[name]) for name in corpus.columns})
    for number, part in enumerate(used, 1):
        held = np.flatnonzero(parts == part)
        # Publishers share wire stories, so copies of held-out texts are left out too.
        learning, testing = corpus.take(np.flatnonzero(~np.isin(copies, copies[held]))), corpus.take(held)
        if left_out := len(corpus) - len(learning) - len(testing):
            log.info(f"fold {number} leaves out {left_out:,} training rows that are copies or near-copies of its texts")
        try:
            vectors, own_time = Vectors(learning, rows.features), replace(watch)
            classifier = train(vectors, settings, own_time, _calibration_folds(learning, settings))
        except NepError as error:
            raise type(error)(f"without fold {number}, {error}") from None
        answers = classifier.answer(classifier.featurizer.transform(testing))
        fields = answer_fields(answers, classifier, request) | {"fold": [number] * len(held)}
        annotate([rows.records[row] for row in held.tolist()], fields, classifier)
        log.info(
            f"fold {number} of {len(used)}: learnt from {classifier.training.rows:,} rows, and predicted {len(held):,}"
        )
