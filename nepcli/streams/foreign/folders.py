"""A folder's files, in a fixed order. Each subfolder is a label."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nepcli.errors import NepError
from nepcli.streams.foreign.parts import Notes, system_text
from nepcli.streams.sources import open_source

_HIDDEN = re.compile(r"\..*|~\$.*|.*~|__MACOSX|desktop\.ini|Thumbs\.db", re.I | re.S)  # with locks and backups
_DRAFT = re.compile(r"\.nep-\w+\.tmp")  # This matches the temporary file that -o writes.
_FILE_ID = re.compile(rb'^\{"id":"([^"]+?)(?:#\d+)?","', re.M)  # as a record of a folder's file starts


class FolderFile(NamedTuple):
    path: str
    id: str
    label: str | None


def files_in(folder: str, output: os.stat_result | None, notes: Notes) -> Iterator[FolderFile]:
    """The files under a folder, except `output`. That file is being written, so reading it would never end."""
    pending: list[tuple[tuple[str, ...], tuple[os.stat_result, ...]]] = [((), ())]
    while pending:
        steps, parents = pending.pop()
        path = os.path.join(folder, *steps)
        if steps and _HIDDEN.fullmatch(steps[-1]):
            if not _DRAFT.fullmatch(steps[-1]):
                notes.count("skipped hidden files and folders", system_text(path))
            continue
        status = os.stat(path) if os.path.exists(path) else None
        if status and stat.S_ISDIR(status.st_mode) and not any(os.path.samestat(status, it) for it in parents):
            pending += [((*steps, name), (*parents, status)) for name in _names(path)[::-1]]
        elif not (status and stat.S_ISREG(status.st_mode)):
            notes.count("skipped broken or looping links and special files", system_text(path))
        elif output and os.path.samestat(status, output):
            notes.count("skipped the output", system_text(path))
        else:
            if len(steps) > 2:
                notes.once(system_text(path), "lies below a subfolder; the top subfolder is the label of such files")
            yield FolderFile(path, system_text("/".join(steps)), system_text(steps[0]) if len(steps) > 1 else None)


def was_imported_from(paths: Sequence[str], file: str) -> bool:
    """Whether `file` holds records of these folders' files. Then it is an earlier output, and no document."""
    folders = list(filter(os.path.isdir, paths))
    if not folders or not os.path.isfile(file):
        return False
    with open_source(file) as source:
        start = source.block(1 << 20)[0]
    root = folders[0] if len(paths) == 1 else ""  # with several paths, an id starts with its folder
    return not start or any(os.path.isfile(os.path.join(root, os.fsdecode(id))) for id in _FILE_ID.findall(start))


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder), key=os.fsencode)
    except OSError as error:
        raise NepError(f"{folder}: {error.strerror}. Check the folder's permissions.") from None
