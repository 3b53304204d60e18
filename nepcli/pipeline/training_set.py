"""What a model learns from: the labelled rows, in the views that it reads, without terms that are private."""

import operator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import to_list
from nepcli.errors import NepError, shorten
from nepcli.features.corpus import Corpus
from nepcli.features.featurizer import Inputs, fit_transform
from nepcli.features.knowledge import Knowledge
from nepcli.features.labels import value_key
from nepcli.features.privacy import without_private_terms
from nepcli.features.vectors import Vectors
from nepcli.models.registry import views_of
from nepcli.models.settings import TrainSettings
from nepcli.models.supervision import Supervision
from nepcli.parallel import thread_map


@dataclass(frozen=True)
class TrainingSet:
    inputs: Inputs
    supervision: Supervision
    source: int  # This is the fingerprint of the features before private terms were removed.

    @classmethod
    def of(cls, vectors: Vectors, settings: TrainSettings) -> "TrainingSet":
        """Rows without a label would change the choice of features and their IDF, so those are fitted without them."""
        whole, rows = vectors.corpus, np.flatnonzero(vectors.corpus.labels.labelled)
        corpus, ready = whole if len(rows) == len(whole) else _numbered(whole).take(rows), vectors.ready

        def features() -> Inputs:
            if ready is not None and corpus is whole:
                return ready.with_view("terms", ready.featurizer.terms, {"terms": ready.bag.copy()})
            return fit_transform(corpus, vectors.asked)

        inputs, _ = thread_map(operator.call, [features, lambda: corpus.copies])  # side by side
        assert isinstance(inputs, Inputs)
        source = (inputs if ready is None else ready).featurizer.fingerprint
        if settings.embeddings and corpus is not whole:  # word vectors give meaning to the unlabelled rows' words
            terms = inputs.featurizer.terms.with_words(vectors.inputs.featurizer.terms)
            inputs = without_private_terms(
                inputs.featurizer.with_view("terms", terms).transform(_numbered(whole))
            ).take(rows)
        else:
            inputs = without_private_terms(inputs)
        _check(inputs)

        supervision, terms = Supervision.of(corpus.labels), inputs.featurizer.terms
        learnt = None if settings.embeddings else inputs.bag
        knowledge = Knowledge.of(terms.vocabulary, inputs.words.tokens, supervision.hard_targets, learnt)
        inputs = inputs.with_view("terms", replace(terms, knowledge=knowledge), {})
        return cls(inputs.with_views(views_of(settings.kinds), vectors.asked), supervision, source)


def _numbered(corpus: Corpus) -> Corpus:
    """A row without an id is known by its place in the input, from 1."""
    places = pc.cast(np.arange(1, len(corpus) + 1), corpus.ids.type)
    return replace(corpus, ids=pc.if_else(pc.equal(corpus.ids, ""), places, corpus.ids))


def _check(inputs: Inputs) -> None:
    """Refuse data that a model could learn nothing useful from."""
    corpus, columns = inputs.corpus, inputs.featurizer.columns
    if not columns and not inputs.words.tokens.is_word.any():
        raise NepError("the texts hold nothing but punctuation. Check that the right field was imported.")
    if not inputs.featurizer.width:
        raise NepError(
            "no term is left to learn from, since a model keeps no bigram or number that only one text has. "
            "Use more texts, or add word to --features."
        )
    labels = (value if isinstance(value, list) else [value] for value in (corpus.labels.values() if columns else ()))
    keys = [list(map(value_key, values)) for values in labels]
    for column in columns:
        cells = to_list(corpus.columns[column.name])
        if all(key in ([], [cell]) for key, cell in zip(keys, cells, strict=True)):
            raise NepError(f"the column {shorten(column.name)} is a copy of the label. Leave it out of --columns.")
