"""Users' text, made safe to show."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With control characters spelled out, so that a label cannot drive the terminal or break a line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
