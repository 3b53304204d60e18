"""The options of `clean` and `tokenize`."""

from dataclasses import dataclass

from nepcli.errors import UsageError
from nepcli.options import SWITCH, Parser, flag, given, list_of, one_of, option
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
        "Remove nep's own stop words, or those in FILE, one a line. nep's own lists keep words such as not.",
    )
    stem: bool | None = option(SWITCH, "Cut words to their stems.")


def refuse_for_vectors(*settings: CleanSettings | TokenizeSettings | None) -> None:
    if flags := [flag(name) for stage in settings if stage for name in given(stage)]:
        raise UsageError(f"vectors hold no text, so {' and '.join(flags)} cannot apply. Give this command the records.")
