"""The versions of the text rules.

A saved model must always see text the way it did in training, so a version never changes once it is released.
To add or change a rule, write a module that defines `RULES`, and give it the next number in `VERSIONS`:

    RULES = replace(version1.RULES, document_steps=(MY_STEP, *version1.RULES.document_steps))
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nepcli.text.rules.steps import Rules

VERSIONS = {
    1: "nepcli.text.rules.version1",
}


def newest_version() -> int:
    """The version that `clean`, `tokenize` and new models use."""
    return max(VERSIONS)


def rules_of(version: int) -> "Rules":
    rules: Rules = import_module(VERSIONS[version]).RULES
    return rules
