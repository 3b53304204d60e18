"""`TextClassifier`, which is nep's models as a scikit-learn estimator."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from nepcli import parallel
from nepcli.api import models
from nepcli.api.parameters import fields_of, takes_settings
from nepcli.api.wording import TRAIN_SETTINGS, python_errors
from nepcli.arrays import Array
from nepcli.options import FRACTION, parse_value, whole
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.decisions import Answers
from nepcli.pipeline.request import Request
from nepcli.streams.archives import to_bytes


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that takes raw text. It trains the same model as `nep train`.

    Example:
        model = TextClassifier(model="linear", cost=0.5).fit(texts, labels)
        model.predict(["सेयर बजार आज बढ्यो"])
        model.save("model.npz")
    """

    @takes_settings(*TRAIN_SETTINGS)
    def __init__(self, *, n_jobs: int | None = None, **options: Any) -> None:
        """Each option of `nep train` is a parameter. With None, nep chooses a value that suits the data.

        Parameters
        ----------
        n_jobs : a whole number
            Use at most this many cores. None and -1 mean all of them.
        """
        self.n_jobs = n_jobs
        for name in fields_of(*TRAIN_SETTINGS):
            setattr(self, name, options.get(name))

    # Notebooks and scikit-learn look for the parameters in the docstring of the class.
    __doc__, __init__.__doc__ = f"{inspect.cleandoc(__doc__ or '')}\n\n{__init__.__doc__}", None

    def fit(self, X: Any, y: Any) -> Self:
        """Train the model.

        X holds texts: a list, an array or a Series. It may also be a DataFrame or a list of dicts, with the
        text in "text". y holds a label for each row, a list of labels for each row, or a 0/1 matrix with a
        column for each label. A row whose label is None or NaN is unlabelled.
        """
        with self._working():
            self._classifier, self._targets = models.fit(X, y, vars(self))
        return self

    @property
    def classes_(self) -> Array:
        """The labels, sorted, in the order of the columns of `predict_proba`."""
        self._fitted()
        return self._targets.classes

    def predict(self, X: Any, *, min_score: float | None = None, reject_rate: float | None = None) -> Array:
        """The label of each document, in the form that y had in `fit`.

        Every document gets an answer, as scikit-learn expects. If you give `min_score` or `reject_rate`, even
        as 0, a document gets None where `nep predict` gives null. See `answer` for their meaning.
        """
        with_none = min_score is not None or reject_rate is not None
        found = self._ask(X, lambda answers: self._targets.predictions(answers, with_none), min_score, reject_rate)
        return np.concatenate(found) if found else self._targets.no_predictions()

    def predict_proba(self, X: Any) -> Array:
        """The calibrated probabilities, with a row for each document and a column for each of `classes_`."""
        found = self._ask(X, lambda answers: self._targets.probabilities(answers))
        return np.concatenate(found) if found else np.zeros((0, len(self.classes_)))

    def answer(
        self,
        X: Any,
        *,
        min_score: float | None = None,
        reject_rate: float | None = None,
        scores: bool = False,
        top_k: int | None = None,
        explain: int | None = None,
    ) -> list[dict[str, Any]]:
        """For each document, a dict of the fields that `nep predict` adds: "pred", "score" and any that you ask for.

        "pred" is None for a document with nothing that the model knows.

        Parameters
        ----------
        min_score : a number from 0 to below 1
            Also give None where the score is below this.
        reject_rate : a number from 0 to below 1
            Also give None to documents unlike the training data. 0.05 refuses about 5% of normal documents.
        scores : bool
            Add "scores", the probability of every label.
        top_k : a whole number
            Add "top", this many of the likeliest labels.
        explain : a whole number
            Add "why", this many of the words that did most for the answer.
        """
        with self._working():
            asked = _checked(min_score=min_score, reject_rate=reject_rate, top_k=top_k, explain=explain)
            return models.answer(self._fitted(), X, Request(scores=bool(scores), **asked))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label. A row with several is right only if all of them are."""
        predicted = self.predict(X)
        with python_errors():
            return self._targets.accuracy(predicted, y, sample_weight)

    def save(self, path: models.Path) -> None:
        """Write the model file that `nep predict` and `nepcli.load` read. An old file is replaced all at once."""
        models.save(self._fitted(), path)

    def _ask(
        self, X: Any, keep: Callable[[Answers], Array], min_score: float | None = None, reject_rate: float | None = None
    ) -> list[Array]:
        """What `keep` takes from the answers to each batch of documents."""
        classifier = self._fitted()
        with self._working():
            asked = _checked(min_score=min_score, reject_rate=reject_rate)
            return models.for_batches(classifier, X, lambda _, inputs: keep(classifier.answer(inputs, **asked)))

    def _fitted(self) -> Classifier:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TextClassifier is not fitted yet. Call fit first, or use nepcli.load.")
        return self._classifier

    @contextmanager
    def _working(self) -> Iterator[None]:
        with python_errors():
            limit = None if self.n_jobs in (None, -1) else parse_value("n_jobs", whole(1, 1024), self.n_jobs)
            with parallel.limited_to(limit) if limit else nullcontext():
                yield

    def __sklearn_is_fitted__(self) -> bool:
        return "_classifier" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model as its file, which later versions of nep can read."""
        state = dict(super().__getstate__())
        if "_classifier" in state:
            state["_saved"] = to_bytes(state.pop("_classifier").save), state.pop("_targets").matrix_columns
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict.fromkeys(fields_of(*TRAIN_SETTINGS)) | state  # an old pickle lacks the newer options
        content, matrix_columns = state.pop("_saved", (None, None))
        super().__setstate__(state)
        if content:
            self._classifier = models.from_bytes(content)
            self._targets = models.targets_of(self._classifier, matrix_columns)


def _checked(**asked: Any) -> dict[str, Any]:
    """The options of a prediction that are given."""
    return {
        name: parse_value(name, whole() if name in ("top_k", "explain") else FRACTION, value)
        for name, value in asked.items()
        if value is not None
    }


def load(path: models.Path) -> TextClassifier:
    """Open a model file from `nep train` or `TextClassifier.save`. Its parameters show the model's own settings."""
    classifier = models.load(path)
    model = TextClassifier(**models.parameters_of(classifier))
    model._classifier, model._targets = classifier, models.targets_of(classifier)
    return model
