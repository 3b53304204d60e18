"""The seams that new features use: views, supervision, and the order of the packages."""

import ast
import sys
import types
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from helpers import NEWS, SAMPLES, TEST, assert_fails, call, chain, description_of, jsonl, parse, predict, texts

import nepcli
from nepcli.features.settings import FeatureSettings
from nepcli.features.vectors import Vectors
from nepcli.features.views import VIEWS
from nepcli.models.estimator import Fitted, Watch
from nepcli.models.registry import KINDS, Kind
from nepcli.models.settings import TrainSettings
from nepcli.pipeline.training import assemble, calibrate, fit_members
from nepcli.pipeline.training_set import TrainingSet
from nepcli.streams.records import RecordReader
from nepcli.streams.sources import Sources

# A module imports only from its own package and those before it. Modules at the top come before them all.
PACKAGES = "streams text features evaluation models pipeline api serving studies reports cli".split()  # noqa: SIM905


@dataclass(frozen=True)
class LengthView:
    mean: float
    made = []  # noqa: RUF012

    @classmethod
    def fit(cls, inputs, settings):
        return cls(float(inputs.corpus.tokens.lengths.mean())), {}

    def transform(self, inputs):
        self.made.append(len(inputs))
        return inputs.corpus.tokens.lengths - self.mean

    def known_share(self, inputs):
        return inputs["length"] > -self.mean

    def save(self):
        return {}, {"length.mean": np.array(self.mean)}

    @classmethod
    def load(cls, description, arrays):
        return cls(arrays.floats("length.mean").item())


@dataclass(frozen=True)
class Ruler:
    settings: TrainSettings
    slopes: np.ndarray

    def scores(self, inputs):
        return inputs["length"][:, None] * self.slopes

    def arrays(self):
        return {"slopes": self.slopes}


def test_a_new_view_or_model_is_one_module_and_one_line(monkeypatch, trained):
    module = types.ModuleType("nepcli.models.ruler")
    module.fit = lambda task: Fitted(
        Ruler(task.settings, task.inputs["length"][task.rows] @ task.targets[task.rows]), []
    )
    module.load = lambda kind, settings, arrays, featurizer, labels: Ruler(settings, arrays.floats("slopes", labels))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(VIEWS, "length", f"{__name__}:LengthView")
    rows = jsonl({"text": f"w{n} " * (2 if n % 2 else 9), "label": "short" if n % 2 else "long"} for n in range(40))
    assert "length" not in description_of(trained(rows).read_bytes())["views"]  # no model read it

    monkeypatch.setitem(KINDS, "nb", Kind("ruler", (), reads=("length",)))
    LengthView.made.clear()
    model = trained(rows, "-m", "nb")
    assert LengthView.made == [40]
    found = predict(model, texts("new words", "more words " * 10, ""), "--explain", 1)
    assert [record["pred"] for record in found] == ["short", "long", None]

    monkeypatch.delitem(VIEWS, "length")
    assert_fails(call("predict", model, input=TEST, check=False), 1, '"length"', "Upgrade")


def taught(kind, **changes):
    """A model of the samples, whose supervision is changed."""
    settings = TrainSettings(model=(kind,), epochs=8 if kind == "mlp" else None)
    data = TrainingSet.of(
        Vectors.read(RecordReader(Sources([str(SAMPLES / "news.jsonl")])), FeatureSettings()), settings
    )
    truth = data.supervision.targets
    data = replace(data, supervision=replace(data.supervision, **{k: change(truth) for k, change in changes.items()}))
    members = fit_members(data, settings, [np.arange(0, 240, 3)], Watch())
    classifier = assemble(data, members, *calibrate(members, data.supervision, settings))
    return classifier, (classifier.answer(data.inputs).decided == truth.argmax(1))


GUESSED = np.arange(240) >= 60


@pytest.mark.parametrize("kind", ["linear", "svm", "nb", "forest", "knn", "mlp"])
def test_guesses_teach_by_their_weight_and_never_validate(kind):
    def soft(truth):
        return np.where(GUESSED[:, None], 0.7 * truth + 0.05, truth).astype(np.float32)

    def wrong(truth):
        return np.where(GUESSED[:, None], np.roll(truth, 1, 1), truth)

    classifier, right = taught(kind, targets=soft, by_person=lambda _: ~GUESSED)
    assert len(classifier.validation) == 20 and classifier.training.rows == 60
    assert right[GUESSED].mean() > 0.85
    heavy, light = (
        taught(kind, targets=wrong, by_person=lambda _: ~GUESSED, weights=lambda _, w=weight: np.where(GUESSED, w, 1.0))
        for weight in (1, 0.001)
    )
    assert light[1][GUESSED].mean() > heavy[1][GUESSED].mean() + 0.1


@pytest.mark.parametrize("stages", [["vectorize"], ["clean", "tokenize --stem --stopwords builtin", "vectorize"]])
def test_the_corpus_keeps_the_cleaned_text(stages, tmp_path):
    data = texts("<b>The</b> Games, ARE on!", "") + NEWS
    (path := tmp_path / "x.npz").write_bytes(chain(*stages, input=data))
    wanted = [record["text"] for record in parse(call("clean", input=data).stdout)]
    corpus = Vectors.open(RecordReader(Sources([str(path)]))).corpus
    assert corpus.text.to_texts() == wanted and wanted[0] == "the games, are on!"
    assert corpus.take(np.array([2, 0])).text.to_texts() == [wanted[2], wanted[0]]


def test_vectors_and_models_hold_the_same_views():
    vectors = call("vectorize", input=NEWS).stdout
    assert description_of(vectors)["views"] == description_of(call("train", input=vectors).stdout)["views"]


def test_a_package_imports_only_from_those_before_it():
    root = Path(nepcli.__file__).parent
    assert {path.parent.name for path in root.glob("*/__init__.py")} == set(PACKAGES)
    for path in root.rglob("*.py"):
        if path.name == "__main__.py" or path == root / "__init__.py":
            continue
        own = path.relative_to(root).parts[0]
        allowed = PACKAGES[: PACKAGES.index(own) + 1] if own in PACKAGES else []
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for parts in (f"{parent}{alias.name}.".split(".") for alias in node.names):
                    assert parts[0] != "nepcli" or parts[1] not in PACKAGES or parts[1] in allowed, (path, parts)
                    assert parts[0] != "click" or own == "cli", path


def test_a_model_opens_again_when_only_repair_tells_two_labels_apart():
    labels = ["R&amp;D", "R&Amp;D"]  # Only the first holds an HTML entity, but they differ in case alone.
    model = chain(
        "train", input=jsonl([{"text": f"word{row % 2} again", "label": labels[row % 2]} for row in range(8)])
    )
    assert sorted(parse(chain("info", input=model))[0]["labels"]) == sorted(labels)
