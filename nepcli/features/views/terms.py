"""The view of documents as bags of weighted terms: words, their pieces, and bigrams."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, Strings, as_float16, keep_columns, scale_to_unit_rows, to_numpy
from nepcli.features.knowledge import Knowledge
from nepcli.features.settings import FeatureSettings
from nepcli.features.views.sequences import Words
from nepcli.features.vocabulary import Vocabulary
from nepcli.options import given, parse_settings, with_defaults
from nepcli.parallel import thread_map
from nepcli.streams.archives import Arrays, expect, prefixed, string_arrays
from nepcli.text.tokens import Tokens

if TYPE_CHECKING:
    from nepcli.features.featurizer import Inputs

# A word has two prefixes and dozens of n-grams, which at full weight would count for more than the word itself.
# Saved models depend on these weights, so a change needs a new format version.
GROUP_WEIGHTS = {"word": 1.0, "prefix3": 0.7, "prefix5": 0.7, "char": 0.5, "bigram": 1.3}
TINY, SMALL, LARGE = 50_000, 400_000, 1_500_000  # tokens in a corpus
SHORT_DOCUMENT = 100  # tokens


@dataclass(frozen=True)
class TermView:
    settings: FeatureSettings  # These are the settings in effect, with the defaults filled in.
    stop_words: Strings
    vocabulary: Vocabulary
    idf: Array
    saw_text: bool
    knowledge: Knowledge | None = None  # Only a model has this. It is None in a vectors file.

    @classmethod
    def fit(cls, inputs: "Inputs", settings: FeatureSettings) -> tuple[Self, Mapping[str, Any]]:
        tokens = inputs.corpus.tokens
        settings, window = _settings_by_size(settings, tokens)
        assert settings.features and settings.min_df and settings.min_count
        stop_words = _commonest(tokens, settings.drop_commonest)
        tokens = _without(tokens, stop_words)

        candidates = Vocabulary.gather(tokens, settings.features, window, max(settings.min_df, settings.min_count))
        terms_of_words = candidates.terms_of_words(tokens.words)
        counts = list(candidates.count(tokens, terms_of_words))
        documents = np.zeros(len(candidates), np.int64)
        for block in counts:
            np.add.at(documents, block.indices, 1)
        wanted = documents >= settings.min_df
        if settings.min_count > 1:
            frequent = np.bincount(tokens.ids, None, len(tokens.words)) @ terms_of_words >= settings.min_count
            frequent[candidates.span("bigram")] = True  # `gather` has already left out the rare ones
            wanted &= frequent
        if settings.max_features and wanted.sum() > settings.max_features:
            wanted[np.argsort(-documents * wanted, kind="stable")[settings.max_features :]] = False

        vocabulary, kept = candidates.keep(wanted)
        idf = as_float16(1 + np.log((1 + len(tokens)) / (1 + documents[kept])))
        view = cls(settings, stop_words, vocabulary, idf, saw_text=len(tokens.ids) > 0)
        emptying = (counts.pop(0) for _ in range(len(counts)))  # each block is freed once it is pruned
        bags = thread_map(lambda block: view._weigh(keep_columns(block, kept, rescales=False)), emptying)
        bag = sp.vstack(list(bags), format="csr")
        return view, {"terms": bag, "sequences": Words(tokens, cache(lambda: terms_of_words[:, kept]))}

    @cached_property
    def weights(self) -> Array:
        """Each term's IDF, times the weight of its group."""
        sizes = self.vocabulary.sizes
        by_group = np.array([GROUP_WEIGHTS[group] for group in sizes], np.float32)
        weights: Array = self.idf * np.repeat(by_group, list(sizes.values()))
        return weights

    def words(self, tokens: Tokens) -> Words:
        return Words(_without(tokens, self.stop_words), cache(partial(self.vocabulary.terms_of_words, tokens.words)))

    def transform(self, inputs: "Inputs") -> Sparse:
        counts = self.vocabulary.count(inputs.words.tokens, inputs.words.terms)
        bags = list(map(self._weigh, counts))
        return bags[0] if len(bags) == 1 else sp.vstack(bags, format="csr")

    def _weigh(self, counts: Sparse) -> Sparse:
        if self.settings.weighting == "binary":
            counts.data[:] = 1
        elif self.settings.weighting == "tfidf":
            np.log(counts.data, out=counts.data)
            counts.data += 1
            scale_to_unit_rows(counts, self.weights)
        return counts

    def known_share(self, inputs: "Inputs") -> Array:
        assert self.knowledge
        return self.knowledge.known_share(inputs.words)

    def with_words(self, other: "TermView") -> "TermView":
        """A copy that also has the other view's whole words. They get the highest IDF, as if they were rare."""
        pieces = self.vocabulary.pieces
        if "word" not in pieces:
            return self
        new = other.vocabulary.pieces["word"]
        new = new.filter(pc.invert(pc.is_in(new, pieces["word"])))
        vocabulary = replace(self.vocabulary, pieces=pieces | {"word": pa.concat_arrays([new, pieces["word"]])})
        idf = np.pad(self.idf, (len(new), 0), constant_values=self.idf.max(initial=1))
        return replace(self, vocabulary=vocabulary, idf=idf)

    def arrays(self) -> dict[str, Array]:
        """The arrays that decide the values of a document."""
        idf = self.idf.astype(np.float16)
        return self.vocabulary.arrays() | string_arrays("stop_words", self.stop_words) | {"idf": idf}

    def save(self) -> tuple[dict[str, Any], dict[str, Array]]:
        window, arrays = self.vocabulary.pair_window, prefixed("features", self.arrays())
        description = {"features": given(self.settings), "bigram_window": window, "saw_text": self.saw_text}
        if self.knowledge is None:
            return description, arrays
        return description | {"scripts": self.knowledge.scripts}, arrays | {"unlearnt": self.knowledge.unlearnt}

    @classmethod
    def load(cls, description: Any, arrays: Arrays) -> Self:
        settings, own = parse_settings(FeatureSettings, description["features"]), arrays.under("features")
        expect(settings.features and settings.weighting, "its feature settings are incomplete")
        vocabulary = Vocabulary.load(own, settings.features or (), description["bigram_window"])
        idf = own.floats("idf", len(vocabulary))
        expect(idf.min(initial=1) >= 1, "an IDF is below 1")
        knowledge = Knowledge.load(vocabulary, description, arrays) if description["content"] == "model" else None
        return cls(settings, own.strings("stop_words"), vocabulary, idf, bool(description["saw_text"]), knowledge)


def _settings_by_size(settings: FeatureSettings, tokens: Tokens) -> tuple[FeatureSettings, int | None]:
    """Choose the unset settings by the size of the corpus. Also return how many opening tokens give bigrams.

    Character n-grams cost five times as much as words, and help only when there is little text. Bigrams from after the
    opening of a document make the model larger, but no more accurate.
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


def _commonest(tokens: Tokens, count: int | None) -> Strings:
    if not count:
        return tokens.words[:0]
    return tokens.words.take(np.argsort(-np.bincount(tokens.ids), kind="stable")[:count]).sort()


def _without(tokens: Tokens, words: Strings) -> Tokens:
    return tokens.keep(~to_numpy(pc.is_in(tokens.words, words))[tokens.ids]) if len(words) else tokens
