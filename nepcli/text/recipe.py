"""The recipe: every setting and word list that turns raw text into a model's words."""

import hashlib
import io
import os
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from nepcli.errors import NepError
from nepcli.options import flag, given, parse_settings, spell
from nepcli.streams import limits
from nepcli.streams.sources import STDIN, open_source
from nepcli.text.languages import LANGUAGES, builtin_lists, parse_list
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
    # Where that list is, or only its name once a recipe embeds it. A copy elsewhere is the same.
    path: str | None = field(default=None, compare=False)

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

    def without_folder(self) -> "Tokenizing":
        """Models are published, and a folder tells of its owner."""
        return replace(self, path=self.path and os.path.basename(self.path))


def asked_stages(clean: CleanSettings | None, tokenize: TokenizeSettings | None) -> dict[str, Any]:
    """The stages that options set, by their names in a recipe. One option sets its whole stage."""
    stages: dict[str, Any] = {}
    if clean and given(clean):
        stages["clean"] = Cleaning.of(clean)
    if tokenize and given(tokenize):
        stages["tokenize"] = Tokenizing.of(tokenize)
    return stages


@dataclass(frozen=True)
class Recipe:
    clean: Cleaning = Cleaning()
    tokenize: Tokenizing = Tokenizing()
    own_tokens: bool = False  # the user's `tokens` stand in for both stages
    rules: int = RULES
    lists: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return "your own tokens" if self.own_tokens else f"{self.clean} | {self.tokenize}"

    @property
    def stop_lists(self) -> list[str]:
        """The names, among `lists`, of those whose words are removed."""
        if self.tokenize.stopwords == BUILTIN:
            return [f"{code}/stopwords" for code in LANGUAGES if self.tokenize.lang in ("auto", code)]
        return [CUSTOM_STOPWORDS] if self.tokenize.stopwords else []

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
        return replace(self, tokenize=tokenize.without_folder(), lists=lists)

    @classmethod
    def from_json(cls, value: Any) -> "Recipe":
        recipe = msgspec.convert(value, cls)
        if recipe.rules != RULES:
            raise NepError(
                f"the text was prepared by version {recipe.rules} of the text rules, and this nep has "
                f"version {RULES}. Upgrade nep."
            )
        if recipe.clean.drop and recipe.clean != Cleaning.of(parse_settings(CleanSettings, vars(recipe.clean))):
            raise ValueError("its drops are malformed")
        if recipe.tokenize.lang != "auto" and recipe.tokenize.lang not in LANGUAGES:
            raise ValueError("its language is unknown")
        if "\0" in (recipe.tokenize.path or ""):
            raise ValueError("its path is malformed")
        tokenize = recipe.tokenize.without_folder() if recipe.lists else recipe.tokenize
        # msgspec leaves unnamed fields to the class, and would leave them out again on saving.
        return replace(recipe, clean=replace(recipe.clean), tokenize=replace(tokenize))


def _read_list(path: str) -> list[str]:
    import webencodings

    # Checked before opening, which on a FIFO would wait for ever.
    if path == STDIN or (os.path.exists(path) and not os.path.isfile(path)):
        raise NepError(f"{path}: later stages read the stop words again. Save them in a plain file.")
    if path.encode(errors="replace").decode() != path:
        raise NepError(f"{path}: the path is not UTF-8, so records cannot note it. Rename the file.")
    with open_source(path) as source:
        content = io.BufferedReader(source).read(limits.RECORD_BYTES + 1)
    if len(content) > limits.RECORD_BYTES:
        raise NepError(f"{path}: the stop words are past the limit of {limits.RECORD_BYTES >> 20} MiB. Check the path.")
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise NepError(f"{path}: the stop words are not UTF-8 text. Save the file as UTF-8.")
    if not (words := parse_list(text)):
        raise NepError(f"{path}: the file lists no stop words. Write one a line.")
    return sorted(set(words))


def _digest(words: list[str]) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:16]
