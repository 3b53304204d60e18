"""Stop words and stems, by each token's language."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from nepcli.arrays import Strings, strings, to_numpy
from nepcli.text.detection import CODES, token_languages
from nepcli.text.languages import LANGUAGES
from nepcli.text.recipe import CUSTOM_STOPWORDS, Recipe
from nepcli.text.tokens import Tokens

SHORTEST_STEM = 3  # code points that suffix stripping leaves
LONGEST_STEMMED = 60  # longer "words" are not language


def reduce_words(tokens: Tokens, recipe: Recipe, stop_words: Mapping[str, Strings]) -> Tokens:
    """Remove stop words, then stem what is left, as the recipe says."""
    settings = recipe.tokenize
    if settings.lang == "auto":
        languages = token_languages(tokens, recipe.lists)
    else:
        languages = np.full(len(tokens.ids), CODES.index(settings.lang), np.int8)

    stopped = np.zeros(len(tokens.ids), bool)
    for name, words in stop_words.items():
        listed = to_numpy(pc.is_in(tokens.words, words))[tokens.ids]
        stopped |= listed if name == CUSTOM_STOPWORDS else listed & (languages == CODES.index(name.partition("/")[0]))
    tokens, languages = tokens.keep(~stopped), languages[~stopped]

    if settings.stem:
        tables, ids = [tokens.words], tokens.ids.copy()
        for number, code in enumerate(CODES):
            chosen = languages == number
            used = pa.array(ids[chosen]).dictionary_encode()
            ids[chosen] = to_numpy(used.indices) + sum(map(len, tables))
            tables.append(strings(_stem(tokens.words.take(used.dictionary).to_pylist(), code, recipe.lists)))
        merged = pa.concat_arrays(tables).dictionary_encode()
        tokens = Tokens(merged.dictionary, to_numpy(merged.indices)[ids], tokens.offsets)
    return tokens.trimmed()


def _stem(words: list[str], code: str, lists: Mapping[str, list[str]]) -> list[str]:
    algorithm = LANGUAGES[code].stemmer
    suffixes = frozenset(lists.get(f"{code}/suffixes", []))
    stem = Stemmer.Stemmer(algorithm, 0).stemWord if algorithm else lambda word: _strip_suffix(word, suffixes)
    negations = frozenset(lists.get(f"{code}/negations", []))
    negative_endings = tuple(lists.get(f"{code}/negative_endings", []))

    def stays(word: str) -> bool:
        return len(word) > LONGEST_STEMMED or word in negations or word.endswith(negative_endings)

    # Snowball leaves nothing of a word that is only a postposition.
    return [word if stays(word) else stem(word) or word for word in words]


def _strip_suffix(word: str, suffixes: frozenset[str]) -> str:
    return next((word[:cut] for cut in range(SHORTEST_STEM, len(word)) if word[cut:] in suffixes), word)
