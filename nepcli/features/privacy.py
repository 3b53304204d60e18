"""Keeps a model from giving away a sentence, a number or an address that one training text had."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Array, Sparse, Strings, keep_columns, owners, to_numpy
from nepcli.features.featurizer import Inputs
from nepcli.text.tokens import Tokens

# Tokens keep no spaces, so a short Latin word after any dot may be the end of a host name.
_ANY_ENDING = "^[a-z]{2,6}$"
# Once punctuation is dropped, only these endings show that the few words before them were an address.
_USUAL_ENDINGS, ADDRESS_WORDS = ("com", "org", "net", "edu", "gov", "info", "io", "co", "np", "uk"), 4
_ADDRESS_JOINERS = r"^(?:[-._+/@:=?&%]|\pN.*)$"
# A user's own token can hold a whole address or phrase.
_PRIVATE_WORD = r"\pN|.[@./ ]."


def without_private_terms(inputs: Inputs) -> Inputs:
    """Remove the bigrams, numbers and addresses that only one text has. This overwrites the matrix of `inputs`.

    A text and its near-copies count as one, since a text that was saved twice is no less private.
    """
    vocabulary = inputs.featurizer.vocabulary
    in_one_text = _in_one_text(inputs.bag, inputs.corpus.copies)
    private = np.zeros(len(vocabulary), bool)
    private[vocabulary.span("bigram")] = True
    for group, terms in vocabulary.pieces.items():
        places = np.flatnonzero(in_one_text[vocabulary.span(group)])
        private[places + vocabulary.span(group).start] = _matches(terms.take(places), r"\pN|@")
    # Only a text with a word piece of its own can give an address away.
    rows = np.flatnonzero(inputs.bag @ (in_one_text & ~private).astype(np.float32))
    if len(rows):
        # These are the corpus's tokens, since --drop-commonest may have removed the "." and "@" of an address.
        corpus = inputs.corpus
        words = _private_words(corpus.tokens.take(rows).trimmed(), "punctuation" not in corpus.recipe.clean.drop)
        private[vocabulary.terms_of_words(words).indices] = True
    return _with_terms(inputs, ~(in_one_text & private))


def _with_terms(inputs: Inputs, wanted: Array) -> Inputs:
    """The inputs as they would be if the featurizer had learnt only the wanted terms."""
    view, words = inputs.featurizer.terms, inputs.words
    vocabulary, kept = view.vocabulary.keep(wanted)
    if np.array_equal(kept, np.arange(len(wanted))):
        return inputs
    made = {
        "terms": keep_columns(inputs.bag, kept, rescales=view.settings.weighting == "tfidf"),
        "sequences": replace(words, find_terms=cache(lambda: words.terms[:, kept])),
    }
    return inputs.with_view("terms", replace(view, vocabulary=vocabulary, idf=view.idf[kept]), made)


def _matches(values: Strings, pattern: str) -> Array:
    return to_numpy(pc.match_substring_regex(values, pattern))


def _in_one_text(bag: Sparse, copies: Array) -> Array:
    """Which terms occur in at most one text. A group of copies counts as one text."""
    texts, sizes = np.zeros(bag.shape[1], np.int64), np.bincount(copies)
    np.add.at(texts, bag.indices, 1)  # unlike bincount, this makes no copy of the indices
    repeated = np.flatnonzero(sizes[copies] > 1)
    rows = bag[repeated]
    suspects = np.flatnonzero(texts[rows.indices] <= np.repeat(sizes[copies[repeated]], np.diff(rows.indptr)))
    cells = rows.indices[suspects] * np.int64(len(sizes)) + copies[repeated][owners(rows.indptr)[suspects]]
    cells, counts = np.unique(cells, return_counts=True)
    np.subtract.at(texts, cells // len(sizes), counts - 1)
    in_one_text: Array = texts <= 1
    return in_one_text


def _private_words(tokens: Tokens, has_punctuation: bool) -> Strings:
    """Numbers, and the parts of e-mail addresses, handles and host names. `ram.rai@mail.com` is seven tokens."""
    ids = tokens.ids
    joins = _matches(tokens.words, _ADDRESS_JOINERS)[ids]
    marks = tokens.is_among(["@"])[ids]
    marks[1:] |= tokens.is_among(["."])[ids[:-1]] & _matches(tokens.words, _ANY_ENDING)[ids[1:]]
    if not has_punctuation:
        endings = np.flatnonzero(tokens.is_among(_USUAL_ENDINGS)[ids])
        marks[(endings[:, None] - np.arange(ADDRESS_WORDS + 1)).clip(0)] = True
    starts = np.append(True, ~(joins[1:] | joins[:-1]))
    starts[tokens.offsets[:-1][tokens.lengths > 0]] = True
    chains = np.cumsum(starts)
    private = _matches(tokens.words, _PRIVATE_WORD)
    private[ids[np.isin(chains, chains[marks])]] = True
    return tokens.words.filter(private)
