"""The view of the numeric and categorical fields that stand beside the text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from nepcli.arrays import Array, to_list
from nepcli.errors import NepError
from nepcli.features.columns import Column, fit_columns
from nepcli.features.settings import FeatureSettings
from nepcli.streams.archives import Arrays

if TYPE_CHECKING:
    from nepcli.features.featurizer import Inputs


@dataclass(frozen=True)
class ColumnView:
    columns: list[Column]

    @classmethod
    def fit(cls, inputs: "Inputs", settings: FeatureSettings) -> tuple[Self, Mapping[str, Any]]:
        return cls(fit_columns({name: _cells(inputs, name) for name in settings.columns or ()})), {}

    def transform(self, inputs: "Inputs") -> Array:
        encoded = (column.encode(_cells(inputs, column.name)) for column in self.columns)
        return np.hstack([np.zeros((len(inputs), 0), np.float32), *encoded])

    def known_share(self, inputs: "Inputs") -> Array:
        """A row is known if any of its columns holds a known value."""
        known = np.zeros(len(inputs), bool)
        for column in self.columns:
            known |= column.knows(_cells(inputs, column.name))
        return known

    def save(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"columns": self.columns}, {}

    @classmethod
    def load(cls, description: Any, arrays: Arrays) -> Self:
        return cls(msgspec.convert(description["columns"], list[Column]))


def _cells(inputs: "Inputs", name: str) -> list[str]:
    if name not in inputs.corpus.columns:
        raise NepError(f'the vectors do not hold the column "{name}". Give it to nep vectorize --columns.')
    return to_list(inputs.corpus.columns[name])
