"""The commands' messages, worded for Python. This is the only place that translates them."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields

from nepcli.errors import NepError
from nepcli.features.settings import FeatureSettings
from nepcli.models.settings import TrainSettings
from nepcli.options import SWITCH, flag
from nepcli.text.settings import CleanSettings, TokenizeSettings

TRAIN_SETTINGS = (TrainSettings, FeatureSettings, CleanSettings, TokenizeSettings)
_OPTIONS = {
    spelling: field
    for kind in TRAIN_SETTINGS
    for field in fields(kind)
    for spelling in (flag(field.name), field.metadata["short"])
}
# Text in quotes is the user's own, such as a label, unless it is a recipe such as "tokenize --stem".
_QUOTED = re.compile(r'"(?:clean|tokenize)\b[^"]*"|("[^"]*")')
_KEPT = "\0"  # stands for that text while the rest is reworded
_FLAG = re.compile(r'(?<![^\s("])(--[a-z][a-z-]*|-[a-z]\b)(?: (\w+(?:(?:\.|, ?)\w+)*))?')
_SHELL_ADVICE = re.compile(
    r"[.;] (?:(?![.;] ).)*"
    r"(?:\bnep (?:import|clean|tokenize|vectorize|train|predict|embed)\b|JSON Lines|shell).*?(?=\. [A-Z]|\.?$)"
)
_RECORD = re.compile(r"(?<= )record(?=s?[.,]?( |$))")  # the word, but not a part of a path
_TERMS = {
    r'\ba "label"': "a label",
    r'\bin "label"': "in y",
    r"the right fields? (was|were) imported": "X holds the right data",
    r" \(did an earlier command fail\?\)": "",
    r"Given several times": "Given a list",
    r"\bX (?=seconds)": "this many ",
    r"(?<=\bin )FILE\b": "a file",
}


def reword(message: str) -> str:
    """Name parameters in place of flags, and leave out advice that only suits a shell.

    For example, "Lower --max-features, or add --clip 1" becomes "Lower max_features, or add clip=1".
    """
    for term, replacement in _TERMS.items():
        message = re.sub(term, replacement, message)
    quoted = []

    def hide(match: re.Match[str]) -> str:
        quoted.append(match[0])
        return f"{_KEPT}{len(quoted) - 1}{_KEPT}" if match[1] else match[0]

    message = _QUOTED.sub(hide, message.replace(_KEPT, ""))
    shorter = _SHELL_ADVICE.sub("", message)
    if shorter != message and not shorter.endswith("."):
        shorter += "."
    message = _RECORD.sub("row", _FLAG.sub(_as_parameter, shorter))
    return re.sub(f"{_KEPT}([0-9]+){_KEPT}", lambda match: quoted[int(match[1])], message)


def _as_parameter(match: re.Match[str]) -> str:
    """The words after a flag are its value only if its parser accepts them."""
    field, after = _OPTIONS.get(match[1]), match[2] or ""
    name, rest = field.name if field else match[1].lstrip("-").replace("-", "_"), match[0].removeprefix(match[1])
    if field is None:
        return name + rest
    parser = field.metadata["parser"]
    if parser is SWITCH:
        return f"{name}=True{rest}"
    if parser.metavar == after:
        return name
    for words in (after, after.partition(",")[0]):
        # The parser of a name or a path accepts any word, so only those that its help names are taken.
        if parser.choices or words[:1].isdigit() or words in parser.metavar.split("|"):
            with suppress(ValueError):
                value = parser.parse(words)
                if parser.repeatable:
                    value = value[0] if len(value) == 1 else list(value)
                return f"{name}={value!r}{after.removeprefix(words)}"
    return name + rest


@contextmanager
def python_errors(path: str | None = None) -> Iterator[None]:
    """Turn nep's errors into Python's usual ones. `path` is the file that is being read or written."""
    try:
        yield
    except NepError as error:
        # Without `from`, the context may be an error that the caller is handling, which is no cause of this one.
        cause = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)
        if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):  # those two mean a damaged file
            raise OSError(cause.errno, cause.strerror, path or cause.filename) from None
        kind = ImportError if isinstance(cause, ImportError) else ValueError
        place = f"{path}: " if str(error).startswith(f"{path}: ") else ""
        raise kind(place + reword(str(error).removeprefix(place))) from None
