"""scikit-learn's y: reading its forms, and giving answers back in the same form."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from nepcli.api.values import described, is_frame, plain, rows_of
from nepcli.arrays import Array
from nepcli.features.labels import Label, label_key, label_keys
from nepcli.pipeline.decisions import Answers


def read_labels(y: Any, count: int, known: list[Label] | None = None) -> tuple[list[Any], list[Label] | None]:
    """Each row's label, list of labels or None. If y is a 0/1 matrix, also the labels that its columns stand for.

    Those are a DataFrame's own names, or else the `known` labels of a fitted model, or else 0, 1, 2 and so on.
    """
    rows = rows_of(y.toarray() if hasattr(y, "toarray") else y, "y", "label")
    if len(rows) != count:
        raise ValueError(f"X has {count:,} rows, but y has {len(rows):,}. Give one label, or list of labels, a row.")
    columns = None
    if _is_matrix(rows):
        columns = [_column_label(name) for name in y.columns] if is_frame(y) else known or list(range(len(rows[0])))
        if len(columns) != len(rows[0]):
            raise ValueError(f"y has {len(rows[0]):,} columns, but the model has {len(columns):,} labels.")
        rows = [None if None in row else list(compress(columns, row)) for row in rows]
    elif len(getattr(y, "shape", ())) == 2 and any(type(row) is list and not _is_text(row) for row in rows):
        raise ValueError("y is a matrix, so it must hold only 0 and 1. For a row without labels, make it all NaN.")
    for number, row in enumerate(rows):
        for label in row if type(row) is list else (row,):
            if label is not None and type(label) not in (str, int, float, bool, Decimal):
                raise TypeError(
                    f"row {number} of y holds {described(label)}. A label must be a string, a number or a boolean."
                )
    return rows, columns


def _is_matrix(rows: list[Any]) -> bool:
    width = len(rows[0]) if rows and type(rows[0]) is list else 0
    return width > 1 and all(
        type(row) is list and len(row) == width and width in (row.count(0) + row.count(1), row.count(None))
        for row in rows
    )


def _is_text(row: list[Any]) -> bool:
    return all(item is None or type(item) is str for item in row)


def _column_label(name: Any) -> Label:
    label = plain(name)
    return label if isinstance(label, Label) else str(name)


def _as_array(labels: list[Label]) -> Array:
    """Numbers and booleans get NumPy's own types, which scikit-learn's metrics need."""
    array = np.array(labels)
    return array if array.dtype.kind in "biuf" and array.tolist() == labels else np.array(labels, object)


@dataclass(frozen=True)
class Targets:
    """The form in which a fitted estimator answers."""

    learnt: list[Label]  # in the model's own order
    in_lists: bool
    matrix_columns: list[Label] | None = None

    @cached_property
    def labels(self) -> Array:
        """The label of each column of the probabilities. scikit-learn's metrics assume that labels are sorted."""
        if self.matrix_columns:
            return _as_array(self.matrix_columns)
        return _as_array(sorted(self.learnt, key=lambda label: (isinstance(label, str), label)))

    @property
    def classes(self) -> Array:
        # Scorers take any two classes for one yes-or-no question, unless each column lists its own two values.
        return np.array([[0, 1], [0, 1]]) if len(self.matrix_columns or ()) == 2 else self.labels

    @cached_property
    def _places(self) -> Array:
        """The model's number for each of `labels`, or -1 for a column of y that no training row had."""
        numbers = {label_key(label): number for number, label in enumerate(self.learnt)}
        return np.array([numbers.get(label_key(label), -1) for label in self.labels.tolist()])

    @cached_property
    def _learnt_array(self) -> Array:
        return _as_array(self.learnt)

    def _in_order(self, table: Array) -> Array:
        ordered: Array = table[:, self._places] * (self._places >= 0)
        return ordered

    def probabilities(self, answers: Answers) -> Array:
        table = self._in_order(answers.probabilities).astype(np.float64)
        # The model rounds to six decimals, and scikit-learn's metrics check that a row adds up to 1.
        return table if answers.decided.ndim == 2 else table / table.sum(1, keepdims=True)

    def predictions(self, answers: Answers, with_none: bool) -> Array:
        """A row without an answer gets None if `with_none`, and otherwise the model's best guess."""
        is_multilabel = answers.decided.ndim == 2
        if self.matrix_columns:
            guessed = answers.best[:, None] == np.arange(len(self.learnt))
            matrix = self._in_order(answers.decided if is_multilabel else guessed).astype(int)
            return matrix * answers.answered[:, None] if with_none else matrix
        if is_multilabel:
            best_first = np.argsort(-answers.probabilities, axis=1, kind="stable")
            rows = zip(best_first, np.take_along_axis(answers.decided, best_first, 1), strict=True)
            found = np.fromiter(([self.learnt[n] for n in order[chosen]] for order, chosen in rows), object)
        elif self.in_lists:
            found = np.fromiter(([self.learnt[number]] for number in answers.best), object)
        else:
            found = self._learnt_array[answers.best]
        if with_none:
            found = found.astype(object)
            found[~answers.answered] = None
        return found

    def no_predictions(self) -> Array:
        """What `predictions` gives for no rows."""
        if self.matrix_columns:
            return np.zeros((0, len(self.matrix_columns)), int)
        return np.zeros(0, object if self.in_lists else self.labels.dtype)

    def accuracy(self, predicted: Array, y: Any, weights: Any) -> float:
        """Unlike scikit-learn's, this takes lists of labels, skips unlabelled rows, and merges spellings."""
        truth, _ = read_labels(y, len(predicted), self.labels.tolist())
        answers = (
            [list(compress(self.labels.tolist(), row)) for row in predicted]
            if self.matrix_columns
            else predicted.tolist()
        )
        keys = [set(label_keys(row)) for row in truth]
        right = np.array([set(label_keys(answer)) == wanted for answer, wanted in zip(answers, keys, strict=True)])
        labelled = np.array([bool(wanted) or row == [] for wanted, row in zip(keys, truth, strict=True)])
        if not labelled.any():
            raise ValueError("no row of y has a label, so there is nothing to score.")
        return float(np.average(right[labelled], weights=None if weights is None else np.asarray(weights)[labelled]))
