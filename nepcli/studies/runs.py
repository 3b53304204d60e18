"""The runs of a sweep. They come from a grid, from a file, or from the default search space."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from nepcli.errors import NepError, UsageError, shorten
from nepcli.features.settings import FeatureSettings
from nepcli.models.registry import KINDS, unused
from nepcli.models.settings import TrainSettings
from nepcli.options import flag, given, parse_settings, spell
from nepcli.text.settings import CleanSettings, TokenizeSettings

log = logging.getLogger(__name__)

SETTINGS = (TrainSettings, FeatureSettings, CleanSettings, TokenizeSettings)
MAX_RUNS = 10_000
_NAMES = [field.name for kind in SETTINGS for field in dataclasses.fields(kind)]


@dataclass(frozen=True)
class Preparation:
    """The settings that turn records into vectors. Runs that agree on them share their vectors."""

    clean: CleanSettings
    tokenize: TokenizeSettings
    features: FeatureSettings


@dataclass(frozen=True)
class Run:
    """One combination of settings. Two runs with the same settings are equal, whatever their names."""

    name: str = dataclasses.field(compare=False)
    preparation: Preparation
    train: TrainSettings

    @property
    def settings(self) -> dict[str, Any]:
        parts = (self.train, self.preparation.features, self.preparation.clean, self.preparation.tokenize)
        return {name: value for part in parts for name, value in given(part).items()}


def _setting_name(typed: str) -> str:
    name = typed.lstrip("-").replace("-", "_")
    if name == "validation_size":
        raise UsageError("all runs are ranked on the same rows. Give --validation-size once, for the whole sweep.")
    if name not in _NAMES:
        raise UsageError(f"there is no setting {shorten(typed)}. Choose from: {', '.join(_NAMES)}.")
    return name


def _make_run(own: dict[str, Any], common: dict[str, Any], name: str | None = None) -> Run:
    """A setting that this run's model does not take is left out, for other runs may take it."""
    values = common | own
    train = parse_settings(TrainSettings, values)
    idle = unused(train.kinds, given(train))
    train = dataclasses.replace(train, **dict.fromkeys(idle))
    train.check()
    shown = {key: "default" if value is None else spell(value) for key, value in own.items() if key not in idle}
    name = name or " ".join(f"{key}={value}" for key, value in shown.items()) or "default"
    if train.with_bag and "with_bag=true" not in name and "with bag" not in name:  # it must not pass for the network
        name += " (with bag)"
    clean, tokenize = parse_settings(CleanSettings, values), parse_settings(TokenizeSettings, values)
    return Run(name, Preparation(clean, tokenize, parse_settings(FeatureSettings, values)), train)


def _distinct(runs: Iterable[Run], asked: Iterable[str]) -> list[Run]:
    distinct = list(dict.fromkeys(runs))
    kinds = {kind for run in distinct for kind in run.train.kinds}
    for name in unused(kinds, set(asked) & set(vars(TrainSettings()))):
        raise UsageError(f"{flag(name)} does nothing for the models of this sweep: {', '.join(sorted(kinds))}.")
    return distinct


def from_grid(axes: Sequence[str], common: dict[str, Any]) -> list[Run]:
    """Each axis is NAME=A,B,C. `none` leaves a setting unset, where that is not one of its own values."""
    grid: dict[str, list[str | None]] = {}
    for axis in axes:
        typed, _, values = axis.partition("=")
        if not values:
            raise UsageError(f"--grid takes NAME=A,B, such as model=linear,mlp, not {shorten(axis)}")
        name = _setting_name(typed)
        unset = ("default",) if name == "class_weight" else ("default", "none")
        grid.setdefault(name, []).extend(None if value in unset else value for value in values.split(","))
    if math.prod(map(len, grid.values())) > MAX_RUNS:
        raise UsageError(f"the grid has more than {MAX_RUNS:,} runs, which is the limit. Use fewer values.")
    points = (dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values()))
    return _distinct((_make_run(point, common) for point in points), [*grid, *common])


def check_line(line: dict[str, Any], common: dict[str, Any]) -> Run:
    """A line of a runs file: settings by name, and perhaps a `name`."""
    try:
        own = {_setting_name(key): value for key, value in line.items() if key != "name"}
        run = _make_run(own, common, str(line.get("name") or ""))
        _distinct([run], (name for name, value in own.items() if value is not None))
    except UsageError as error:
        raise NepError(str(error)) from None  # so that the reader adds the line
    return run


def from_lines(lines: list[dict[str, Any]], common: dict[str, Any]) -> list[Run]:
    if not 0 < len(lines) <= MAX_RUNS:
        raise NepError(f"a runs file must hold from 1 to {MAX_RUNS:,} runs, one JSON object a line.")
    runs = _distinct((check_line(line, common) for line in lines), common)
    if len(runs) < len(lines):
        log.info(f"{len(lines) - len(runs)} runs repeat the settings of earlier ones, and are left out")
    return runs


def search_space(common: dict[str, Any], multilabel: bool, small: bool) -> list[Run]:
    """The default runs. The most promising come first, since time may run out. The user's settings never change."""
    space: list[dict[str, Any]] = [{}]
    if "model" not in common:
        space += [{"cost": 0.35}, {"cost": 1.4}, {"class_weight": "none"}, {"class_weight": "balanced"}]
        space += [{"model": f"linear+{other}"} for other in ("knn", "nb", "logreg")]
        # On a small corpus, ranking a network would take a fit for every fold.
        space += [] if small else [{"model": "linear+mlp"}, {"model": "linear+cnn"}]
    else:
        space += [{"cost": 0.35}, {"cost": 1.4}, {"class_weight": "none"}, {"neighbors": 5}, {"neighbors": 50}]
        space += [{"dropout": 0.3}, {"hidden": 256}, {"lr": 0.001}, {"lr": 0.01}, {"bidirectional": True}]
    space += [{"features": "word+prefix+bigram"}, {"min_df": 2}, {"min_df": 5}, {"features": "word+prefix+char"}]
    runs = (_make_run(own, common) for own in space if common.keys().isdisjoint(own))
    able = [
        run for run in runs if not multilabel or "model" in common or all(KINDS[k].multilabel for k in run.train.kinds)
    ]
    return _distinct(able, common)
