"""An MLP's forward pass in NumPy, so that it predicts without loading TensorFlow."""

from collections.abc import Mapping

import numpy as np

from nepcli.arrays import Array
from nepcli.features.featurizer import Inputs
from nepcli.models.neural.batches import document_rows
from nepcli.models.settings import TrainSettings

NORM_EPSILON = 1e-3
_NORM_PARTS = ("gamma", "beta", "moving_mean", "moving_variance")


def shapes(settings: TrainSettings, terms: int, columns: int, labels: int) -> dict[str, tuple[int, ...]]:
    """The weights that `forward` needs."""
    hidden = settings.hidden or ()
    width = settings.embedding_dim or hidden[0]
    found: dict[str, tuple[int, ...]] = {"table.vectors": (max(terms, 1), width), "bias": (width,)}
    if columns:
        found["columns.kernel"] = (columns, width)
    for number, units in enumerate(hidden):
        if number or settings.embedding_dim:
            found |= {f"layer{number}.kernel": (width, units), f"layer{number}.bias": (units,)}
        if settings.batch_norm:
            found |= {f"norm{number}.{part}": (units,) for part in _NORM_PARTS}
        width = units
    return found | {"logits.kernel": (width, labels), "logits.bias": (labels,)}


def forward(weights: Mapping[str, Array], settings: TrainSettings, inputs: Inputs) -> Array:
    def dense(values: Array, name: str) -> Array:
        # Sums in double precision round to the same score in any batch.
        result: Array = values @ weights[f"{name}.kernel"].astype(np.float64) + weights.get(f"{name}.bias", 0)
        return result

    documents = document_rows(inputs, settings)
    values = documents @ weights["table.vectors"][: documents.shape[1]] + weights["bias"]
    if "columns.kernel" in weights:
        values = values + dense(inputs.columns, "columns")
    for number in range(len(settings.hidden or ())):
        values = np.maximum(dense(values, f"layer{number}") if f"layer{number}.kernel" in weights else values, 0)
        if settings.batch_norm:
            gamma, beta, mean, variance = (weights[f"norm{number}.{part}"] for part in _NORM_PARTS)
            values = (values - mean) * gamma / np.sqrt(np.abs(variance) + NORM_EPSILON) + beta
    return dense(values, "logits")
