"""Removes stop words and cuts words to their stems, each token by the rules of its own language."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from nepcli.arrays import Array, Strings, distinct_strings, strings, to_list, to_numpy
from nepcli.text.detection import CODES, token_languages
from nepcli.text.languages import LANGUAGES
from nepcli.text.recipe import CUSTOM_STOPWORDS, Recipe
from nepcli.text.tokens import Tokens

SHORTEST_STEM = 3  # Removing a suffix must leave at least this many code points.
LONGEST_STEMMED = 60  # Anything longer is not a real word, and is left alone.


def remove_stop_words_and_stem(tokens: Tokens, recipe: Recipe, stop_words: Mapping[str, Strings]) -> Tokens:
    """Do whichever of the two the recipe asks for. `stop_words` holds the words of each of its stop lists."""
    settings = recipe.tokenize
    if settings.lang == "auto":
        languages = token_languages(tokens, recipe.lists)
    else:
        languages = np.full(len(tokens.ids), CODES.index(settings.lang), np.int8)

    is_stop_word = np.zeros(len(tokens.ids), bool)
    for name, words in stop_words.items():
        listed = to_numpy(pc.is_in(tokens.words, words))[tokens.ids]
        if name != CUSTOM_STOPWORDS:  # A built-in list, such as "ne/stopwords", applies only to its own language.
            listed &= languages == CODES.index(name.partition("/")[0])
        is_stop_word |= listed
    tokens, languages = tokens.keep(~is_stop_word), languages[~is_stop_word]

    return (_stem_tokens(tokens, languages, recipe.lists) if settings.stem else tokens).trimmed()


def _stem_tokens(tokens: Tokens, languages: Array, lists: Mapping[str, list[str]]) -> Tokens:
    """One word can have one stem in Nepali and another in Hindi, so each language adds its own table of stems."""
    tables, ids = [tokens.words], tokens.ids.copy()
    for number, code in enumerate(CODES):
        in_language = languages == number
        if not in_language.any():
            continue
        used = pa.array(ids[in_language]).dictionary_encode()
        ids[in_language] = to_numpy(used.indices) + sum(map(len, tables))
        tables.append(strings(_stem(to_list(tokens.words.take(used.dictionary)), code, lists)))
    stems, new_ids = distinct_strings(pa.concat_arrays(tables))
    return Tokens(stems, new_ids[ids], tokens.offsets)


def _stem(words: list[str], code: str, lists: Mapping[str, list[str]]) -> list[str]:
    algorithm = LANGUAGES[code].stemmer
    suffixes = frozenset(lists.get(f"{code}/suffixes", []))
    stem = Stemmer.Stemmer(algorithm, 0).stemWord if algorithm else lambda word: _strip_suffix(word, suffixes)
    negations = frozenset(lists.get(f"{code}/negations", []))
    negative_endings = tuple(lists.get(f"{code}/negative_endings", []))

    def stays_whole(word: str) -> bool:
        return len(word) > LONGEST_STEMMED or word in negations or word.endswith(negative_endings)

    # Snowball returns an empty stem for a word that is only a postposition, so that word is kept.
    return [word if stays_whole(word) else stem(word) or word for word in words]


def _strip_suffix(word: str, suffixes: frozenset[str]) -> str:
    """Remove the longest suffix in the list."""
    return next((word[:cut] for cut in range(SHORTEST_STEM, len(word)) if word[cut:] in suffixes), word)
