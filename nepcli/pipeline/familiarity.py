"""How like its training documents a model finds a new one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nepcli.arrays import Array, joined_map, owners
from nepcli.features.featurizer import Inputs
from nepcli.pipeline.calibration import Calibration
from nepcli.text.tokens import NO_SCRIPT, PUNCTUATION, Tokens

FULL_SCRIPT_SHARE = 0.15


def _script_counts(tokens: Tokens) -> tuple[list[str], Array]:
    """The scripts that have letters, and each document's count of words in each."""
    names, scripts = tokens.scripts
    lettered = [number for number, name in enumerate(names) if name not in (NO_SCRIPT, PUNCTUATION)]

    def count(block: Tokens) -> Array:
        cells = owners(block.offsets).astype(np.int64) * len(names) + scripts[block.ids]
        return np.bincount(cells, None, len(block) * len(names)).reshape(len(block), len(names))[:, lettered]

    return [names[number] for number in lettered], joined_map(count, tokens.blocks())


def _learnt_scripts(tokens: Tokens, targets: Array) -> dict[str, float]:
    """How well each script was learnt: fully, once it makes up a fair share of some label's text."""
    names, counts = _script_counts(tokens)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    rows, labels = np.nonzero(targets)
    sizes = np.maximum(targets.sum(0), 1)
    by_label = (np.bincount(labels, share[rows], len(sizes)) / sizes for share in shares.T)
    return {name: min(1.0, float(share.max()) / FULL_SCRIPT_SHARE) for name, share in zip(names, by_label, strict=True)}


@dataclass(frozen=True)
class Knowledge:
    """What the labelled rows held."""

    scripts: dict[str, float]
    unlearnt: Array  # terms of the vocabulary that no training row had

    @classmethod
    def of(cls, inputs: Inputs, targets: Array, knows_every_term: bool) -> "Knowledge":
        """Word vectors carry meaning to terms that no training row had."""
        learnt = np.full(inputs.bag.shape[1], knows_every_term)
        learnt[inputs.bag.indices] = True
        return cls(_learnt_scripts(inputs.words.tokens, targets), np.flatnonzero(~learnt).astype(np.int32))

    def trust(self, inputs: Inputs) -> Array:
        """From 0, for a document with nothing that the model knows, to 1.

        A Nepali model knows a few English words, and would build a confident answer on them alone. So
        trust falls when much of a document is in scripts that the model has hardly seen.
        """
        tokens = inputs.words.tokens
        names, counts = _script_counts(tokens)
        words = counts.sum(1)
        learnt = (counts * [self.scripts.get(name, 0) for name in names]).sum(1) / np.maximum(words, 1)
        level = np.where(words > 0, np.minimum(1, learnt * (1 + learnt)), 1)
        level *= tokens.total(inputs.words.known(self.unlearnt)) > 0
        trusted: Array = np.maximum(level, inputs.has_columns)
        return trusted


def familiarity(scores: Sequence[Array], calibration: Calibration) -> Array:
    """The best label's logit. Unlike a probability, it is low when no label fits at all."""
    best: Array = np.einsum("m,mn->n", calibration.shares, calibration.logits(scores).max(2))
    return best
