"""Version 1 of the text rules. Saved models and `split --stable` depend on it, so its results must never change."""

from nepcli.text import boundaries, markup, spelling
from nepcli.text.rules.steps import DocumentStep, Rules

RULES = Rules(
    document_steps=(DocumentStep(markup.MAY_NEED_REPAIR, lambda text, _: markup.repair(text)),),
    word_steps=(spelling.STEP,),
    separate_tokens=boundaries.separate_tokens,
)
