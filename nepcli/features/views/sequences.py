"""The view of documents as sequences of words, where each word is made of its terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from nepcli.arrays import Array, Sparse
from nepcli.features.settings import FeatureSettings
from nepcli.streams.archives import Arrays
from nepcli.text.tokens import Tokens

if TYPE_CHECKING:
    from nepcli.features.featurizer import Inputs


@dataclass(frozen=True)
class Words:
    tokens: Tokens
    find_terms: Callable[[], Sparse]  # This is cached, and shared by all objects with the same table of words.

    @property
    def terms(self) -> Sparse:
        """Words by terms: how often each word of the table holds each term."""
        return self.find_terms()

    def __getitem__(self, rows: Array) -> "Words":
        return replace(self, tokens=self.tokens.take(rows))


class SequenceView:
    """It uses the vocabulary of the view of terms, and learns nothing of its own."""

    @classmethod
    def fit(cls, inputs: "Inputs", settings: FeatureSettings) -> tuple[Self, Mapping[str, Any]]:
        return cls(), {}

    def transform(self, inputs: "Inputs") -> Words:
        return inputs.featurizer.terms.words(inputs.corpus.tokens)

    def known_share(self, inputs: "Inputs") -> Array:
        return inputs.featurizer.terms.known_share(inputs)

    def save(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, {}

    @classmethod
    def load(cls, description: Any, arrays: Arrays) -> Self:
        return cls()
