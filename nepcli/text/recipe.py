"""The recipe: every setting and word list that turns raw text into a model's words."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from nepcli.errors import NepError
from nepcli.options import flag, given, parse_settings, spell
from nepcli.streams.sources import open_source
from nepcli.text.languages import builtin_lists, parse_list
from nepcli.text.settings import BUILTIN, CleanSettings, TokenizeSettings

# Raise this with any change to what markup, spelling, analysis, detection or stems make of a text,
# and keep the old behaviour for recipes that carry the old number.
RULES = 1
CUSTOM_STOPWORDS = "stopwords"


@dataclass(frozen=True)
class Cleaning:
    drop: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: CleanSettings) -> "Cleaning":
        return cls(tuple(sorted(set(settings.drop or ()))))

    def __str__(self) -> str:
        return f"clean --drop {spell(self.drop)}" if self.drop else "clean"


@dataclass(frozen=True)
class Tokenizing:
    lang: str = "auto"
    stem: bool = False
    stopwords: str | None = None  # "builtin", or the digest of a list
    path: str | None = field(default=None, compare=False)  # where that list was; a copy elsewhere is the same

    @classmethod
    def of(cls, settings: TokenizeSettings) -> "Tokenizing":
        chosen = cls(**given(settings))
        if chosen.stopwords not in (None, BUILTIN):
            path = os.path.abspath(str(chosen.stopwords))
            return replace(chosen, stopwords=_digest(_read_list(path)), path=path)
        # Alone, the language changes nothing, so it must not make two recipes differ.
        return chosen if chosen.stem or chosen.stopwords else cls()

    def __str__(self) -> str:
        stopwords = f"{self.path} (digest {self.stopwords})" if self.path else self.stopwords
        values = {"lang": self.lang != "auto" and self.lang, "stopwords": stopwords, "stem": self.stem}
        typed = (flag(name) if value is True else f"{flag(name)} {value}" for name, value in values.items() if value)
        return " ".join(["tokenize", *typed])


@dataclass(frozen=True)
class Recipe:
    clean: Cleaning = Cleaning()
    tokenize: Tokenizing = Tokenizing()
    own_tokens: bool = False  # the user's `tokens` stand in for both stages
    rules: int = RULES
    lists: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return "your own tokens" if self.own_tokens else f"{self.clean} | {self.tokenize}"

    def with_lists(self) -> "Recipe":
        """Embed every list that the recipe uses, so that it replays the same anywhere."""
        tokenize = self.tokenize
        lists = dict(builtin_lists()) if tokenize.stem or tokenize.stopwords == BUILTIN else {}
        if tokenize.path:
            words = lists[CUSTOM_STOPWORDS] = _read_list(tokenize.path)
            if _digest(words) != tokenize.stopwords:
                raise NepError(
                    f"{tokenize.path}: the stop words changed after these records were tokenized. "
                    "Run nep tokenize again."
                )
        return replace(self, lists=lists)

    @classmethod
    def from_json(cls, value: Any) -> "Recipe":
        recipe = msgspec.convert(value, cls)
        parse_settings(CleanSettings, {"drop": recipe.clean.drop})
        parse_settings(TokenizeSettings, {"lang": recipe.tokenize.lang})
        if recipe.rules != RULES:
            raise NepError(
                f"the text was prepared by version {recipe.rules} of the text rules, and this nep has "
                f"version {RULES}. Upgrade nep."
            )
        return recipe


def _read_list(path: str) -> list[str]:
    import webencodings

    with open_source(path) as source:
        if not os.path.isfile(path):
            raise NepError(f"{path}: later stages read the stop words again. Save them in a plain file.")
        try:
            text, _ = webencodings.decode(source.read(), "utf-8", errors="strict")
        except UnicodeDecodeError:
            text = "\0"
    if "\0" in text:
        raise NepError(f"{path}: the stop words are not UTF-8 text. Save the file as UTF-8.")
    return sorted(set(parse_list(text)))


def _digest(words: list[str]) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:16]
