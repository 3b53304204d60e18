"""Every kind of model, with its module and its settings. This imports no model, so it loads quickly."""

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
    """What the rest of nep needs to know about one choice of --model."""

    module: str
    takes: tuple[str, ...]  # the settings that it uses
    reads: tuple[str, ...] = ("terms", "columns")  # the views that it reads
    multilabel: bool = True
    refits: bool = True  # It is quick enough to be fitted again on all labelled rows.
    folds: bool = True  # On a small corpus, it is also quick enough to be fitted once for each fold.
    threads: bool = False  # Those fits may run on several threads without changing their results.
    holds_corpus: bool = False  # Its file reveals the training texts.
    # This limits the default number of validation rows, for a model that predicts slowly or is not fitted again.
    max_held_out: float = math.inf

    @property
    def family(self) -> "Family":
        return importlib.import_module(f"nepcli.models.{self.module}")


def _network(*takes: str) -> Kind:
    reads = ("sequences" if takes else "terms", "columns")
    return Kind("neural.family", (*_NETWORK, *takes), reads, refits=False, folds=False, max_held_out=3_000)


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
    "knn": Kind("knn", ("neighbors", "vote", "class_weight"), multilabel=False, holds_corpus=True, max_held_out=5_000),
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
