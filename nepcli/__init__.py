"""Classify text documents, with Unix filters or from Python.

Example:
    model = nepcli.TextClassifier().fit(texts, labels)
    model.predict(["सेयर बजार आज बढ्यो"])
    model.save("model.npz")
"""

import importlib as _importlib
import typing as _typing

__version__ = "0.3.0"
__all__ = ["TextClassifier", "clean", "load", "tokenize"]

if _typing.TYPE_CHECKING:
    from nepcli.api.estimator import TextClassifier, load
    from nepcli.api.text import clean, tokenize
else:
    # Each name loads on first use, because every command imports this file and scikit-learn takes a second to load.
    _MODULES = {"TextClassifier": "estimator", "load": "estimator", "clean": "text", "tokenize": "text"}

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(_importlib.import_module(f"nepcli.api.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
