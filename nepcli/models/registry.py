"""Every kind of model: where it lives and which settings it takes. Importing this costs nothing."""

import importlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nepcli.errors import UsageError
from nepcli.options import flag

if TYPE_CHECKING:
    from nepcli.models.estimator import Family


@dataclass(frozen=True)
class Kind:
    module: str
    takes: tuple[str, ...]  # the settings that it uses
    reads: tuple[str, ...] = ("terms", "columns")  # the views that it reads
    multilabel: bool = True
    refits: bool = True  # cheap enough to be fitted again on every labelled row
    folds: bool = True  # and, on a small corpus, once a fold as well
    threads: bool = False  # those fits may run side by side without changing their results
    holds_corpus: bool = False  # its file gives the training texts away
    most_held: float = math.inf  # validation rows by default, where each is slow to score or lost to training

    @property
    def family(self) -> "Family":
        return importlib.import_module(f"nepcli.models.{self.module}")


def _network(*takes: str) -> Kind:
    reads = ("sequences" if takes else "terms", "columns")
    return Kind("neural.family", (*_NETWORK, *takes), reads, refits=False, folds=False, most_held=3_000)


_EVERY = ("model", "seed", "validation_size")
_NETWORK = (
    "lr", "epochs", "batch_size", "optimizer", "hidden", "dropout", "batch_norm", "clip", "plain", "device",
    "embeddings", "freeze_embeddings", "class_weight", "max_time",
)  # fmt: skip
_SEQUENCE = ("embedding_dim", "max_length", "window", "pool", "with_bag")
_RECURRENT = (*_SEQUENCE, "bidirectional", "conv")

KINDS = {
    "linear": Kind("linear", ("cost", "class_weight", "max_time"), threads=True),
    "svm": Kind("classical", ("cost", "class_weight"), threads=True),
    "logreg": Kind("classical", ("cost", "class_weight"), threads=True),
    "nb": Kind("classical", ("class_weight",), multilabel=False, threads=True),
    "forest": Kind("forest", ("trees", "class_weight"), multilabel=False, folds=False),
    "knn": Kind("knn", ("neighbors", "vote", "class_weight"), multilabel=False, holds_corpus=True, most_held=5_000),
    "mlp": _network(),
    "rnn": _network(*_RECURRENT),
    "lstm": _network(*_RECURRENT),
    "gru": _network(*_RECURRENT),
    "cnn": _network(*_SEQUENCE),
    "transformer": _network(*_SEQUENCE),
}
DEFAULT_KIND = "linear"


def views_of(kinds: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for kind in kinds for name in KINDS[kind].reads))


def unused(kinds: Iterable[str], names: Iterable[str]) -> list[str]:
    """The settings that none of these kinds takes."""
    taken = {*_EVERY, *(name for kind in kinds for name in KINDS[kind].takes)}
    return [name for name in names if name not in taken]


def refuse_unused(kinds: Iterable[str], names: Iterable[str]) -> None:
    kinds = list(kinds)
    for name in unused(kinds, names):
        users = ", ".join(kind for kind in KINDS if name in KINDS[kind].takes)
        raise UsageError(f"{flag(name)} does nothing for -m {', '.join(kinds)}. Remove it, or choose one of: {users}.")
