"""`eval`, checked against scikit-learn."""

import json

import numpy as np
import pytest
from helpers import assert_fails, call, jsonl, parse
from pytest import approx
from sklearn import metrics as sk


def rows(truth, pred):
    return jsonl({"label": label, "pred": guess} for label, guess in zip(truth, pred, strict=True))


def evaluate(data, *options):
    (metrics,) = parse(call("eval", *options, input=data).stdout)
    return metrics


SEVEN_OF_TEN = rows(["Spam"] * 4 + ["ham"] * 6, ["Spam"] * 3 + ["ham"] * 5 + ["Spam"] * 2)


@pytest.mark.parametrize(("seed", "beta"), [(0, 0.5), (1, 1), (2, 2)])
def test_rates_agree_with_scikit_learn(seed, beta):
    """One label is never predicted, another is never true, and some answers are null."""
    random, labels = np.random.default_rng(seed), list("abcde")
    truth = random.choice(list("abcd"), 200, p=[0.6, 0.25, 0.1, 0.05])
    pred = np.where((random.random(200) < 0.6) & (truth != "d"), truth, random.choice(list("abce-"), 200))
    found = evaluate(rows(truth.tolist(), [None if guess == "-" else guess for guess in pred.tolist()]), "--beta", beta)

    assert (found["n"], found["labels"]) == (200, labels)
    assert found["accuracy"] == approx(sk.accuracy_score(truth, pred))
    assert found["confusion"] == sk.confusion_matrix(truth, pred, labels=[*labels, "-"])[:-1].tolist()
    for average in (None, "macro", "micro", "weighted"):
        options = {"labels": labels, "average": average, "zero_division": 0}
        *expected, _ = sk.precision_recall_fscore_support(truth, pred, beta=beta, **options)
        expected.append(sk.f1_score(truth, pred, **options))
        for name, value in zip(("precision", "recall", "fbeta", "f1"), expected, strict=True):
            ours = found[f"{average}_{name}"] if average else [found["per_label"][label][name] for label in labels]
            assert ours == approx(value)
    for label, matrix in zip(labels, sk.multilabel_confusion_matrix(truth, pred, labels=labels), strict=True):
        assert [found["per_label"][label][name] for name in ("tn", "fp", "fn", "tp")] == matrix.ravel().tolist()


@pytest.mark.parametrize("labels", [["a", "b", "c"], [0, 1, 2], [0.0, 1.0, 2.0], [False, True]], ids=str)
def test_losses_agree_with_scikit_learn(labels):
    random = np.random.default_rng(0)
    scores, truth = random.dirichlet(np.ones(len(labels)), 50), random.integers(len(labels), size=50)
    keys = [str(label).lower() for label in labels]
    records = (
        {"label": labels[true], "pred": labels[row.argmax()], "scores": dict(zip(keys, row.tolist(), strict=True))}
        for true, row in zip(truth, scores, strict=True)
    )
    found = evaluate(jsonl(records))
    assert found["log_loss"] == approx(sk.log_loss(truth, scores))
    assert found["rmse"] == approx(sk.mean_squared_error(np.eye(len(labels))[truth], scores) ** 0.5)


def test_the_two_way_view():
    expected = {"tp": 3, "fn": 1, "fp": 2, "tn": 4, "tpr": 3 / 4, "tnr": 4 / 6, "g_mean": 0.5**0.5, "label": "Spam"}
    view = evaluate(SEVEN_OF_TEN, "--positive", " SPAM")["positive"]
    assert {name: view[name] for name in expected} == approx(expected)
    assert_fails(call("eval", "--positive", "eggs", input=SEVEN_OF_TEN, check=False), 1, "eggs", "ham")


@pytest.mark.parametrize(("label", "typed"), [(1, "1"), (1.0, "1"), (1.0, "1.0"), (True, "True")])
def test_positive_names_a_label_of_any_type(label, typed):
    assert evaluate(rows([label, "x"], [label, label]), "--positive", typed)["positive"]["fp"] == 1


@pytest.mark.parametrize(("beta", "limit"), [("1e200", "recall"), ("1e-200", "precision")])
def test_an_extreme_beta(beta, limit):
    found = evaluate(SEVEN_OF_TEN, "--beta", beta)
    assert found["macro_fbeta"] == approx(found[f"macro_{limit}"])


def test_labels_are_merged_and_unlabelled_rows_counted():
    data = rows(["Sports", "sports ", "Sports", 1, "1", None, " "], ["SPORTS"] * 3 + ["1", 1, "x", "x"])
    result = call("eval", input=data)
    assert parse(result.stdout)[0].items() >= {"n": 5, "accuracy": 1, "labels": [1, "Sports"]}.items()
    assert b"left out 2" in result.stderr and b"merged" in result.stderr


def test_a_label_that_training_never_saw_is_an_error_in_the_matrix(model):
    predictions = call("predict", model, "--scores", input=jsonl([{"text": "सेयर बजार बढ्यो", "label": "new"}])).stdout
    found = evaluate(predictions)
    assert (found["accuracy"], found["labels"], found["confusion"]) == (0, ["new", "अर्थ"], [[0, 1], [0, 0]])


def test_only_nulls():
    assert evaluate(rows("ab", [None, None]))["confusion"] == [[0, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"label": "a"}, "nep predict"),
        ({"pred": "a"}, '"label"'),
        ({"label": "a", "pred": {}}, '"pred"'),
        ({"label": "a", "pred": "a", "scores": {"a": 2}}, "probability"),
    ],
)
def test_records_that_cannot_be_scored(record, cause):
    assert_fails(call("eval", input=jsonl([record]), check=False), 1, cause)


@pytest.mark.parametrize(
    ("requirement", "status"),
    [
        ("accuracy=0.7", 0),
        ("accuracy >= 0.7", 0),
        ("accuracy=0.71", 1),
        ("accuracy<=0.6", 1),
        ("per_label.spam.recall=0.75", 0),
        ("per_label.Spam.fp=2", 0),
        ("per_label.Spam.fp=1", 1),
        ("per_label.eggs.f1=0.5", 2),
        ("log_loss=1", 2),
        ("accuracy", 2),
        ("accuracy=nan", 2),
        ("accuracy=70%", 2),
    ],
)
def test_require(requirement, status):
    result = call("eval", "--require", "n=1", "--require", requirement, input=SEVEN_OF_TEN, check=False)
    assert result.returncode == status
    assert bool(result.stdout) == (status < 2)


def test_a_requirement_met_exactly_is_met():
    """The recalls are 0.1 and 0.7, whose mean in floating point is just under 0.4."""
    evaluate(rows("a" * 10 + "b" * 10, "a" + "b" * 16 + "aaa"), "--require", "macro_recall=0.4")


def test_a_failed_requirement_writes_no_file_for_make_to_trust(tmp_path):
    result = call("eval", "--require", "accuracy=0.9", "-o", tmp_path / "out", input=SEVEN_OF_TEN, check=False)
    assert_fails(result, 1, "accuracy is 0.7", "0.9")
    assert not (tmp_path / "out").exists()


def test_the_table_shows_labels_as_typed(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    labels = ["खेलकुद", "स्वास्थ्य", "[/quote]", "[bold]x", "<script>", "=1+1", "$x$", ":smile:"]
    data = rows([*labels, "\x1b[2J"], [*labels, None])
    table = call("eval", "--format", "table", "--positive", "[/quote]", input=data).stdout.decode()
    assert all(table.count(label) >= 2 for label in labels)
    assert "88.9%" in table and "\x1b" not in table


def test_rows_of_scores_may_differ_in_width_and_order(monkeypatch):
    monkeypatch.setattr("nepcli.evaluation.predictions.SCORED_AT_ONCE", 3)
    scores = [{"a": 0.5, "b": 0.5}, {"b": 0.75, "a": 0.25}, {"a": 0.8, "b": 0.2}, {"c": 0.6, "b": 0.3, "a": 0.1}] * 2
    found = evaluate(jsonl({"label": "a", "pred": "a", "scores": row} for row in scores))
    assert found["log_loss"] == approx(-np.log([0.5, 0.25, 0.8, 0.1]).mean())


SCORED = [
    {"label": "ab"[n % 2], "pred": "a", "score": 0.5 + n / 20, "scores": {"a": 0.5 + n / 20, "b": 0.5 - n / 20}}
    for n in range(8)
]


def test_scores_may_be_strings_as_csv_gives_them_back():
    as_text = [row | {"score": str(row["score"]), "scores": json.dumps(row["scores"])} for row in SCORED]
    assert evaluate(jsonl(as_text)) == evaluate(jsonl(SCORED))
    wrong = parse(call("eval", "--errors", input=jsonl(as_text)).stdout)
    assert [row["score"] for row in wrong] == ["0.85", "0.75", "0.65", "0.55"]


@pytest.mark.parametrize("score", ["high", 7, "-0.1", True, [0.5], "inf"])
def test_a_score_that_is_no_probability_is_refused(score):
    assert_fails(call("eval", input=jsonl([SCORED[0] | {"score": score}]), check=False), 1, "line 1", '"score"')


@pytest.mark.parametrize("blank", [{}, {"score": "", "scores": ""}, {"score": None, "scores": None}])
def test_rows_without_scores_are_counted_and_the_rest_are_measured(blank):
    result = call("eval", input=jsonl([{"label": "a", "pred": "a", **blank}, *SCORED]))
    whole = evaluate(jsonl(SCORED))
    assert all(parse(result.stdout)[0][key] == whole[key] for key in ("calibration_error", "log_loss", "rmse"))
    assert b'1 of 9 rows have no "score"' in result.stderr and b'1 of 9 rows have no "scores"' in result.stderr


def test_one_fold_has_no_deviation_and_mixed_rows_have_a_note():
    folded = [row | {"fold": 1, "_nep": {"predicted": ["fold"]}} for row in SCORED]
    line = evaluate(jsonl(folded))
    assert line["folds"]["accuracy"]["std"] is None and call("report", input=jsonl([line]))
    assert b"deviation" not in call("eval", "--format", "table", input=jsonl(folded)).stdout
    assert b"8 of 16 rows do not come from nep crossval" in call("eval", input=jsonl(folded + SCORED)).stderr


LISTED = [row | {"label": [row["label"]], "pred": [row["pred"]]} for row in SCORED]


def test_lists_of_one_label_are_plain_labels():
    refused = {"label": "a", "pred": None, "score": 0, "scores": {"a": 0.5, "b": 0.5}}
    assert evaluate(jsonl([*LISTED, refused | {"label": ["a", "A"]}])) == evaluate(jsonl([*SCORED, refused]))


@pytest.mark.parametrize(
    "sign",
    [
        {"label": ["a", "b"]},
        {"label": []},
        {"pred": []},
        {"scores": {"a": 0.9, "b": 0.6}},
        {"_nep": {"multilabel": True}},
    ],
)
def test_what_makes_data_multilabel(sign):
    records = [*LISTED, LISTED[0] | sign]
    found = evaluate(jsonl(records))
    truth = [label in row["label"] for row in records for label in "ab"]
    assert "hamming_loss" in found
    assert found["log_loss"] == approx(sk.log_loss(truth, [row["scores"][label] for row in records for label in "ab"]))
