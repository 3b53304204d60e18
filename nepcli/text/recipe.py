"""The recipe: the version of the rules, the options and the word lists that turn raw text into tokens.

Vectors and models save their recipe, so that new text is prepared exactly as the training text was.
"""

import hashlib
import io
import os
from dataclasses import dataclass, field, fields, replace
from typing import Any

import msgspec

from nepcli.errors import NepError, shorten
from nepcli.options import flag, given, parse_settings, spell
from nepcli.streams import limits
from nepcli.streams.sources import STDIN, open_source
from nepcli.text.languages import LANGUAGES, builtin_lists, parse_list
from nepcli.text.rules import VERSIONS, newest_version
from nepcli.text.settings import BUILTIN, CleanSettings, TokenizeSettings

CUSTOM_STOPWORDS = "stopwords"  # This names the user's own stop list in `Recipe.lists`.


@dataclass(frozen=True)
class Cleaning:
    """The options of `nep clean`, in the form that a recipe saves."""

    drop: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: CleanSettings) -> "Cleaning":
        return cls(tuple(sorted(set(settings.drop or ()))))

    def __str__(self) -> str:
        return f"clean --drop {spell(self.drop)}" if self.drop else "clean"


@dataclass(frozen=True)
class Tokenizing:
    """The options of `nep tokenize`, in the form that a recipe saves."""

    lang: str = "auto"
    stem: bool = False
    stopwords: str | None = None  # This is "builtin", or the digest of the user's own list.
    # Later commands in a pipe read the user's list from this path. Two copies of one list count as the same option.
    path: str | None = field(default=None, compare=False)

    @classmethod
    def of(cls, settings: TokenizeSettings) -> "Tokenizing":
        chosen = cls(**given(settings))
        if chosen.stopwords not in (None, BUILTIN):
            path = os.path.abspath(str(chosen.stopwords))
            return replace(chosen, stopwords=_digest(_read_list(path)), path=path)
        # Without stems or stop words the language has no effect, so it must not make two recipes differ.
        return chosen if chosen.stem or chosen.stopwords else cls()

    def __str__(self) -> str:
        stopwords = f"{self.path} (digest {self.stopwords})" if self.path else self.stopwords
        values = {"lang": self.lang != "auto" and self.lang, "stopwords": stopwords, "stem": self.stem}
        typed = (flag(name) if value is True else f"{flag(name)} {value}" for name, value in values.items() if value)
        return " ".join(["tokenize", *typed])

    def without_folder(self) -> "Tokenizing":
        """Keep only the file's name. People publish models, and a path can reveal who they are."""
        return replace(self, path=self.path and os.path.basename(self.path))


def asked_stages(clean: CleanSettings | None, tokenize: TokenizeSettings | None) -> dict[str, Any]:
    """The stages for which the user gave an option, by their names in `Recipe`. Other options get their defaults."""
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
    own_tokens: bool = False  # The records bring their own `tokens`, and neither stage runs.
    rules: int = field(default_factory=newest_version)  # This is a key of `rules.VERSIONS`.
    lists: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        stages = "your own tokens" if self.own_tokens else f"{self.clean} | {self.tokenize}"
        return stages if self.rules == newest_version() else f"{stages} (version {self.rules} of the text rules)"

    @property
    def stop_lists(self) -> list[str]:
        """The keys in `lists` of the stop lists in use."""
        if self.tokenize.stopwords == BUILTIN:
            return [f"{code}/stopwords" for code in LANGUAGES if self.tokenize.lang in ("auto", code)]
        return [CUSTOM_STOPWORDS] if self.tokenize.stopwords else []

    def with_lists(self) -> "Recipe":
        """Copy in every word list that the recipe uses, so that it gives the same tokens on any machine."""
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
        """Read a saved recipe. Raises NepError if it needs a later nep, and ValueError if it is damaged."""
        saved = {"rules": 1} | msgspec.convert(value, dict[str, Any])
        _check_version(msgspec.convert(saved["rules"], int))  # This comes first: a later version may have new fields.
        recipe = msgspec.convert(saved, cls)
        _refuse_unknown_fields(saved, recipe)
        if recipe.clean.drop and recipe.clean != Cleaning.of(parse_settings(CleanSettings, vars(recipe.clean))):
            raise ValueError("its drops are malformed")
        if recipe.tokenize.lang != "auto" and recipe.tokenize.lang not in LANGUAGES:
            raise ValueError("its language is unknown")
        if "\0" in (recipe.tokenize.path or ""):
            raise ValueError("its path is malformed")
        tokenize = recipe.tokenize.without_folder() if recipe.lists else recipe.tokenize
        # msgspec does not set the fields that the JSON lacks, and would not save them. `replace` sets them all.
        return replace(recipe, clean=replace(recipe.clean), tokenize=replace(tokenize))


def _check_version(version: int) -> None:
    if version > newest_version():
        raise NepError(
            f"the text was prepared by version {version} of the text rules, and this nep has "
            f"version {newest_version()}. Upgrade nep."
        )
    if version not in VERSIONS:
        raise ValueError(f"the text rules have no version {version}")


def _refuse_unknown_fields(saved: dict[str, Any], parsed: "Recipe | Cleaning | Tokenizing") -> None:
    """msgspec skips a field that it does not know. The text would then be prepared differently, with no warning."""
    known = {each.name for each in fields(parsed)}
    for name, value in saved.items():
        if name not in known:
            raise NepError(
                f"the text was prepared with the setting {shorten(name)}, which this nep does not know. Upgrade nep."
            )
        if isinstance(stage := getattr(parsed, name), Cleaning | Tokenizing):
            _refuse_unknown_fields(value, stage)


def _read_list(path: str) -> list[str]:
    import webencodings

    # This is checked before the file is opened, because opening a named pipe could wait for ever.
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
