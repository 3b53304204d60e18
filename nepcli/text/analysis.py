"""Cleans and tokenizes text. The filters, training and prediction all use these two functions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nepcli.arrays import Strings, as_lists, blocks, changed_where, offsets_of, run_sums, strings, to_list, to_numpy
from nepcli.parallel import thread_map
from nepcli.text.recipe import Cleaning, Recipe
from nepcli.text.rules import newest_version, rules_of
from nepcli.text.rules.steps import MAX_ROUNDS, Rules, respell
from nepcli.text.tokens import Tokens

# Each thread takes this much at a time. The slices are large, because Arrow compiles its patterns again for each one.
SLICE_CHARACTERS = 6 << 20
SLICE_WORDS = 100_000

CleanText: TypeAlias = Callable[[], Tokens]  # gives the clean texts, split at their spaces


def clean(texts: Sequence[str], cleaning: Cleaning, version: int | None = None) -> Tokens:
    """The clean texts, split at their spaces. Without a version, the newest rules are used."""
    rules = rules_of(version or newest_version())
    return _respell(_raw_words([texts], rules, cleaning), rules, cleaning)


def analyse(batches: Iterable[Sequence[str]], recipe: Recipe) -> Tokens:
    """The tokens of each text. A raw text and its clean form give the same tokens."""
    return analyse_with_text(batches, recipe)[0]


def analyse_with_text(batches: Iterable[Sequence[str]], recipe: Recipe) -> tuple[Tokens, CleanText]:
    """The tokens, and a function that gives what `clean` would. Most callers never need it, so it waits."""
    rules = rules_of(recipe.rules)
    raw = _raw_words(batches, rules, recipe.clean)
    tokens, text = _tokenize(raw, rules, recipe.clean), partial(_respell, raw, rules, recipe.clean)
    if not (recipe.tokenize.stem or recipe.tokenize.stopwords):
        return tokens, text
    from nepcli.text.stems import remove_stop_words_and_stem

    stop_words = {
        name: _stop_words(tuple(recipe.lists.get(name, ())), rules, recipe.clean) for name in recipe.stop_lists
    }
    return remove_stop_words_and_stem(tokens, recipe, stop_words), text


def _tokenize(raw: Tokens, rules: Rules, cleaning: Cleaning) -> Tokens:
    return _rewrite_words(raw, lambda words: rules.separate_tokens(respell(words, rules.word_steps, cleaning)))


@lru_cache(maxsize=32)
def _stop_words(entries: tuple[str, ...], rules: Rules, cleaning: Cleaning) -> Strings:
    """The tokens of a stop list. It is cleaned like the text, so that "Don’t" in the list matches "don't".

    Punctuation is a stop word only when it is a whole entry. The quotes that a spreadsheet puts around a word are not.
    """
    listed = _tokenize(_raw_words([entries], rules, cleaning), rules, cleaning)
    wanted = listed.is_word[listed.ids] | np.repeat(listed.lengths == 1, listed.lengths)
    return listed.keep(wanted).trimmed().words


def _raw_words(batches: Iterable[Sequence[str]], rules: Rules, cleaning: Cleaning) -> Tokens:
    """Run the document steps, and split the texts at their spaces. The word steps have yet to run."""

    def repair(texts: Strings) -> Strings:
        # Markup is made of punctuation, so it must be gone before --drop removes any.
        repaired = _repair(to_list(texts), rules, replace(cleaning, drop=()))
        return strings(_repair(repaired, rules, cleaning) if cleaning.drop else repaired)

    def split(texts: Sequence[str]) -> Tokens:
        column = strings(texts)
        return _split_at_spaces(changed_where(rules.may_need_repair(column), column, repair))

    slices = (texts[rows] for texts in batches for rows in blocks(offsets_of(list(map(len, texts))), SLICE_CHARACTERS))
    return Tokens.concatenate(thread_map(split, slices))


def _repair(texts: list[str], rules: Rules, cleaning: Cleaning) -> list[str]:
    """Repair the texts until a second cleaning would find nothing to repair.

    The word steps can uncover more markup. For example, "&NBSP;" becomes an entity once it is in lower case. So a text
    that may still need repair goes through the word steps and the document steps in turn.
    """
    texts = [rules.repair(text, cleaning) for text in texts]
    unfinished = np.flatnonzero(to_numpy(rules.may_need_repair(strings(texts)))).tolist()
    for _ in range(MAX_ROUNDS):
        if not unfinished:
            break
        respelled = _respell(_split_at_spaces(strings([texts[row] for row in unfinished])), rules, cleaning)
        changed = []
        for row, text in zip(unfinished, respelled.to_texts(), strict=True):
            texts[row] = rules.repair(text, cleaning)
            if texts[row] != text:
                changed.append(row)
        unfinished = changed
    return texts


def _split_at_spaces(texts: Strings) -> Tokens:
    return Tokens.from_lists(pc.ascii_split_whitespace(texts))


def _respell(documents: Tokens, rules: Rules, cleaning: Cleaning) -> Tokens:
    return _rewrite_words(documents, lambda words: respell(words, rules.word_steps, cleaning))


def _rewrite_words(documents: Tokens, rewrite: Callable[[Strings], Strings]) -> Tokens:
    """Rewrite each distinct word once. Where the result holds white space, it becomes several words."""

    def rewrite_slice(start: int) -> Any:
        parts = pc.ascii_split_whitespace(rewrite(documents.words[start : start + SLICE_WORDS]))
        is_filled = to_numpy(pc.binary_length(parts.values)) > 0
        offsets = offsets_of(run_sums(is_filled, to_numpy(parts.offsets), np.int64))
        return as_lists(parts.values.filter(is_filled), offsets)

    slices = thread_map(rewrite_slice, range(0, max(len(documents.words), 1), SLICE_WORDS))
    return documents.rewrite(Tokens.from_lists(pa.concat_arrays(list(slices))))
