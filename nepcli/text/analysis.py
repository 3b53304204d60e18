"""Raw text to clean text, and to words. Filters, training and prediction all come through here."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from unicodedata import ucd_3_2_0

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nepcli.arrays import Strings, blocks, changed_where, offsets_of, run_sums, strings, to_numpy
from nepcli.parallel import thread_map
from nepcli.text import markup, spelling
from nepcli.text.recipe import Cleaning, Recipe
from nepcli.text.tokens import Tokens

SLICE_CHARACTERS = 6 << 20
SLICE_WORDS = 100_000  # Arrow compiles each pattern anew for each slice

# Letters and their marks stay together; Python's \w leaves out vowel signs and viramas, which is how
# other tools cut Indic words apart. What this matches stands alone: a number, a character of a
# script written without spaces, an emoji, or any other sign.
_STANDS_ALONE = (
    r"\pN+(?:[.,]\pN+)*|[\p{Han}\p{Hiragana}\p{Katakana}]"
    r"|[^\pL\pM \x{200c}\x{200d}][\x{1f3fb}-\x{1f3ff}]?(?:\x{200d}\p{So})*"
)
# Most chunks need no parting, and a small class tells them in a third of the time.
_INDIC = "".join(letter for letter in map(chr, range(0x900, 0xD00)) if ucd_3_2_0.category(letter)[0] in "LM")
_ONLY_LETTERS = f"^[a-z{_INDIC}]*$"
_INNER_APOSTROPHE = r"([a-zà-ÿ])\t'\t([a-zà-ÿ])"


def clean(texts: Sequence[str], cleaning: Cleaning) -> Tokens:
    """What stands between the spaces of each clean text."""
    return _spell(_chunks([texts], cleaning), cleaning.drop)


def _spell(chunks: Tokens, drop: Sequence[str]) -> Tokens:
    return _rewrite(chunks, lambda words: spelling.normalise(words, drop))


def analyse(batches: Iterable[Sequence[str]], recipe: Recipe) -> Tokens:
    """The words of raw or clean texts, which come to the same thing."""
    tokens = _tokens(batches, recipe.clean)
    if recipe.tokenize.stem or recipe.tokenize.stopwords:
        from nepcli.text.stems import reduce_words

        return reduce_words(tokens, recipe, _stop_words(recipe))
    return tokens


def _tokens(batches: Iterable[Sequence[str]], cleaning: Cleaning) -> Tokens:
    return _rewrite(_chunks(batches, cleaning), lambda words: _part(spelling.normalise(words, cleaning.drop)))


def _stop_words(recipe: Recipe) -> dict[str, Strings]:
    """Each stop list, treated like the text, or "Don’t" in one would never match.

    Punctuation around an entry, such as a spreadsheet's quotes, is no stop word; alone, it is.
    """
    found = {}
    for name in recipe.stop_lists:
        listed = _tokens([recipe.lists.get(name, [])], recipe.clean)
        wanted = listed.is_word[listed.ids] | np.repeat(listed.lengths == 1, listed.lengths)
        found[name] = listed.keep(wanted).trimmed().words
    return found


def _chunks(batches: Iterable[Sequence[str]], cleaning: Cleaning) -> Tokens:
    """What stands between the spaces, once markup is gone."""
    slices = (texts[rows] for texts in batches for rows in blocks(offsets_of(list(map(len, texts))), SLICE_CHARACTERS))
    return Tokens.concatenate(thread_map(lambda texts: _split(texts, cleaning), slices))


def _rewrite(chunks: Tokens, rule: Callable[[Strings], Strings]) -> Tokens:
    """Apply a rule to each distinct chunk. Spaces in what it gives part tokens."""

    def apply(start: int) -> Any:
        parts = pc.ascii_split_whitespace(rule(chunks.words[start : start + SLICE_WORDS]))
        filled = to_numpy(pc.binary_length(parts.values)) > 0
        offsets = offsets_of(run_sums(filled, to_numpy(parts.offsets), np.int64))
        return pa.LargeListArray.from_arrays(offsets, parts.values.filter(filled))

    slices = thread_map(apply, range(0, max(len(chunks.words), 1), SLICE_WORDS))
    return chunks.rewrite(Tokens.from_lists(pa.concat_arrays(list(slices))))


def _part(chunks: Strings) -> Strings:
    """Put tabs between the tokens of each chunk."""

    def rejoin(some: Strings) -> Strings:
        for _ in range(2):  # matches cannot overlap, and the n of rock'n'roll is in two
            some = pc.replace_substring_regex(some, _INNER_APOSTROPHE, "\\1'\\2")
        return some

    def part(some: Strings) -> Strings:
        parted = pc.replace_substring_regex(some, _STANDS_ALONE, "\t\\0\t")
        return changed_where(pc.match_substring(parted, "'"), parted, rejoin)

    return changed_where(pc.invert(pc.match_substring_regex(chunks, _ONLY_LETTERS)), chunks, part)


def _split(texts: Sequence[str], cleaning: Cleaning) -> Tokens:
    def repair(some: Strings) -> Strings:
        repaired = _repair(some.to_pylist(), ())
        # Drops come last, since markup is made of punctuation.
        return strings(_repair(repaired, cleaning.drop) if cleaning.drop else repaired)

    column = strings(texts)
    return _at_spaces(changed_where(pc.match_substring_regex(column, markup.SUSPECT), column, repair))


def _at_spaces(texts: Strings) -> Tokens:
    return Tokens.from_lists(pc.ascii_split_whitespace(texts))


def _repair(texts: list[str], drop: Sequence[str]) -> list[str]:
    """Repair until nothing is left that a second cleaning would repair."""
    texts = [_repair_fully(text) for text in texts]
    # Spelling rules can uncover markup, as in "&NBSP;", so texts that still hold a sign of it
    # take turns with them.
    unsettled = np.flatnonzero(to_numpy(pc.match_substring_regex(strings(texts), markup.SUSPECT))).tolist()
    for _ in range(spelling.MOST_ROUNDS):
        if not unsettled:
            break
        spelled = _spell(_at_spaces(strings([texts[row] for row in unsettled])), drop).to_texts()
        changed = []
        for row, text in zip(unsettled, spelled, strict=True):
            texts[row] = _repair_fully(text)
            if texts[row] != text:
                changed.append(row)
        unsettled = changed
    return texts


def _repair_fully(text: str) -> str:
    for _ in range(spelling.MOST_ROUNDS):
        text, before = markup.repair(text), text
        if text == before:
            break
    return text
