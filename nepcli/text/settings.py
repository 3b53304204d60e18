"""The options of `clean` and `tokenize`."""

from dataclasses import dataclass

from nepcli.options import SWITCH, Parser, list_of, one_of, option
from nepcli.text.languages import LANGUAGES

BUILTIN = "builtin"


@dataclass(frozen=True)
class CleanSettings:
    drop: tuple[str, ...] | None = option(
        list_of(one_of("punctuation", "digits", "symbols"), "KINDS", "+"),
        "Also remove any of punctuation, digits and symbols. By default they stay, since they help accuracy.",
    )


@dataclass(frozen=True)
class TokenizeSettings:
    lang: str | None = option(
        one_of("auto", *LANGUAGES),
        "Whose stop words and stemmer to use. The default, auto, decides for each document.",
    )
    stopwords: str | None = option(
        Parser("builtin|FILE", "builtin or a path", str),
        "Remove nep's own stop words, or those in FILE, one a line.",
    )
    stem: bool | None = option(SWITCH, "Cut words to their stems.")
