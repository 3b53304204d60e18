r"""Makes patterns with Unicode classes quick to compile.

Arrow compiles a pattern again on every call. A class such as \p{L} has hundreds of ranges, and compiling it takes far
longer than searching a headline. A headline uses only a few blocks of Unicode, so the other ranges can be left out.
"""

import re
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Strings, string_parts, strings, to_numpy

SHORT_TEXT_BYTES = 1 << 14  # For more text than this, the time to compile hardly matters.
BLOCK_SIZE = 128  # code points
_UNICODE_CLASS = re.compile(r"\\p\{\w+\}")
_NO_CHARACTER = r"\x{d800}"  # UTF-8 cannot hold a surrogate, so this never matches.


def narrowed(pattern: str, texts: Strings) -> str:
    r"""A pattern that matches the same in these texts. Each class must be in brackets, as in `[\p{L}]`."""
    data, _ = string_parts(texts)
    if len(data) > SHORT_TEXT_BYTES:
        return pattern
    blocks = frozenset(ord(character) // BLOCK_SIZE for character in set(data.tobytes().decode()))
    return _within_blocks(pattern, blocks | {0})


@lru_cache(maxsize=256)
def _within_blocks(pattern: str, blocks: frozenset[int]) -> str:
    return _UNICODE_CLASS.sub(lambda name: _members(name[0], blocks) or _NO_CHARACTER, pattern)


@lru_cache(maxsize=16)
def _members(unicode_class: str, blocks: frozenset[int]) -> str:
    """The class's members in those blocks. Arrow is asked, because Python may know another version of Unicode."""
    codes = (np.array(sorted(blocks))[:, None] * BLOCK_SIZE + np.arange(BLOCK_SIZE)).ravel()
    is_member = to_numpy(pc.match_substring_regex(strings(list(map(chr, codes.tolist()))), unicode_class))
    return as_ranges(codes[is_member].tolist())


def as_ranges(codes: list[int]) -> str:
    """Sorted code points, written for use inside a pattern's brackets. Ranges compile faster than single characters."""
    members = set(codes)
    firsts = (code for code in codes if code - 1 not in members)
    lasts = (code for code in codes if code + 1 not in members)
    return "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in zip(firsts, lasts, strict=True))
