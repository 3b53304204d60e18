"""Why a document got its answer, in whole words."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, blocks, find, joined_map, offsets_of, owners, positions, to_list
from nepcli.features.featurizer import Inputs
from nepcli.models.knn import Neighbors
from nepcli.models.linear import LinearModel
from nepcli.pipeline.calibration import TINY
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.decisions import Answers
from nepcli.text.tokens import Tokens

MAX_OCCLUDED = 300  # distinct words of a document, from its start; each costs a prediction
OCCLUSION_TOKENS = 1 << 20  # in one batch of copies


def explain(
    classifier: Classifier, inputs: Inputs, shown: Tokens, answers: Answers, count: int
) -> dict[str, list[Any]]:
    """Explain each answer by its `count` strongest words.

    `shown` has one token for each token of the inputs, spelled as the user should see it.
    """
    best = answers.best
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
    """Divide each term's part of a score equally among the tokens that it came from. A bigram has two tokens."""
    vocabulary, tokens = inputs.featurizer.vocabulary, inputs.words.tokens
    pairs = vocabulary.pairs_at(tokens)
    terms_of_words = inputs.words.terms

    def share_out(rows: slice) -> Array:
        block, starts, parts = tokens.take(rows), pairs.take(rows), term_parts[rows]
        found = starts.ids >= 0
        first = (np.repeat(block.offsets[:-1], starts.lengths) + positions(starts.offsets))[found]
        bigrams = starts.ids[found] + vocabulary.span("bigram").start
        pieces = terms_of_words[block.ids]
        places = np.concatenate([owners(pieces.indptr), first, first + 1])
        terms = np.concatenate([pieces.indices, bigrams, bigrams])
        height = np.int64(len(block))
        # Numbered from 1, which leaves 0 for a term without a part.
        cells = 1 + find(terms * height + owners(block.offsets)[places], parts.indices * height + owners(parts.indptr))
        shares = np.append(0, parts.data) / np.bincount(cells, None, parts.nnz + 1).clip(1)
        return np.bincount(places, shares[cells], len(block.ids))

    return joined_map(share_out, blocks(tokens.offsets, 1 << 15))


def _occlusion_effects(classifier: Classifier, inputs: Inputs, labels: Array) -> Array:
    """How much the label's log-odds fall when each word is removed. The word's first token gets that value."""
    tokens = inputs.words.tokens
    documents = owners(tokens.offsets)
    firsts = np.sort(np.unique(documents * np.int64(len(tokens.words)) + tokens.ids, return_index=True)[1])
    firsts = firsts[tokens.is_word[tokens.ids[firsts]]]
    firsts = firsts[positions(offsets_of(np.bincount(documents[firsts], None, len(tokens)))) < MAX_OCCLUDED]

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
    each_token = (effects * tokens.is_word[tokens.ids], tokens.ids, tokens.offsets)
    # A product adds up a word's tokens without sorting them.
    totals = sp.csr_array(each_token, (len(tokens), len(tokens.words))) @ sp.eye_array(len(tokens.words), format="csr")
    reasons: list[list[dict[str, Any]]] = [[] for _ in range(len(tokens))]
    documents, weights = owners(totals.indptr), totals.data
    order = np.flatnonzero(weights > 5e-5)[::-1]
    # By document, then strongest first, then as they come in it. Positive floats rank as their bits do.
    keys = (documents[order].astype(np.int64) << 32) - weights[order].astype(np.float32).view(np.int32)
    order = order[np.argsort(keys, kind="stable")]
    chosen = order[positions(offsets_of(np.bincount(documents[order]))) < count]
    words = to_list(tokens.words.take(totals.indices[chosen]))
    for row, word, weight in zip(documents[chosen].tolist(), words, weights[chosen].round(4).tolist(), strict=True):
        reasons[row].append({"word": word, "weight": weight})
    return reasons
