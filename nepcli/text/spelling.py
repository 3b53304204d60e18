"""Rules that give each word one spelling.

Version 1 of the text rules and the keys of labels depend on these results, so they must not change. A new rule
belongs in a new version: see `rules/`.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Array, Mask, Strings, with_bytes
from nepcli.text.patterns import narrowed
from nepcli.text.recipe import Cleaning
from nepcli.text.rules.steps import MAX_ROUNDS, WordStep, respell

LINK = "🔗"  # This replaces a URL. It helps a model to know that there was one, but the address rarely does.

# These characters are removed, or replaced by a plain one.
_INVISIBLE = "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff"
_SPACES = "\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_DIGITS = "\u0966-\u096f\u0be6-\u0bef\u0c66-\u0c6f\u0ce6-\u0cef"  # Devanagari, Tamil, Telugu, Kannada
_STYLED = "\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff"  # ﬁ, Ａ, 𝐀
_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"'}
_UNUSUAL_CHARACTER = re.compile(f"[{_INVISIBLE}{_SPACES}{_DIGITS}{_STYLED}{''.join(_QUOTES)}]")

# In nep's six languages, a zero-width joiner only changes how letters are drawn, so it is removed. It stays in
# Persian, Bengali, Sinhala and Malayalam, where it is part of the spelling, and in emoji.
_NEEDS_JOINERS = "\u0600-\u06ff\u0980-\u09ff\u0d00-\u0dff\u2600-\u27bf\U0001f300-\U0001faff"
# In Thai, Lao, Burmese and Khmer, a zero-width space separates words, so it becomes a space.
_INVISIBLE_WORD_BREAK = re.compile("\u200b(?<=[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]\u200b)")
_JOINER = re.compile(f"[\u200b-\u200d](?<![{_NEEDS_JOINERS}][\u200c\u200d])")

_URL = re.compile(r"(?:https?://|www\.(?<![a-z]www\.))[!-~]+(?:(?<=[/=])\S*)?")
_SIGNS = "\u0901-\u0903\u093c\u093e-\u094d\u0bbe-\u0bcd\u0c01-\u0c03\u0c3e-\u0c4d\u0c82\u0c83\u0cbe-\u0ccd"
# This matches a vowel sign or other mark that stands twice in a row, or any other character but a digit three times.
_REPEAT = re.compile(f"([^\\s\\d])\\1(?:(?<=[{_SIGNS}])\\1*+|\\1{{2,}}+)")
_REPEATED_SIGN = re.compile(f"([{_SIGNS}])\\1+")
_MAX_MARKS = 30  # No more marks than this are kept in a row, as in Unicode's Stream-Safe Text Format.

# Each of these sequences looks the same on the page as the spelling that replaces it.
_LOOK_ALIKES = {
    "\u093e\u0947": "ो", "\u093e\u0948": "ौ", "\u0947\u093e": "ो", "\u0948\u093e": "ौ", "\u093e\u0945": "ॉ",
    "अ\u093e": "आ", "अ\u094b": "ओ", "अ\u094c": "औ", "अ\u0949": "ऑ", "आ\u0947": "ओ", "आ\u0948": "औ",
    "ए\u0947": "ऐ", "\u0931\u094d": "र्",
    "\u0902\u0903": "\u0902:", "\u0901\u0903": "\u0901:",  # A visarga after a nasal sign was meant as a colon.
}  # fmt: skip
_LOOK_ALIKE = re.compile("|".join(_LOOK_ALIKES))
_NASAL_FIRST = re.compile("[\u0901\u0902][\u0901\u0902\u093e-\u094c]+")

# These rules need Unicode classes, which the `regex` library has and `re` lacks. All but the first serve --drop.
_CLASS_RULES = {
    "marks": [(rf"(\p{{M}}{{{_MAX_MARKS}}})\p{{M}}+", r"\1")],
    "digits": [(r"\p{N}+(?:[.,]\p{N}+)*", " ")],
    "punctuation": [(r"(?<=\p{Latin})'(?=\p{Latin})", ""), (r"\p{P}(?!(?<=\d[.,])\d)", " ")],
    "symbols": [(r"\p{S}[\p{M}\u200d]*", " ")],
}

# Most words are plain: they have common letters, each with at most one vowel sign and one nasal sign. The rules above
# leave such words alone, and Arrow can recognise them several times faster than the rules can run.
_VOWELS = "अ-औஅ-ஔఅ-ఔಅ-ಔ"
_CONSONANTS = "क-नप-रलळव-हக-ஹక-హಕ-ಹ"
_NASALS = "\u0901\u0902\u0c02\u0c82"
_VOWEL_SIGNS = "\u093e-\u094d\u0bbe-\u0bcd\u0c3e-\u0c4d\u0cbe-\u0ccd"
_SYLLABLE = f"[{_VOWELS}][{_NASALS}]?|[{_CONSONANTS}][{_VOWEL_SIGNS}]?[{_NASALS}]?"
_PLAIN = f"^(?:[ -.0-@\\[-~।–—…]|{_SYLLABLE})*$"  # The slash is left out, since it may be part of a URL.


def _may_change(words: Strings, cleaning: Cleaning) -> Mask:
    unusual: Mask = pc.or_(pc.invert(pc.match_substring_regex(words, _PLAIN)), with_bytes(words, _starts_repeat))
    if cleaning.drop:
        unusual = pc.or_(unusual, pc.match_substring_regex(words, narrowed(r"[^\p{L}\p{M}]", words)))
    return unusual


STEP = WordStep(_may_change, lambda words, cleaning: _apply_rules(words, cleaning.drop))


def normalise(words: Strings, drop: Sequence[str]) -> Strings:
    """Each word's spelling by this module's rules alone. It may be empty, or hold spaces."""
    return respell(words, [STEP], Cleaning(tuple(drop)))


def _starts_repeat(data: Array) -> Array:
    """Marks the bytes where a character may stand three times in a row, as in "www".

    Arrow's patterns cannot refer back to a group, so this compares bytes. A plain character has one byte or three.
    """
    starts = np.zeros(len(data), bool)
    for width in (1, 3):
        is_repeat = data[width:] == data[:-width]
        count = max(len(is_repeat) - 2 * width + 1, 0)
        same = reduce(np.logical_and, (is_repeat[shift : shift + count] for shift in range(2 * width)))
        starts[: len(same)] |= same
    return starts


def _apply_rules(words: list[str], drop: Sequence[str]) -> list[str]:
    # The words are joined, so that each rule is called once for all of them.
    text = _plain_characters("\n".join(words)).lower()
    text = _URL.sub(f" {LINK} ", text)
    text = _replace_look_alikes(_REPEAT.sub(_shorten_run, text))
    for kind in drop:
        text = _apply_class_rules(kind, text)
    # NFC takes quadratic time on a long run of marks, so such runs are shortened first.
    return [
        unicodedata.normalize(
            "NFC", word if len(word) <= _MAX_MARKS or word.isascii() else _apply_class_rules("marks", word)
        )
        for word in text.split("\n")
    ]


def one_spelling(text: str) -> str:
    """Spell a name, such as a label, by only the rules that lose nothing. "AAA" and "AAAA" stay different."""
    for _ in range(MAX_ROUNDS):
        before, text = text, _replace_look_alikes(_REPEATED_SIGN.sub(r"\1", _plain_characters(text)))
        if (text := unicodedata.normalize("NFC", text)) == before:
            break
    return text


def _plain_characters(text: str) -> str:
    text = _UNUSUAL_CHARACTER.sub(lambda match: _plain_character(match[0]), text)
    return _JOINER.sub("", _INVISIBLE_WORD_BREAK.sub(" ", text))


def _replace_look_alikes(text: str) -> str:
    return _LOOK_ALIKE.sub(lambda match: _LOOK_ALIKES[match[0]], _NASAL_FIRST.sub(_put_nasals_last, text))


def _apply_class_rules(kind: str, text: str) -> str:
    import regex  # It is slow to import, and most commands never need it.

    for pattern, replacement in _CLASS_RULES[kind]:
        text = regex.sub(pattern, replacement, text)
    return text


@cache
def _plain_character(character: str) -> str:
    if character.isspace():
        return " "
    if character.isdecimal():
        return str(int(character))
    if re.match(f"[{_INVISIBLE}]", character):
        return ""
    return _QUOTES.get(character) or unicodedata.normalize("NFKC", character)


def _put_nasals_last(match: re.Match[str]) -> str:
    return "".join(sorted(match[0], key=_NASALS.__contains__))


def _shorten_run(match: re.Match[str]) -> str:
    """A repeated vowel sign becomes one sign. Other runs keep three characters, so "sooooo" becomes "sooo"."""
    return match[1] * (1 if re.match(f"[{_SIGNS}]", match[1]) else 3)
