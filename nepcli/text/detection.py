"""Detects languages. The script usually decides. Where two languages share a script, as Nepali and Hindi do, the
document's stop words and word endings decide."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Array, owners, to_numpy
from nepcli.text.languages import LANGUAGES, builtin_lists
from nepcli.text.tokens import Tokens

CODES = list(LANGUAGES)
NO_LANGUAGE = -1


def document_languages(tokens: Tokens) -> list[str | None]:
    """Each document's main language, or None if most of its words are in a script that nep has no language for."""
    is_letters = to_numpy(pc.match_substring_regex(tokens.words, r"^\pL"))[tokens.ids]
    languages = token_languages(tokens, builtin_lists())[is_letters] + 1
    width = len(CODES) + 1
    cells = owners(tokens.offsets)[is_letters].astype(np.int64) * width + languages
    counts = np.bincount(cells, minlength=len(tokens) * width).reshape(-1, width)
    return [[None, *CODES][best] for best in counts.argmax(1)]


def token_languages(tokens: Tokens, lists: Mapping[str, list[str]]) -> Array:
    """Each token's language, as an index into CODES, or NO_LANGUAGE.

    A document has one language for each script. So the English words in a Hindi headline are stemmed as English.
    """
    names, scripts = tokens.scripts
    choice = np.full((len(tokens), len(names)), NO_LANGUAGE, np.int8)
    for column, script in enumerate(names):
        candidates = [code for code in CODES if LANGUAGES[code].script == script]
        if len(candidates) == 1:
            choice[:, column] = CODES.index(candidates[0])
        elif candidates:
            evidence = [tokens.total(_evidence(tokens, code, lists)) for code in candidates]
            choice[:, column] = np.array([CODES.index(code) for code in candidates])[np.argmax(evidence, 0)]
    languages: Array = choice[owners(tokens.offsets), scripts[tokens.ids]]
    return languages


def _evidence(tokens: Tokens, code: str, lists: Mapping[str, list[str]]) -> Array:
    """Which of the distinct words are typical of this language."""
    found = tokens.is_among([*lists.get(f"{code}/stopwords", []), *lists.get(f"{code}/negations", [])])
    for ending in lists.get(f"{code}/endings", []):
        found = found | to_numpy(pc.ends_with(tokens.words, ending))
    return found
