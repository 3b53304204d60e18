"""A made-up version 2 of the text rules, for test_rule_versions.py."""

from dataclasses import replace

import pyarrow.compute as pc

from nepcli.text.rules import version1
from nepcli.text.rules.steps import DocumentStep, WordStep

# In this invented font, a tag and a capital are letters. So the step must run before markup and case.
FONT = DocumentStep("<b>K", lambda text, _: text.replace("<b>K", "खेल"))
SHORT_I = WordStep(
    lambda words, _: pc.match_substring(words, "ी"), lambda words, _: [word.replace("ी", "ि") for word in words]
)

RULES = replace(
    version1.RULES,
    document_steps=(FONT, *version1.RULES.document_steps),
    word_steps=(SHORT_I, *version1.RULES.word_steps),
)
