"""The featurizer: learns a vocabulary, weights and column encodings, and makes models' inputs."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, Strings, halved, keep_columns, scale_to_unit_rows, to_numpy
from nepcli.errors import NepError
from nepcli.features.columns import Column, fit_columns
from nepcli.features.corpus import Corpus, CorpusBuilder
from nepcli.features.settings import FeatureSettings
from nepcli.features.vocabulary import Vocabulary
from nepcli.options import given, parse_settings, spell, with_defaults
from nepcli.parallel import thread_map
from nepcli.streams.archives import Arrays, expect, string_arrays
from nepcli.text.recipe import Recipe
from nepcli.text.stages import RecipeFollower
from nepcli.text.tokens import Tokens

# Saved models depend on these, so a change needs a new format version.
# A word has two prefixes and dozens of n-grams; at full weight they would drown it.
GROUP_WEIGHTS = {"word": 1.0, "prefix3": 0.7, "prefix5": 0.7, "char": 0.5, "bigram": 1.3}
TINY, SMALL, LARGE = 50_000, 400_000, 1_500_000  # tokens in a corpus
SHORT_DOCUMENT = 100  # tokens
TELLING_GRAM = 4  # characters; shorter n-grams turn up in any gibberish


def _choose(settings: FeatureSettings, tokens: Tokens) -> tuple[FeatureSettings, int | None]:
    """Fill in what is unset from the size of the corpus, and give the bigram window.

    Character n-grams pay only where there is little else to go on, and cost five times as much.
    Bigrams past a document's opening add size and no accuracy.
    """
    size = len(tokens.ids)
    scarce = size <= SMALL and size <= SHORT_DOCUMENT * len(tokens)
    chosen = with_defaults(
        settings,
        features=("word", "prefix", "bigram", "char") if scarce else ("word", "prefix", "bigram"),
        weighting="tfidf",
        min_df=1 if scarce or size <= TINY else 2 if size <= LARGE else 3,
        min_count=1,
        max_features=1_000_000,
    )
    return chosen, None if settings.features else SHORT_DOCUMENT


@dataclass(frozen=True)
class Featurizer:
    recipe: Recipe
    settings: FeatureSettings
    stop_words: Strings
    vocabulary: Vocabulary
    idf: Array
    columns: list[Column]
    saw_text: bool

    @cached_property
    def term_weights(self) -> Array:
        sizes = self.vocabulary.sizes
        by_group = np.array([GROUP_WEIGHTS[group] for group in sizes], np.float32)
        weights: Array = self.idf * np.repeat(by_group, list(sizes.values()))
        return weights

    @property
    def width(self) -> int:
        return len(self.vocabulary) + sum(len(column.names) for column in self.columns)

    def names(self) -> list[str]:
        return [*self.vocabulary.names(), *(name for column in self.columns for name in column.names)]

    def __str__(self) -> str:
        settings, parts = self.settings, []
        if self.saw_text:
            parts.append(
                f"{len(self.vocabulary):,} terms (--features {spell(settings.features)} "
                f"--weighting {settings.weighting} --min-df {settings.min_df})"
            )
        if self.columns:
            kinds = (f"{c.name} ({len(c.categories)} categories)" if c.categories else c.name for c in self.columns)
            parts.append(f"columns {', '.join(kinds)}")
        return " and ".join(parts)

    @property
    def fingerprint(self) -> int:
        """Tells one fit from nearly all others. It is kept short, so that no term can be guessed from it."""
        return reduce(lambda checksum, array: zlib.crc32(array.data, checksum), self.arrays().values(), 0) % 1_000

    def with_words(self, other: "Featurizer") -> "Featurizer":
        """With the other's whole words too, as the rarest of terms."""
        pieces = self.vocabulary.pieces
        if "word" not in pieces:
            return self
        new = other.vocabulary.pieces["word"]
        new = new.filter(pc.invert(pc.is_in(new, pieces["word"])))
        vocabulary = replace(self.vocabulary, pieces=pieces | {"word": pa.concat_arrays([new, pieces["word"]])})
        idf = np.pad(self.idf, (len(new), 0), constant_values=self.idf.max(initial=1))
        return replace(self, vocabulary=vocabulary, idf=idf)

    def builder(self, owner: str, labelled: bool) -> CorpusBuilder:
        """Reads records the way that this featurizer's own were read."""
        return CorpusBuilder(RecipeFollower(self.recipe, owner, not self.columns), self.columns, labelled)

    def transform(self, corpus: Corpus) -> "Inputs":
        words = Words.of(self.vocabulary, _without(corpus.tokens, self.stop_words))
        return self._inputs(corpus, words, self.bag_of(words))

    def bag_of(self, words: "Words") -> Sparse:
        counts = self.vocabulary.count(words.tokens, words.terms)
        return sp.vstack(list(map(self._weigh, counts)), format="csr")

    def inputs_from(self, corpus: Corpus, matrix: Sparse) -> "Inputs":
        """What `transform` gives, from the matrix that it gave before."""
        words = Words.of(self.vocabulary, _without(corpus.tokens, self.stop_words))
        return Inputs(self, words, matrix, self._has_columns(corpus))

    def _inputs(self, corpus: Corpus, words: "Words", matrix: Sparse) -> "Inputs":
        if self.columns:
            encoded = [sp.csr_array(c.encode(corpus.columns[c.name].to_pylist())) for c in self.columns]
            matrix = sp.hstack([matrix, *encoded], format="csr")
        return Inputs(self, words, matrix, self._has_columns(corpus))

    def _has_columns(self, corpus: Corpus) -> Array:
        found = np.zeros(len(corpus), bool)
        for column in self.columns:
            found |= column.knows(corpus.columns[column.name].to_pylist())
        return found

    def _weigh(self, counts: Sparse) -> Sparse:
        if self.settings.weighting == "binary":
            counts.data[:] = 1
        elif self.settings.weighting == "tfidf":
            np.log(counts.data, out=counts.data)
            counts.data += 1
            scale_to_unit_rows(counts, self.term_weights)
        return counts

    def describe(self) -> dict[str, Any]:
        return {
            "recipe": self.recipe,
            "features": given(self.settings),
            "bigram_window": self.vocabulary.pair_window,
            "columns": self.columns,
            "saw_text": self.saw_text,
        }

    def arrays(self) -> dict[str, Array]:
        return (
            self.vocabulary.arrays()
            | string_arrays("stop_words", self.stop_words)
            | {"idf": self.idf.astype(np.float16)}
        )

    @classmethod
    def load(cls, description: Any, arrays: Arrays) -> "Featurizer":
        settings = parse_settings(FeatureSettings, description["features"])
        expect(settings.features and settings.weighting, "its feature settings are incomplete")
        columns = msgspec.convert(description["columns"], list[Column])
        vocabulary = Vocabulary.load(arrays, settings.features or (), description["bigram_window"])
        idf = arrays.floats("idf", len(vocabulary))
        expect(idf.min(initial=1) >= 1, "an IDF is below 1")
        return cls(
            Recipe.from_json(description["recipe"]),
            settings,
            arrays.strings("stop_words"),
            vocabulary,
            idf,
            columns,
            bool(description["saw_text"]),
        )


def fit_transform(corpus: Corpus, settings: FeatureSettings) -> "Inputs":
    """Learn a featurizer from a corpus. The result is that corpus's inputs, which carry it."""
    settings, window = _choose(settings, corpus.tokens)
    assert settings.features and settings.min_df and settings.min_count
    stop_words = _commonest(corpus.tokens, settings.drop_commonest)
    tokens = _without(corpus.tokens, stop_words)

    candidates = Vocabulary.gather(tokens, settings.features, window, max(settings.min_df, settings.min_count))
    terms_of_words = candidates.terms_of_words(tokens.words)
    counts = list(candidates.count(tokens, terms_of_words))
    documents = np.zeros(len(candidates), np.int64)
    for block in counts:
        np.add.at(documents, block.indices, 1)
    wanted = documents >= settings.min_df
    if settings.min_count > 1:
        frequent = np.bincount(tokens.ids, None, len(tokens.words)) @ terms_of_words >= settings.min_count
        frequent[candidates.span("bigram")] = True  # `gather` saw to those
        wanted &= frequent
    if settings.max_features and wanted.sum() > settings.max_features:
        wanted[np.argsort(-documents * wanted, kind="stable")[settings.max_features :]] = False

    vocabulary, kept = candidates.keep(wanted)
    idf = halved(1 + np.log((1 + len(corpus)) / (1 + documents[kept])))
    columns = fit_columns({name: _column(corpus, name) for name in settings.columns or ()})
    saw_text = len(tokens.ids) > 0
    featurizer = Featurizer(corpus.recipe, settings, stop_words, vocabulary, idf, columns, saw_text)
    if not featurizer.width:
        raise NepError(
            "no term is left to learn from. Lower --min-df, --min-count or --drop-commonest."
            if len(corpus.tokens.ids)
            else "every text is empty, and no column varies. Check that the right fields were imported."
        )

    words = Words(vocabulary, tokens, cache(lambda: terms_of_words[:, kept]))
    emptying = (counts.pop(0) for _ in range(len(counts)))  # each block is freed once it is pruned
    bags = thread_map(lambda block: featurizer._weigh(block[:, kept]), emptying)
    return featurizer._inputs(corpus, words, sp.vstack(list(bags), format="csr"))


def _commonest(tokens: Tokens, count: int | None) -> Strings:
    if not count:
        return tokens.words[:0]
    return tokens.words.take(np.argsort(-np.bincount(tokens.ids), kind="stable")[:count]).sort()


def _column(corpus: Corpus, name: str) -> list[str]:
    if name not in corpus.columns:
        raise NepError(f'the vectors do not hold the column "{name}". Give it to nep vectorize --columns.')
    cells: list[str] = corpus.columns[name].to_pylist()
    return cells


def _beside(bag: Sparse, columns: Array) -> Sparse:
    return sp.hstack([bag, sp.csr_array(columns)], format="csr") if columns.shape[1] else bag


def _without(tokens: Tokens, words: Strings) -> Tokens:
    return tokens.keep(~to_numpy(pc.is_in(tokens.words, words))[tokens.ids]) if len(words) else tokens


@dataclass(frozen=True)
class Words:
    """Documents as sequences of words, with each word's terms."""

    vocabulary: Vocabulary
    tokens: Tokens
    find_terms: Callable[[], Sparse]  # cached, and shared by all who share the table of words

    @classmethod
    def of(cls, vocabulary: Vocabulary, tokens: Tokens) -> "Words":
        return cls(vocabulary, tokens, cache(partial(vocabulary.terms_of_words, tokens.words)))

    def with_tokens(self, tokens: Tokens) -> "Words":
        return replace(self, tokens=tokens)

    @property
    def terms(self) -> Sparse:
        return self.find_terms()

    def known(self, unlearnt: Array) -> Array:
        """Which words of the table the vocabulary knows, whole or by a sizeable piece."""
        telling = np.ones(len(self.vocabulary), np.float32)
        if "char" in self.vocabulary.pieces:
            grams = self.vocabulary.pieces["char"]
            is_whole_word = pc.and_(pc.starts_with(grams, " "), pc.ends_with(grams, " "))
            sizes = to_numpy(pc.utf8_length(grams))
            telling[self.vocabulary.span("char")] = (sizes >= TELLING_GRAM) | (to_numpy(is_whole_word) & (sizes > 1))
        telling[unlearnt] = 0
        known: Array = self.terms @ telling > 0
        if "word" not in self.vocabulary.pieces:
            known |= to_numpy(pc.is_in(self.tokens.words, self.vocabulary.pair_words))
        return known & self.tokens.is_word


@dataclass(frozen=True)
class Inputs:
    """A corpus in every form that a model may read. No model changes it."""

    featurizer: Featurizer
    words: Words
    matrix: Sparse  # terms, then columns
    has_columns: Array  # which rows hold a value that some column knows

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @cached_property
    def bag(self) -> Sparse:
        return self.matrix[:, : len(self.featurizer.vocabulary)] if self.featurizer.columns else self.matrix

    @cached_property
    def columns(self) -> Array:
        if not self.featurizer.columns:
            return np.zeros((len(self), 0), np.float32)
        dense: Array = self.matrix[:, len(self.featurizer.vocabulary) :].toarray()
        return dense

    def rewritten(self, rows: Array, tokens: Tokens) -> "Inputs":
        """Those rows with other tokens, from the same table of words."""
        words = self.words.with_tokens(tokens)
        matrix = _beside(self.featurizer.bag_of(words), self.columns[rows])
        return Inputs(self.featurizer, words, matrix, self.has_columns[rows])

    def with_terms(self, wanted: Array) -> "Inputs":
        """As if the featurizer had learnt only the wanted terms. These inputs give their matrix up to the result."""
        vocabulary, kept = self.featurizer.vocabulary.keep(wanted)
        if np.array_equal(kept, np.arange(len(wanted))):
            return self
        featurizer = replace(self.featurizer, vocabulary=vocabulary, idf=self.featurizer.idf[kept])
        matrix = keep_columns(self.bag, kept, rescales=featurizer.settings.weighting == "tfidf")
        find_terms = self.words.find_terms
        words = Words(vocabulary, self.words.tokens, cache(lambda: find_terms()[:, kept]))
        return Inputs(featurizer, words, _beside(matrix, self.columns), self.has_columns)

    def take(self, rows: Array) -> "Inputs":
        words = self.words.with_tokens(self.words.tokens.take(rows))
        return Inputs(self.featurizer, words, self.matrix[rows], self.has_columns[rows])
