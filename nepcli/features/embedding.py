"""Training word vectors on unlabelled text, with gensim."""

import logging
from collections.abc import Iterator

import numpy as np

from nepcli.arrays import Array, to_list
from nepcli.errors import NepError, import_extra
from nepcli.features.settings import EmbedSettings
from nepcli.options import with_defaults
from nepcli.text.tokens import Tokens

log = logging.getLogger(__name__)

LONGEST_SENTENCE = 10_000  # gensim silently ignores what comes after


class _Sentences:
    """Gives gensim the words of each document, in every epoch. They are shuffled, since corpora are often sorted."""

    def __init__(self, tokens: Tokens, seed: int) -> None:
        self._tokens = tokens.take(np.random.default_rng(seed).permutation(len(tokens)))

    def __iter__(self) -> Iterator[list[str]]:
        table = np.array(to_list(self._tokens.words), object)
        for ids in np.split(self._tokens.ids, self._tokens.offsets[1:-1]):
            for start in range(0, len(ids), LONGEST_SENTENCE):
                yield table[ids[start : start + LONGEST_SENTENCE]].tolist()


def embed(tokens: Tokens, settings: EmbedSettings, threads: int) -> tuple[list[str], Array]:
    """The words, most common first, and their skip-gram vectors. The result is repeatable only with one thread."""
    models = import_extra("gensim.models", "embed")
    tokens = tokens.keep(tokens.is_word[tokens.ids])
    size = len(tokens.ids)
    epochs = int(np.clip(8_000_000 // max(size, 1), 3, 30))
    settings = with_defaults(
        settings, method="subword", dim=64, window=5, min_count=1 if size < 50_000 else 3, epochs=epochs, seed=0
    )
    words = int((np.bincount(tokens.ids) >= (settings.min_count or 1)).sum())
    if words < 2:
        raise NepError(f"fewer than two words reach --min-count {settings.min_count}. Use more text.")
    log.info(f"training {settings.method} vectors for {words:,} words on {size:,} tokens, for {settings.epochs} epochs")
    options = {"vector_size": settings.dim, "window": settings.window, "min_count": settings.min_count, "sg": 1}
    options |= {"epochs": settings.epochs, "seed": settings.seed, "workers": threads}
    sentences = _Sentences(tokens, settings.seed or 0)
    if settings.method == "subword":
        model = models.FastText(
            sentences, **options, sample=1e-4, alpha=0.05, min_n=3, max_n=5, bucket=min(2_000_000, 10 * words)
        )
    else:
        model = models.Word2Vec(sentences, **options, sample=1e-4, alpha=0.05)
    return list(model.wv.index_to_key), model.wv.vectors
