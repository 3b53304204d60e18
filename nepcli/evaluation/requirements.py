"""`--require`: bounds on metrics, so that a Makefile stops at a bad model."""

import math
import re
from dataclasses import dataclass
from typing import Any

from nepcli.errors import UsageError, shorten

LOWER_IS_BETTER = ("log_loss", "rmse", "calibration_error", "hamming_loss", "fp", "fn")


@dataclass(frozen=True)
class Requirement:
    name: str
    at_most: bool
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        match = re.fullmatch(r"(.+?)\s*([<>]?)=([^=]+)", text)
        try:
            bound = float(match[3]) if match else math.nan
        except ValueError:
            bound = math.nan
        if not match or math.isnan(bound):
            raise UsageError(f"--require takes METRIC=NUMBER, such as macro_f1=0.7, not {shorten(text)}")
        is_error = match[1].rpartition(".")[2] in LOWER_IS_BETTER
        return cls(match[1], match[2] == "<" if match[2] else is_error, bound)

    def failure(self, metrics: dict[str, Any]) -> str | None:
        """A bound on `against` must hold for every file that was compared."""
        if self.name.startswith("against.") and len(comparisons := metrics.get("comparisons", ())) > 1:
            faults = ((self._failure(metrics | {"against": each}), each["name"]) for each in comparisons)
            return "; ".join(f"{fault}, for {name}" for fault, name in faults if fault) or None
        return self._failure(metrics)

    def _failure(self, metrics: dict[str, Any]) -> str | None:
        values = _flatten(metrics)
        key = _key(self.name, metrics)
        if key not in values:
            plain = ", ".join(name for name in values if "." not in name)
            raise UsageError(
                f"--require: these predictions have no metric {shorten(self.name)}. They have {plain}, "
                "and names such as per_label.LABEL.recall."
            )
        value = values[key]
        # A mean that is exactly 0.7 on paper can be 0.6999999999999998 here.
        if math.isclose(value, self.bound) or (value < self.bound if self.at_most else value > self.bound):
            return None
        return f"{self.name} is {value:.6g}, {'above' if self.at_most else 'below'} the required {self.bound:g}"


def _key(name: str, metrics: dict[str, Any]) -> str:
    """The name, with its label spelled as the metrics spell it."""
    from nepcli.evaluation.metrics import label_named  # not above, since --help imports this module

    match = re.fullmatch(r"per_label\.(.+)\.(\w+)", name)
    label = match and label_named(metrics.get("labels", []), match[1])
    return f"per_label.{label}.{match[2]}" if match and label else name


def _flatten(metrics: dict[str, Any], prefix: str = "") -> dict[str, float]:
    flat: dict[str, float] = {}
    for name, value in metrics.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            flat[prefix + name] = value
    return flat
