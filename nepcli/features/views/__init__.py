"""A view is one way to represent the rows of a corpus, such as a bag of terms or a sequence of words.

To add a view, write one module here and add one line to `VIEWS`.
"""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

if TYPE_CHECKING:
    from nepcli.arrays import Array
    from nepcli.features.featurizer import Inputs
    from nepcli.features.settings import FeatureSettings
    from nepcli.streams.archives import Arrays

# Each view's name, and the module and class that make it.
VIEWS = {
    "terms": "nepcli.features.views.terms:TermView",
    "sequences": "nepcli.features.views.sequences:SequenceView",
    "columns": "nepcli.features.views.columns:ColumnView",
}
# Every vectors file and model has these. Another view is fitted only when a model reads it.
BASIC_VIEWS = ("terms", "sequences", "columns")


class View(Protocol):
    """A fitted view. Its values can have any type that selects rows with `values[rows]`."""

    @classmethod
    def fit(cls, inputs: "Inputs", settings: "FeatureSettings") -> tuple[Self, Mapping[str, Any]]:
        """Return the fitted view, and any values that fitting has computed already, by the name of their view."""

    def transform(self, inputs: "Inputs") -> Any:
        """The values for `inputs.corpus`. They may be made from another view's, as `inputs[name]`."""

    def known_share(self, inputs: "Inputs") -> "Array":
        """How much of each row this view knows, from 0 to 1. A row that no view knows gets no answer."""

    def save(self) -> tuple[dict[str, Any], dict[str, "Array"]]:
        """Entries for the file's description, and arrays. Their names should start with the view's own."""

    @classmethod
    def load(cls, description: Any, arrays: "Arrays") -> Self: ...


def view_class(name: str) -> type[View]:
    module, _, attribute = VIEWS[name].partition(":")
    found: type[View] = getattr(importlib.import_module(module), attribute)
    return found
