"""`clean` and `tokenize`, for texts in memory."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, overload

from nepcli.api.parameters import settings_from, takes_settings
from nepcli.api.values import checked_text, plain, rows_of
from nepcli.api.wording import python_errors
from nepcli.text import analysis
from nepcli.text.recipe import Cleaning, Recipe, asked_stages
from nepcli.text.settings import CleanSettings, TokenizeSettings


@overload
def clean(text: str, **options: Any) -> str: ...
@overload
def clean(text: Iterable[str], **options: Any) -> list[str]: ...
@takes_settings(CleanSettings)
def clean(text: str | Iterable[str], **options: Any) -> str | list[str]:
    """Repair a text and give each word one spelling, as `nep clean` does.

    For example, clean("<b>Hello</b>  World!", drop="punctuation") returns "hello world".

    Parameters
    ----------
    text : str, or a list, array or Series of str
        Several texts give a list of results, much faster than one call for each.
    """
    with python_errors():
        cleaned = analysis.clean(_texts(text), Cleaning.of(settings_from(CleanSettings, options))).to_texts()
    return cleaned[0] if isinstance(text, str) else cleaned


@overload
def tokenize(text: str, **options: Any) -> list[str]: ...
@overload
def tokenize(text: Iterable[str], **options: Any) -> list[list[str]]: ...
@takes_settings(CleanSettings, TokenizeSettings)
def tokenize(text: str | Iterable[str], **options: Any) -> list[str] | list[list[str]]:
    """Clean a text and split it into tokens, as `nep tokenize` does.

    For example, tokenize("Markets rose!", stem=True) returns ["market", "rose", "!"].

    Parameters
    ----------
    text : str, or a list, array or Series of str
        Several texts give a list of results, much faster than one call for each.
    """
    with python_errors():
        stages = asked_stages(settings_from(CleanSettings, options), settings_from(TokenizeSettings, options))
        tokens = analysis.analyse([_texts(text)], Recipe(**stages).with_lists())
    words, ids, offsets = tokens.words.to_pylist(), tokens.ids, tokens.offsets.tolist()
    lists = [[words[id] for id in ids[start:end].tolist()] for start, end in pairwise(offsets)]
    return lists[0] if isinstance(text, str) else lists


def _texts(text: Any) -> list[str]:
    if isinstance(text, str | bytes) or not isinstance(text, Iterable):
        return [checked_text(plain(text), "text")]
    return [checked_text(value, f"text[{row}]") for row, value in enumerate(rows_of(text, "text", "text"))]
