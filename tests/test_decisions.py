"""Which labels are answered: rare ones neither never nor always, whatever else the training file holds."""

import random

import numpy as np
import pytest
from helpers import NEWS, TEST, assert_fails, call, chain, jsonl, parse, passengers, predict, score

from nepcli.features.similar_names import similar_pairs
from nepcli.pipeline.decisions import DecisionRule

FILLER = [f"{a}{b}{c}" for a in ("ba", "ko", "mi", "tu") for b in "lmnrs" for c in ("an", "eg", "ip", "od", "us")]


def rare_topic(count, seed):
    """One row in 50 is rare. Most of those say "wicket", but so do more of the others, in all."""
    rng = random.Random(seed)
    rows = []
    for row in range(count):
        label = "rare" if row % 50 == 0 else ["left", "right"][row % 2]
        cue = ["wicket"] * (rng.random() < (0.9 if label == "rare" else 0.04))
        side = ["left", "right"][rng.randrange(2)] if label == "rare" else label
        rows.append({"text": " ".join([*rng.sample(FILLER, 6), *cue, side]), "label": label})
    return jsonl(rows)


@pytest.mark.parametrize("kind", ["linear", "logreg", "nb"])
def test_a_rare_label_is_answered_and_the_class_weight_moves_the_decision(trained, kind):
    test, found = rare_topic(5000, 1), {}
    for weight in ("none", "soft", "balanced"):
        model = trained(rare_topic(3000, 0), "-m", kind, "--features", "word", "--class-weight", weight)
        answers = predict(model, test, "--scores", "--top-k", 3)
        found[weight] = parse(call("eval", input=jsonl(answers)).stdout)[0]["per_label"]["rare"]
        assert sum(answer["scores"]["rare"] for answer in answers) == pytest.approx(100, rel=0.35)
        for answer in answers:
            assert answer["score"] == answer["scores"][answer["pred"]]
            assert [top["score"] for top in answer["top"]] == sorted(answer["scores"].values(), reverse=True)
    assert found["none"]["recall"] < found["soft"]["recall"] < found["balanced"]["recall"]
    assert found["soft"]["f1"] > 0.3 and found["balanced"]["recall"] > 0.6


def test_a_tag_that_cannot_be_learnt_is_not_answered_everywhere(trained):
    rng = random.Random(0)
    rows = [row | {"label": [row["label"], *["stray"] * (rng.random() < 0.04)]} for row in parse(NEWS)]
    answers = predict(trained(jsonl(rows)), TEST, "--scores")
    assert sum("stray" in answer["pred"] for answer in answers) <= 5
    assert all(answer["score"] == answer["scores"][answer["pred"][0]] for answer in answers)
    assert np.mean([answer["pred"][0] == answer["label"] for answer in answers]) > 0.9


@pytest.mark.parametrize("balance", ["soft", "balanced"])
def test_no_label_is_answered_far_more_often_than_it_occurs(balance):
    rng = np.random.default_rng(0)
    probabilities = np.stack([rng.random(4000), rng.uniform(0.04, 0.06, 4000)], 1)
    rule = DecisionRule.fit(probabilities, np.zeros(0), rng.random((4000, 2)) < probabilities, True, balance)
    assert rule.choose(probabilities)[probabilities[:, 0] > 0.1, 1].mean() < 0.12


def test_a_foreign_text_does_not_get_the_rarest_label(trained):
    foreign = jsonl([{"text": "left एक दुई तीन चार पाँच छ सात आठ नौ दश एघार बाह्र तेह्र"}])
    assert predict(trained(rare_topic(1000, 0)), foreign)[0]["pred"] == "left"


@pytest.mark.parametrize("stages", [["train"], ["vectorize", "train"], ["train -m knn"]])
def test_labels_in_lists_of_one_give_the_plain_answers_in_lists(tmp_path, stages):
    found = []
    for data in (NEWS, jsonl(row | {"label": [row["label"]]} for row in parse(NEWS))):
        (model := tmp_path / "model").write_bytes(chain(*stages, input=data))
        found.append(predict(model, TEST))
    assert [([plain["pred"]], plain["score"]) for plain in found[0]] == [(r["pred"], r["score"]) for r in found[1]]


@pytest.mark.parametrize("label, multilabel", [(["a", "b"], True), ([], True), (["a", "A"], False), (None, False)])
def test_only_a_list_of_two_or_none_makes_data_multi_label(label, multilabel):
    rows = jsonl({"text": "x", "label": value} for value in (["a"], ["b"], label))
    assert parse(call("info", input=rows).stdout)[0]["multilabel"] == multilabel


@pytest.mark.parametrize("stages", [["train"], ["vectorize", "train"], ["train -m nb -m forest --trees 5"]])
def test_rows_without_a_label_change_no_answer(tmp_path, stages):
    rng = random.Random(0)
    archive = [{"text": " ".join(rng.choices([*FILLER, "खेल", "बजार"], k=3000))} for _ in range(20)]
    archive += [{"text": row["text"]} for row in parse(TEST)]
    found = []
    for data in (NEWS, jsonl(archive) + NEWS):
        (model := tmp_path / "model").write_bytes(chain(*stages, input=data))
        found.append(predict(model, TEST, "--scores"))
    assert found[0] == found[1]


def test_a_model_predicts_the_partly_labelled_vectors_that_it_came_from(trained):
    data = NEWS + jsonl({"text": row["text"]} for row in parse(TEST))
    model = trained(vectors := call("vectorize", input=data).stdout)
    assert [r["score"] for r in predict(model, vectors)] == [r["score"] for r in predict(model, data)]


@pytest.mark.parametrize(
    "spellings",
    [("सोच", "स\u093e\u0947च"), ("आज", "अ\u093eज"), ("वडा १", "वडा 1"), ("R&D", "R&amp;D"), ("men's", "men’s")],
)
def test_labels_that_cleaning_spells_alike_are_one(spellings):
    rows = jsonl({"text": "x", "label": label} for label in (*spellings, spellings[0]))
    assert parse(call("info", input=rows).stdout)[0]["labels"] == {spellings[0]: 3}


@pytest.mark.parametrize(
    "pair", [("***", "****"), ("AAA", "AAAA"), ("http://a.example", "http://b.example"), ("<b>", "<i>")]
)
def test_labels_that_cleaning_would_destroy_stay_apart(pair):
    rows = jsonl({"text": "x", "label": label} for label in pair)
    assert len(parse(call("info", input=rows).stdout)[0]["labels"]) == 2


@pytest.mark.parametrize(
    "usual, odd", [("Sports", "Sport"), ("Sports", "Sports."), ("राजनीति", "राजनिति"), ("Politics", "Politcs")]
)
def test_similar_labels_are_kept_apart_with_a_note(usual, odd):
    result = call("vectorize", input=jsonl({"text": "x", "label": label} for label in [usual] * 12 + [odd] * 2))
    assert f'"{usual}" (12) and "{odd}" (2)' in result.stderr.decode()


def test_labels_that_differ_on_purpose_get_no_note():
    names = ["1", "-1", "class1", "class2", "a", "a-", "c", "c++", "b", "positive", "negative", "happy", "unhappy"]
    assert similar_pairs(names, [100, 1] * 6 + [1]) == []


def test_a_column_that_the_first_records_lack_is_a_missing_value_at_any_speed(trained, monkeypatch):
    model = trained(jsonl(passengers(200, 0)), "--columns", "sex,age")
    rows = [{"sex": "male"}] * 3 + passengers(5, 1)
    whole = predict(model, jsonl(rows))
    monkeypatch.setattr("nepcli.streams.records.BLOCK_BYTES", 16)
    monkeypatch.setattr("nepcli.streams.records.MAX_BATCH_RECORDS", 1)
    assert predict(model, jsonl(rows)) == whole and score(model, jsonl(rows))["n"] == 5
    assert_fails(call("predict", model, input=jsonl(rows[:3]), check=False), 1, '"age"')


def test_a_sweep_with_a_network_ranks_a_small_corpus_on_every_row():
    lines = parse(call("sweep", "-j", 1, "--grid", "model=linear,mlp", "--epochs", 2, input=NEWS).stdout)
    assert [line["validation"]["n"] for line in lines] == [240, 240]
    assert "validation_loss" in lines[1]["curve"][0]


def test_a_row_that_the_model_does_not_know_still_has_its_best_guess():
    rule = DecisionRule(False, None, np.zeros(2), True, np.zeros(0))
    answers = rule.decide(np.array([[0.2, 0.8]]), np.zeros(1), np.zeros(1))
    assert (answers.best[0], answers.answered[0], answers.confidence[0]) == (1, False, 0)


def test_a_column_that_is_too_large_is_named(trained):
    model = trained(jsonl(passengers(50, 0)), "--columns", "age")
    assert_fails(call("predict", model, input=b'{"age": 1e999}', check=False), 1, '"age"', "too large")
