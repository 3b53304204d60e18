"""Cross-validation, and what `eval` says of its predictions and of two models."""

import random
from collections import Counter

import pytest
from helpers import NEWS, TEST, assert_fails, call, chain, jsonl, parse
from scipy.stats import binomtest

from nepcli.pipeline import training_set

RECORDS = parse(NEWS)
QUICK = "crossval --features word,prefix"


def evaluate(records, *options):
    return parse(call("eval", *options, input=jsonl(records)).stdout)[0]


def test_every_row_is_predicted_once_in_stratified_folds():
    found = parse(chain(f"{QUICK} --folds 4", input=NEWS + jsonl([{"id": "x", "text": "फुटबल खेल"}])))
    assert [(r["id"], r["text"]) for r in found[:-1]] == [(r["id"], r["text"]) for r in RECORDS]
    assert found[-1]["pred"] == "खेलकुद"
    assert set(Counter((record["fold"], record["label"]) for record in found[:-1]).values()) == {10}
    metrics = evaluate(found)
    assert metrics["accuracy"] > 0.85 and metrics["folds"]["n"] == 4
    assert metrics["folds"]["accuracy"]["mean"] == pytest.approx(metrics["accuracy"])


def test_vectors_give_the_same_predictions_as_records():
    from_vectors = parse(chain("vectorize --features word,prefix", "crossval", input=NEWS))
    from_records = parse(chain(QUICK, input=NEWS))
    assert [(r["id"], r["pred"], r["score"]) for r in from_vectors] == [
        (r["id"], r["pred"], r["score"]) for r in from_records
    ]


@pytest.mark.parametrize("options", ["", "--group paper"])
def test_copies_never_leak_into_training(options):
    rng = random.Random(0)
    noise = [record | {"label": rng.choice("abcd")} for record in RECORDS]
    found = parse(chain(f"{QUICK} {options}", input=jsonl(r | {"paper": rng.randrange(10)} for r in noise * 2)))
    assert evaluate(found)["accuracy"] < 0.4
    together = "paper" if options else "id"
    assert len({(record[together], record["fold"]) for record in found}) == len({record[together] for record in found})


def test_the_vocabulary_is_learnt_without_the_held_out_rows(monkeypatch):
    sizes, fit = [], training_set.fit_transform
    monkeypatch.setattr(
        training_set, "fit_transform", lambda corpus, settings: sizes.append(len(corpus)) or fit(corpus, settings)
    )
    chain(QUICK, input=NEWS)
    assert sizes == [192] * 5


def test_too_few_groups_is_an_error():
    records = jsonl(record | {"paper": n % 3} for n, record in enumerate(RECORDS))
    assert_fails(call("crossval", "--group", "paper", input=records, check=False), 1, "3 groups", "--folds")


def test_errors_puts_planted_wrong_labels_first():
    planted = {record["id"] for record in RECORDS[::25] if record["label"] != "अर्थ"}
    spoiled = [record | {"label": "अर्थ"} if record["id"] in planted else record for record in RECORDS]
    wrong = parse(chain("crossval", "eval --errors", input=jsonl(spoiled)))
    assert all(record["pred"] != record["label"] for record in wrong)
    assert [record["score"] for record in wrong] == sorted((record["score"] for record in wrong), reverse=True)
    assert len(planted & {record["id"] for record in wrong[: len(planted)]}) >= 0.7 * len(planted)


def outcomes(right):
    return [{"id": n, "label": n % 2, "pred": n % 2 if is_right else 1 - n % 2} for n, is_right in enumerate(right)]


def test_the_interval_is_that_of_a_proportion():
    low, high = evaluate(outcomes([n % 5 > 0 for n in range(400)]))["interval"]["accuracy"]
    assert (low, high) == pytest.approx((0.8 - 1.96 * 0.02, 0.8 + 1.96 * 0.02), abs=0.006)


def test_by_scores_each_group_and_name_names_the_line():
    records = [record | {"paper": "early" if record["id"] < 4 else "late"} for record in outcomes([1] * 5 + [0] * 3)]
    metrics = evaluate(records, "--by", "paper", "--name", "mine")
    assert metrics["name"] == "mine"
    assert {name: group["accuracy"] for name, group in metrics["by"]["groups"].items()} == {"early": 1, "late": 0.25}
    assert_fails(call("eval", "--by", "papr", input=jsonl(records), check=False), 1, '"papr"')


def test_against_pairs_rows_by_id_and_agrees_with_scipy(tmp_path):
    ours, theirs = outcomes([n >= 5 for n in range(100)]), outcomes([n < 80 for n in range(100)])
    (other := tmp_path / "other.jsonl").write_bytes(jsonl(theirs[::-1]))
    against = evaluate(ours, "--against", other)["against"]
    assert (against["wins"], against["losses"]) == (20, 5)
    assert against["p_value"] == pytest.approx(binomtest(5, 25).pvalue)
    assert 0 < against["accuracy"]["interval"][0] < against["accuracy"]["difference"] == pytest.approx(0.15)
    assert b"the models differ" in call("eval", "--against", other, "--format", "table", input=jsonl(ours)).stdout
    assert_fails(call("eval", "--against", other, input=jsonl(ours[1:]), check=False), 1, "same rows")


def test_a_later_prediction_replaces_the_fold_too(model):
    assert "fold" not in parse(chain(QUICK, ["predict", model], input=TEST))[0]


def test_against_pairs_rows_without_id_or_text_by_their_columns(tmp_path):
    rows = [{"age": row.pop("id"), **row} for row in outcomes([n % 3 for n in range(30)])]
    (other := tmp_path / "other.jsonl").write_bytes(jsonl(rows[::-1]))
    assert evaluate(rows, "--against", other)["against"]["wins"] == 0


def test_calibrating_on_fewer_rows_hardly_changes_the_answers(monkeypatch):
    full = parse(call("crossval", input=NEWS).stdout)
    monkeypatch.setattr("nepcli.studies.crossval.ENOUGH_TO_CALIBRATE", 1)
    brief = parse(call("crossval", input=NEWS).stdout)
    assert sum(ours["pred"] != theirs["pred"] for ours, theirs in zip(brief, full, strict=True)) <= 2
    assert [record["score"] for record in brief] != [record["score"] for record in full]


def test_a_table_may_start_with_a_file_of_null_texts(tmp_path):
    for name, text in (("first", None), ("second", "some words")):
        (tmp_path / name).write_bytes(jsonl({"text": text, "x": n, "label": n > 9} for n in range(20)))
    found = parse(call("crossval", "--columns", "x", "--folds", 2, tmp_path / "first", tmp_path / "second").stdout)
    assert [record["text"] for record in found] == [None] * 20 + ["some words"] * 20


@pytest.mark.parametrize("command", ["crossval", "split --test-out {}", "split --stable --test-out {}"])
def test_the_text_itself_may_be_the_group(command, tmp_path):
    rows = [{"text": f"word{n % 2} other{n}", "label": n % 2} for n in range(30)]
    found = parse(call(*command.format(tmp_path / "test").split(), "--group", "text", input=jsonl(rows)).stdout)
    assert len(found) > 15 and {record["text"] for record in found} <= {row["text"] for row in rows}
