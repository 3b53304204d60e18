"""Why a document got its answer, in whole words."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, blocks, offsets_of, owners, positions
from nepcli.features.featurizer import Inputs
from nepcli.models.knn import Neighbors
from nepcli.models.linear import LinearModel
from nepcli.pipeline.calibration import TINY
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.decisions import Answers
from nepcli.text.tokens import Tokens

MOST_OCCLUDED = 300  # distinct words of a document, from its start; each costs a prediction
OCCLUSION_TOKENS = 1 << 20  # in one batch of copies


def explain(
    classifier: Classifier, inputs: Inputs, shown: Tokens, answers: Answers, count: int
) -> dict[str, list[Any]]:
    """`shown` is the inputs' tokens, place for place, as the user should see them."""
    best = answers.probabilities.argmax(1)
    estimators = [member.estimator for member in classifier.members]
    alone = estimators[0] if len(estimators) == 1 else None
    if isinstance(alone, LinearModel):
        effects = _token_parts(inputs, alone.term_parts(inputs, best, relative=not classifier.calibration.multilabel))
    elif isinstance(alone, Neighbors):
        effects = _token_parts(inputs, alone.term_parts(inputs, best))
    else:
        effects = _occlusion_effects(classifier, inputs, best)
    fields = {"why": _strongest(shown, effects * answers.answered[owners(shown.offsets)], count)}
    for estimator in estimators:
        if isinstance(estimator, Neighbors):
            fields["neighbors"] = estimator.describe(inputs, classifier.labels, count)
    return fields


def _token_parts(inputs: Inputs, term_parts: Sparse) -> Array:
    """Share each term's part of a score among the tokens that gave rise to it, a bigram's between its two."""
    vocabulary, tokens = inputs.featurizer.vocabulary, inputs.words.tokens
    pairs = vocabulary.pairs_at(tokens)
    effects = []
    for rows in blocks(tokens.offsets, 1 << 16):
        block, starts = tokens.take(rows), pairs.take(rows)
        found = starts.ids >= 0
        first = (np.repeat(block.offsets[:-1], starts.lengths) + positions(starts.offsets))[found]
        bigrams = starts.ids[found] + vocabulary.span("bigram").start
        pieces = inputs.words.terms[block.ids].tocoo()
        places, terms = np.concatenate([pieces.row, first, first + 1]), np.concatenate([pieces.col, bigrams, bigrams])
        documents = owners(block.offsets)[places]
        cells, cell, sharers = np.unique(documents * np.int64(len(vocabulary)) + terms, False, True, True)
        parts = term_parts[rows].sorted_indices()[*np.divmod(cells, len(vocabulary))] if len(cells) else np.zeros(0)
        effects.append(np.bincount(places, (parts / sharers)[cell], len(block.ids)))
    return np.concatenate(effects)


def _occlusion_effects(classifier: Classifier, inputs: Inputs, labels: Array) -> Array:
    """How far the label's log-odds fall without each word, credited to the word's first token."""
    tokens = inputs.words.tokens
    documents = owners(tokens.offsets)
    firsts = np.sort(np.unique(documents * np.int64(len(tokens.words)) + tokens.ids, return_index=True)[1])
    firsts = firsts[tokens.is_word[tokens.ids[firsts]]]
    firsts = firsts[positions(offsets_of(np.bincount(documents[firsts], None, len(tokens)))) < MOST_OCCLUDED]

    def log_odds(variants: Inputs, rows: Array) -> Array:
        chance = classifier.calibration.probabilities(classifier.scores(variants))[np.arange(len(rows)), labels[rows]]
        odds: Array = np.log(chance + TINY) - np.log(1 - chance + TINY)
        return odds

    whole, effects = log_odds(inputs, np.arange(len(inputs))), np.zeros(len(tokens.ids))
    for part in blocks(offsets_of(tokens.lengths[documents[firsts]] + 50), OCCLUSION_TOKENS):
        places = firsts[part]
        if len(places):
            rows = documents[places]
            copies = tokens.take(rows)
            without = copies.keep(copies.ids != np.repeat(tokens.ids[places], copies.lengths))
            effects[places] = whole[rows] - log_odds(inputs.rewritten(rows, without), rows)
    return effects


def _strongest(tokens: Tokens, effects: Array, count: int) -> list[list[dict[str, Any]]]:
    totals = sp.csr_array(
        (effects * tokens.is_word[tokens.ids], tokens.ids.copy(), tokens.offsets.copy()),
        (len(tokens), len(tokens.words)),
    )
    totals.sum_duplicates()
    order = np.lexsort((-totals.data, owners(totals.indptr)))
    chosen = (positions(totals.indptr) < count) & (totals.data[order] > 5e-5)
    words, weights = (
        tokens.words.take(totals.indices[order[chosen]]).to_pylist(),
        totals.data[order[chosen]].round(4).tolist(),
    )
    reasons: list[list[dict[str, Any]]] = [[] for _ in range(len(tokens))]
    for row, word, weight in zip(owners(totals.indptr)[chosen].tolist(), words, weights, strict=True):
        reasons[row].append({"word": word, "weight": weight})
    return reasons
