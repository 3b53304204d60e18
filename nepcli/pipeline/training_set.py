"""What a model learns from: the labelled rows, and those of their terms that are safe to publish."""

import operator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from nepcli.features.corpus import Corpus
from nepcli.features.featurizer import Inputs, fit_transform
from nepcli.features.privacy import publishable
from nepcli.features.vectors import Vectors
from nepcli.parallel import thread_map


@dataclass(frozen=True)
class TrainingSet:
    corpus: Corpus
    inputs: Inputs
    source: int  # the fingerprint of the features that these were cut from

    @classmethod
    def of(cls, vectors: Vectors, keeps_all_words: bool) -> "TrainingSet":
        """Rows without a label would change the choice of features and their IDF, so those are fitted without them.

        `keeps_all_words` adds those rows' words to the vocabulary, for a model that has word vectors for them.
        """
        whole, rows = vectors.corpus, np.flatnonzero(vectors.corpus.labels.labelled)
        corpus, ready = whole if len(rows) == len(whole) else _numbered(whole).take(rows), vectors.ready

        def features() -> Inputs:
            if ready is not None and corpus is whole:
                return replace(ready, matrix=ready.matrix.copy())
            return fit_transform(corpus, vectors.asked)

        inputs, _ = thread_map(operator.call, [features, lambda: corpus.copies])  # side by side
        assert isinstance(inputs, Inputs)
        source = (inputs if ready is None else ready).featurizer.fingerprint
        if keeps_all_words and corpus is not whole:
            inputs = inputs.featurizer.with_words(vectors.inputs.featurizer).transform(whole)
            return cls(corpus, publishable(inputs, whole.copies).take(rows), source)
        return cls(corpus, publishable(inputs, corpus.copies), source)


def _numbered(corpus: Corpus) -> Corpus:
    """A row without an id is known by its place in the input, from 1."""
    places = pc.cast(np.arange(1, len(corpus) + 1), corpus.ids.type)
    return replace(corpus, ids=pc.if_else(pc.equal(corpus.ids, ""), places, corpus.ids))
