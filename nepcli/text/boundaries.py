r"""Finds where one token ends and the next begins. These rules are part of version 1, and must not change.

A letter stays with its marks. Python's \w does not match vowel signs and viramas, which is why many other tools cut
Indic words apart.
"""

from unicodedata import ucd_3_2_0

import pyarrow.compute as pc

from nepcli.arrays import Strings, changed_where
from nepcli.text.patterns import as_ranges, narrowed

# Each of these is a token of its own, even with no space around it.
_STANDS_ALONE = (
    r"[\p{N}]+(?:[.,][\p{N}]+)*"  # a number, such as 31.34
    r"|[\p{Han}\p{Hiragana}\p{Katakana}]"  # a Chinese or Japanese character
    r"|[^\p{L}\p{M} \x{200c}\x{200d}]"  # any other sign, such as a comma or an emoji,
    r"[\x{1f3fb}-\x{1f3ff}]?(?:\x{200d}[\p{So}])*"  # with its skin tone, and the emoji that are joined to it
)
# Most words are one token already. This simpler pattern finds them in a third of the time.
_INDIC = as_ranges([code for code in range(0x900, 0xD00) if ucd_3_2_0.category(chr(code))[0] in "LM"])
_ONLY_LETTERS = f"^[a-z{_INDIC}]*$"
_INNER_APOSTROPHE = r"([a-zà-ÿ])\t'\t([a-zà-ÿ])"


def separate_tokens(words: Strings) -> Strings:
    """Put tabs between the tokens of each word. For example, "23करोड" has the tokens "23" and "करोड"."""
    return changed_where(pc.invert(pc.match_substring_regex(words, _ONLY_LETTERS)), words, _separate)


def _separate(words: Strings) -> Strings:
    separated = pc.replace_substring_regex(words, narrowed(_STANDS_ALONE, words), "\t\\0\t")
    return changed_where(pc.match_substring(separated, "'"), separated, _rejoin_apostrophes)


def _rejoin_apostrophes(words: Strings) -> Strings:
    """A word such as "don't" is one token."""
    for _ in range(2):  # Matches cannot overlap, and the n of "rock'n'roll" belongs to two of them.
        words = pc.replace_substring_regex(words, _INNER_APOSTROPHE, "\\1'\\2")
    return words
