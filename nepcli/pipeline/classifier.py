"""The classifier, and the file that holds it."""

from dataclasses import dataclass
from typing import Any

import msgspec

from nepcli.arrays import Array
from nepcli.errors import NepError
from nepcli.evaluation.metrics import headline
from nepcli.evaluation.predictions import Predictions
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.features.labels import Label, checked_names
from nepcli.models.estimator import Estimator
from nepcli.models.registry import KINDS, views_of
from nepcli.models.settings import TrainSettings
from nepcli.options import given, parse_settings
from nepcli.pipeline.calibration import Calibration
from nepcli.pipeline.decisions import Answers, DecisionRule
from nepcli.streams.archives import Archive, expect, prefixed, write_archive
from nepcli.streams.sinks import Sink
from nepcli.streams.sources import Source


@dataclass(frozen=True)
class Member:
    """One of the models in a classifier. An ensemble such as linear+knn has several."""

    kind: str
    estimator: Estimator
    history: list[dict[str, float]]

    @property
    def name(self) -> str:
        """A hybrid must not pass for the network that it is built on."""
        return f"{self.kind} (with bag)" if self.estimator.settings.with_bag else self.kind


@dataclass(frozen=True)
class TrainingSummary:
    """Facts about the training run, which are saved with the model."""

    rows: int  # Only labelled rows count.
    seconds: float
    out_of_fold: bool
    listed: bool = False  # single labels came in lists, so the answers go in lists
    vectors: int | None = None  # This is the fingerprint of the features before private terms were removed.


@dataclass(frozen=True)
class Classifier:
    """Everything that is needed to label new documents. A model file holds exactly this."""

    featurizer: Featurizer
    labels: list[Label]
    members: list[Member]
    calibration: Calibration
    rule: DecisionRule
    training: TrainingSummary
    validation: Predictions

    @property
    def kind(self) -> str:
        return "+".join(member.name for member in self.members)

    @property
    def views(self) -> list[str]:
        """The names of the views that the members read."""
        return views_of(member.kind for member in self.members)

    def __str__(self) -> str:
        training, validation = self.training, self.validation
        done = f"{self.kind} model of {len(self.labels)} labels from {training.rows:,} rows in {training.seconds:.1f} s"
        if not len(validation):
            return f"{done}; no rows were held out, so its scores are not calibrated"
        figures = headline(validation)
        rows = f"{len(validation):,} {'out-of-fold' if training.out_of_fold else 'validation'} rows"
        return f"{done}; accuracy {figures['accuracy']:.3f} and macro-F1 {figures['macro_f1']:.3f} on {rows}"

    def scores(self, inputs: Inputs) -> list[Array]:
        return [member.estimator.scores(inputs) for member in self.members]

    def answer(self, inputs: Inputs, min_score: float = 0, reject_rate: float = 0) -> Answers:
        if reject_rate and not len(self.validation):
            raise NepError("--reject-rate needs a model trained with validation rows, and this one had none.")
        scores = self.scores(inputs)
        probabilities, best_logits = self.calibration.probabilities(scores), self.calibration.best_logits(scores)
        return self.rule.decide(probabilities, best_logits, inputs.known_share(self.views), min_score, reject_rate)

    def save(self, sink: Sink) -> None:
        description = {
            "labels": self.labels,
            "multilabel": self.calibration.multilabel,
            "members": [
                {"kind": member.kind, "settings": given(member.estimator.settings), "history": member.history}
                for member in self.members
            ],
            "training": self.training,
        }
        features, arrays = self.featurizer.save()
        for number, member in enumerate(self.members):
            arrays |= prefixed(f"members.{number}", member.estimator.arrays())
        arrays |= prefixed("calibration", self.calibration.arrays())
        arrays |= prefixed("rule", self.rule.arrays())
        arrays |= prefixed("validation", self.validation.arrays())
        write_archive(sink, "model", features | description, arrays)

    @classmethod
    def load(cls, archive: Archive) -> "Classifier":
        with archive.checking():
            arrays, description = archive.arrays, archive.description
            featurizer = Featurizer.load(description, arrays)
            labels, multilabel = checked_names(description["labels"]), bool(description["multilabel"])
            expect(labels and description["members"], "it has no labels, or no members")

            def member(number: int, saved: Any) -> Member:
                kind, settings = saved["kind"], parse_settings(TrainSettings, saved["settings"])
                own = arrays.under(f"members.{number}")
                estimator = KINDS[kind].family.load(kind, settings, own, featurizer, len(labels))
                return Member(kind, estimator, msgspec.convert(saved["history"], list[dict[str, int | float]]))

            members = [member(number, saved) for number, saved in enumerate(description["members"])]
            expect(featurizer.views.keys() >= set(views_of(member.kind for member in members)), "it lacks a view")
            validation = Predictions.load(arrays.under("validation"), labels, multilabel)
            return cls(
                featurizer,
                labels,
                members,
                Calibration.load(arrays.under("calibration"), len(members), len(labels), multilabel),
                DecisionRule.load(arrays.under("rule"), len(labels), multilabel, len(validation) > 0),
                msgspec.convert(description["training"], TrainingSummary),
                validation,
            )


def load_validation(source: Source) -> Predictions:
    validation = Classifier.load(Archive(source, "model")).validation
    if not len(validation):
        raise NepError(
            f"{source.name}: the model had no validation rows. Score it with: nep predict MODEL FILE | nep eval"
        )
    return validation
