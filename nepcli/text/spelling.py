"""Rules that give a word one spelling. They see each distinct word once, however often it occurs."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, partial, reduce

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Array, Strings, changed_where, strings, with_bytes

LINK = "🔗"  # stands for a URL: that there was one says something; its letters rarely do
MOST_ROUNDS = 12

_INVISIBLE = "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff"
_SPACES = "\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_DIGITS = "\u0966-\u096f\u0be6-\u0bef\u0c66-\u0c6f\u0ce6-\u0cef"  # Devanagari, Tamil, Telugu, Kannada
_STYLED = "\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff"  # ﬁ, Ａ, 𝐀
_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"'}
_CHARACTER = re.compile(f"[{_INVISIBLE}{_SPACES}{_DIGITS}{_STYLED}{''.join(_QUOTES)}]")

# Joiners only choose a glyph in our six languages, but they spell words in Persian, Bengali,
# Sinhala and Malayalam, and build emoji. The zero-width space parts words in Thai, Lao, Burmese and Khmer.
_JOINING = "\u0600-\u06ff\u0980-\u09ff\u0d00-\u0dff\u2600-\u27bf\U0001f300-\U0001faff"
_UNSPACED = re.compile("\u200b(?<=[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]\u200b)")
_JOINER = re.compile(f"[\u200b-\u200d](?<![{_JOINING}][\u200c\u200d])")

_URL = re.compile(r"(?:https?://|www\.(?<![a-z]www\.))[!-~]+(?:(?<=[/=])\S*)?")
_SIGNS = "\u0901-\u0903\u093c\u093e-\u094d\u0bbe-\u0bcd\u0c01-\u0c03\u0c3e-\u0c4d\u0c82\u0c83\u0cbe-\u0ccd"
_REPEAT = re.compile(f"([^\\s\\d])\\1(?:(?<=[{_SIGNS}])\\1*+|\\1{{2,}}+)")
_REPEATED_SIGN = re.compile(f"([{_SIGNS}])\\1+")
_MOST_MARKS = 30  # in a row, as in Unicode's stream-safe text

# Sequences that look the same on the page as another.
_FOLDS = {
    "\u093e\u0947": "ो", "\u093e\u0948": "ौ", "\u0947\u093e": "ो", "\u0948\u093e": "ौ", "\u093e\u0945": "ॉ",
    "अ\u093e": "आ", "अ\u094b": "ओ", "अ\u094c": "औ", "अ\u0949": "ऑ", "आ\u0947": "ओ", "आ\u0948": "औ",
    "ए\u0947": "ऐ", "\u0931\u094d": "र्",
    "\u0902\u0903": "\u0902:", "\u0901\u0903": "\u0901:",  # no visarga follows a nasal: it is a colon
}  # fmt: skip
_FOLD = re.compile("|".join(_FOLDS))
_NASAL_FIRST = re.compile("[\u0901\u0902][\u0901\u0902\u093e-\u094c]+")

# Rules that need Unicode's classes, which `re` lacks.
_CLASS_RULES = {
    "marks": [(rf"(\p{{M}}{{{_MOST_MARKS}}})\p{{M}}+", r"\1")],
    "digits": [(r"\p{N}+(?:[.,]\p{N}+)*", " ")],
    "punctuation": [(r"(?<=\p{Latin})'(?=\p{Latin})", ""), (r"\p{P}(?!(?<=\d[.,])\d)", " ")],
    "symbols": [(r"\p{S}[\p{M}\u200d]*", " ")],
}

# Most words are plain: common letters, one sign on each, perhaps a nasal after it. No rule but a
# drop touches them, and RE2 tells them from the rest several times faster than the rules run.
_VOWELS = "अ-औஅ-ஔఅ-ఔಅ-ಔ"
_CONSONANTS = "क-नप-रलळव-हக-ஹక-హಕ-ಹ"
_NASALS = "\u0901\u0902\u0c02\u0c82"
_VOWEL_SIGNS = "\u093e-\u094d\u0bbe-\u0bcd\u0c3e-\u0c4d\u0cbe-\u0ccd"
_SYLLABLE = f"[{_VOWELS}][{_NASALS}]?|[{_CONSONANTS}][{_VOWEL_SIGNS}]?[{_NASALS}]?"
_PLAIN = f"^(?:[ -.0-@\\[-~।–—…]|{_SYLLABLE})*$"  # a slash may be a URL's


def normalise(words: Strings, drop: Sequence[str], rounds: int = MOST_ROUNDS) -> Strings:
    """Each word's settled spelling, which may be empty or hold spaces. Words hold no line breaks.

    One rule can make work for another, so changed words go round again. That makes cleaning twice
    equal to cleaning once, whatever the order of the rules.
    """

    def settle(before: Strings) -> Strings:
        after = strings(_apply_rules(before.to_pylist(), drop))
        again = partial(normalise, drop=drop, rounds=rounds - 1)
        return changed_where(pc.not_equal(before, after), after, again) if rounds > 1 else after

    words = pc.ascii_lower(words)  # or half of all English words would be irregular
    irregular = pc.or_(pc.invert(pc.match_substring_regex(words, _PLAIN)), with_bytes(words, _starts_run))
    if drop:
        irregular = pc.or_(irregular, pc.match_substring_regex(words, r"[^\pL\pM]"))
    return changed_where(irregular, words, settle)


def _starts_run(data: Array) -> Array:
    """Where a character may stand three times running, as in www. RE2 has no back-references, so this
    compares bytes: a plain character has one, or three."""
    starts = np.zeros(len(data), bool)
    for width in (1, 3):
        echoes = data[width:] == data[:-width]
        count = max(len(echoes) - 2 * width + 1, 0)
        same = reduce(np.logical_and, (echoes[shift : shift + count] for shift in range(2 * width)))
        starts[: len(same)] |= same
    return starts


def _apply_rules(words: list[str], drop: Sequence[str]) -> list[str]:
    text = _plain_characters("\n".join(words)).lower()  # one call a rule, not one a word
    text = _URL.sub(f" {LINK} ", text)
    text = _fold_look_alikes(_REPEAT.sub(_shorten_run, text))
    for kind in drop:
        text = _apply_class_rules(kind, text)
    # NFC takes quadratic time on a long run of marks, so those are cut first.
    return [
        unicodedata.normalize(
            "NFC", word if len(word) <= _MOST_MARKS or word.isascii() else _apply_class_rules("marks", word)
        )
        for word in text.split("\n")
    ]


def one_spelling(text: str) -> str:
    """Only the rules that lose nothing, for a name such as a label: `AAA` and `AAAA`, or two URLs, stay apart."""
    for _ in range(MOST_ROUNDS):
        before, text = text, _fold_look_alikes(_REPEATED_SIGN.sub(r"\1", _plain_characters(text)))
        if (text := unicodedata.normalize("NFC", text)) == before:
            break
    return text


def _plain_characters(text: str) -> str:
    text = _CHARACTER.sub(lambda match: _plain_character(match[0]), text)
    return _JOINER.sub("", _UNSPACED.sub(" ", text))


def _fold_look_alikes(text: str) -> str:
    return _FOLD.sub(lambda match: _FOLDS[match[0]], _NASAL_FIRST.sub(_put_nasals_last, text))


def _apply_class_rules(kind: str, text: str) -> str:
    import regex  # most runs never get here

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
    """A vowel sign typed twice is one sign; `sooooo` and `!!!!!` keep three."""
    return match[1] * (1 if re.match(f"[{_SIGNS}]", match[1]) else 3)
