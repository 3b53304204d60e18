"""The options of `clean` and `tokenize`."""

from dataclasses import dataclass

from nepcli.errors import UsageError
from nepcli.options import SWITCH, Parser, flag, given, list_of, one_of, option
from nepcli.text.languages import LANGUAGES

BUILTIN = "builtin"
HEADING = "Cleaning and tokenizing"


@dataclass(frozen=True)
class CleanSettings:
    drop: tuple[str, ...] | None = option(
        list_of(one_of("punctuation", "digits", "symbols"), "KINDS", "+"),
        "Also remove these kinds of characters: punctuation, digits or symbols. For example, "
        "--drop punctuation,digits. By default they are kept, because they usually help the model.",
        heading=HEADING,
    )


@dataclass(frozen=True)
class TokenizeSettings:
    lang: str | None = option(
        one_of("auto", *LANGUAGES),
        "The language for --stopwords builtin and --stem. The default, auto, detects the language of each document.",
        heading=HEADING,
    )
    stopwords: str | None = option(
        Parser("builtin|FILE", "builtin or a path", str),
        "Remove stop words, which are very common words such as 'the'. Give 'builtin' for nep's own lists, or a file "
        "with one word on each line. nep's lists do not remove negations such as 'not'.",
        heading=HEADING,
    )
    stem: bool | None = option(
        SWITCH, "Cut each word down to its stem. For example, 'playing' becomes 'play'.", heading=HEADING
    )


def refuse_for_vectors(*settings: CleanSettings | TokenizeSettings | None) -> None:
    """Raise an error if the user gave a text option together with vectors, whose text is already tokenized."""
    if flags := [flag(name) for stage in settings if stage for name in given(stage)]:
        raise UsageError(f"vectors hold no text, so {' and '.join(flags)} cannot apply. Give this command the records.")
