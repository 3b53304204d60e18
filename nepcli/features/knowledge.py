"""How much of a new text a model knows: its words, and the scripts that they are written in."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

from nepcli.arrays import Array, Sparse, joined_map, owners
from nepcli.features.views.sequences import Words
from nepcli.features.vocabulary import Vocabulary
from nepcli.streams.archives import Arrays
from nepcli.text.tokens import NO_SCRIPT, PUNCTUATION, Tokens

FULL_SCRIPT_SHARE = 0.15  # a script counts as learnt once it makes up this share of some label's text


@dataclass(frozen=True)
class Knowledge:
    """What a model has seen in training. It lets the model refuse a text that it knows nothing about."""

    vocabulary: Vocabulary
    scripts: dict[str, float]  # how well each was learnt, from 0 to 1
    unlearnt: Array  # terms of the vocabulary that no training row had

    @classmethod
    def of(cls, vocabulary: Vocabulary, tokens: Tokens, targets: Array, bag: Sparse | None) -> "Knowledge":
        """Learn from the training rows. Without their `bag`, every term counts as seen."""
        learnt = np.full(len(vocabulary), bag is None)
        if bag is not None:
            learnt[bag.indices] = True
        return cls(vocabulary, _learnt_scripts(tokens, targets), np.flatnonzero(~learnt).astype(np.int32))

    @classmethod
    def load(cls, vocabulary: Vocabulary, description: Any, arrays: Arrays) -> "Knowledge":
        scripts = msgspec.convert(description["scripts"], dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)]])
        return cls(vocabulary, scripts, arrays.indices("unlearnt", len(vocabulary), None))

    def known_share(self, words: Words) -> Array:
        """How much of each document the model knows: from 0, if it knows none of the words, to 1.

        A Nepali model knows a few English words, and would give a confident answer from them alone. So the value falls
        when much of a document is in scripts that the model has hardly seen.
        """
        names, counts = _script_counts(words.tokens)
        total = counts.sum(1)
        learnt = (counts * [self.scripts.get(name, 0) for name in names]).sum(1) / np.maximum(total, 1)
        level: Array = np.where(total > 0, np.minimum(1, learnt * (1 + learnt)), 1)
        known = self.vocabulary.knows(words.tokens.words, words.terms, self.unlearnt) & words.tokens.is_word
        level *= words.tokens.total(known) > 0
        return level


def _script_counts(tokens: Tokens) -> tuple[list[str], Array]:
    """The scripts that have letters, and each document's count of words in each."""
    names, scripts = tokens.scripts
    lettered = [number for number, name in enumerate(names) if name not in (NO_SCRIPT, PUNCTUATION)]

    def count(block: Tokens) -> Array:
        cells = owners(block.offsets).astype(np.int64) * len(names) + scripts[block.ids]
        return np.bincount(cells, None, len(block) * len(names)).reshape(len(block), len(names))[:, lettered]

    return [names[number] for number in lettered], joined_map(count, tokens.blocks())


def _learnt_scripts(tokens: Tokens, targets: Array) -> dict[str, float]:
    """How well each script was learnt, from 0 to 1. It is 1 if some label has FULL_SCRIPT_SHARE of its text in it."""
    names, counts = _script_counts(tokens)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    rows, labels = np.nonzero(targets)
    sizes = np.maximum(targets.sum(0), 1)
    by_label = (np.bincount(labels, share[rows], len(sizes)) / sizes for share in shares.T)
    return {name: min(1.0, float(share.max()) / FULL_SCRIPT_SHARE) for name, share in zip(names, by_label, strict=True)}
