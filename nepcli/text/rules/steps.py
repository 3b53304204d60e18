"""What a version of the text rules is made of, and how its steps are repeated.

A step is plain Python, which is slow. So each step comes with a quick test, and most text never reaches it. The test
only saves time: it may pick text that the step leaves alone, but it must pick all text that the step would change.

One step can make work for another, so the steps are repeated until the text stops changing. That is why cleaning
twice gives the same text as cleaning once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import pyarrow.compute as pc

from nepcli.arrays import Mask, Strings, changed_where, strings, to_list
from nepcli.text.recipe import Cleaning

MAX_ROUNDS = 12


@dataclass(frozen=True)
class DocumentStep:
    """A rule for a whole document. The first of these steps sees the raw text, with its markup and capitals."""

    # A pattern in RE2's syntax. It must match the documents that `apply` would change, either as they are now or
    # once the word steps have run.
    may_change: str
    apply: Callable[[str, Cleaning], str]


@dataclass(frozen=True)
class WordStep:
    """A rule for the words between a document's spaces. It sees each distinct word once, with A to Z in lower case."""

    may_change: Callable[[Strings, Cleaning], Mask]
    # This returns one string for each word. An empty string removes the word, and a space splits it.
    apply: Callable[[list[str], Cleaning], list[str]]


@dataclass(frozen=True)
class Rules:
    document_steps: tuple[DocumentStep, ...]
    word_steps: tuple[WordStep, ...]
    separate_tokens: Callable[[Strings], Strings]  # puts white space between the tokens of each clean word

    def may_need_repair(self, texts: Strings) -> Mask:
        pattern = "|".join(f"(?:{step.may_change})" for step in self.document_steps)
        matches: Mask = pc.match_substring_regex(texts, pattern)
        return matches

    def repair(self, text: str, cleaning: Cleaning) -> str:
        """Run the document steps in order, until the text stops changing."""
        for _ in range(MAX_ROUNDS):
            before = text
            for step in self.document_steps:
                text = step.apply(text, cleaning)
            if text == before:
                break
        return text


def respell(words: Strings, steps: Sequence[WordStep], cleaning: Cleaning, rounds: int = MAX_ROUNDS) -> Strings:
    """Run word steps in order, until each word stops changing. The words must hold no line breaks."""

    def apply_steps(before: Strings) -> Strings:
        after = strings(reduce(lambda some, step: step.apply(some, cleaning), steps, to_list(before)))
        next_round = partial(respell, steps=steps, cleaning=cleaning, rounds=rounds - 1)
        return changed_where(pc.not_equal(before, after), after, next_round) if rounds > 1 else after

    words = pc.ascii_lower(words)  # Otherwise every English word with a capital would need the slow steps.
    return changed_where(reduce(pc.or_, (step.may_change(words, cleaning) for step in steps)), words, apply_steps)
