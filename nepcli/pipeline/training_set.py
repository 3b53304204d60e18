"""What a model learns from: the labelled rows, and those of their terms that are safe to publish."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import strings
from nepcli.features.corpus import Corpus
from nepcli.features.featurizer import Inputs, fit_transform
from nepcli.features.privacy import publishable
from nepcli.features.vectors import Vectors

log = logging.getLogger(__name__)


def training_set(vectors: Vectors, keeps_all_words: bool) -> tuple[Corpus, Inputs]:
    """Rows without a label would change the choice of features and their IDF, so the features are fitted without them.

    `keeps_all_words` adds those rows' words to the vocabulary, for a model that has word vectors for them.
    """
    corpus, inputs = vectors.corpus, vectors.inputs
    rows = np.flatnonzero(corpus.labels.labelled)
    if len(rows) < len(corpus):
        # A row without an id is known by its place in the input, from 1.
        places = pc.cast(np.arange(1, len(corpus) + 1), strings([]).type)
        corpus = replace(corpus, ids=pc.if_else(pc.equal(corpus.ids, ""), places, corpus.ids)).take(rows)
        inputs = fit_transform(corpus, vectors.asked)
        log.info(
            f"left out {len(vectors.corpus) - len(rows):,} rows without a label; the rest have {inputs.featurizer}"
        )
        if keeps_all_words:
            featurizer = inputs.featurizer.with_words(vectors.inputs.featurizer)
            whole = publishable(featurizer.transform(vectors.corpus), vectors.corpus.copies)
            return corpus, whole.take(rows)
    return corpus, publishable(inputs, corpus.copies)
