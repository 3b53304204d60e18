"""Turns raw text into tokens, by a recipe that is saved with the data.

Start with `analysis.py`. It takes a text through these steps, in this order:

1. Repairs to the whole document, such as removing HTML (`markup.py`).
2. A split at the spaces, into a table of distinct words (`tokens.py`).
3. One spelling for each word (`spelling.py`). `nep clean` stops here.
4. A split into tokens, so that "भयो।" becomes "भयो" and "।" (`boundaries.py`).
5. Stop words and stems, if the user asks for them (`stems.py`, `detection.py` and `languages/`).

`rules/` says which rules steps 1, 3 and 4 apply in each version. `recipe.py` holds the version and the user's
options, and `stages.py` runs the steps on records.
"""
