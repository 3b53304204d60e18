"""What `train` checks, how it treats labels, and that it repeats itself."""

from collections import Counter

import numpy as np
import pytest
from helpers import NEWS, TEST, arrays_of, assert_fails, call, chain, description_of, jsonl, parse

WORDS = ["cricket goal", "shares bank", "vote party"]


def corpus(*groups):
    """Rows about one topic for each group of labels."""
    pairs = [(words, label) for words, labels in zip(WORDS, groups, strict=False) for label in labels]
    return jsonl({"text": f"{words} {number}", "label": label} for number, (words, label) in enumerate(pairs))


def predictions(tmp_path, data):
    call("train", "-o", tmp_path / "model", input=data)
    return [record["pred"] for record in parse(call("predict", tmp_path / "model", input=data).stdout)]


def weights(archive):
    return {name: array.tobytes() for name, array in arrays_of(archive).items() if name != "nep"}


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["SPORTS", "sports ", "Sports", "Sports"], "Sports"),
        (["1", 1, 1, 1.0], 1),
        (["\u095b", "\u091c\u093c", "\u091c\u093c\u200d", "\u091c\u093c"], "\u091c\u093c"),
    ],
)
def test_spellings_of_a_label_are_merged_and_reported(spellings, name):
    result = call("train", input=corpus(spellings, ["\U0010ffff"] * 4))
    assert description_of(result.stdout)["labels"] == [name, "\U0010ffff"]
    assert b"merged" in result.stderr


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (0.5, 2.0), ("007", "7"), ("null", "NA"), (10**24, 2)])
def test_a_prediction_has_its_labels_type(tmp_path, labels):
    found = predictions(tmp_path, corpus([labels[0]] * 5, [labels[1]] * 5))
    assert list(map(repr, found)) == [repr(labels[0])] * 5 + [repr(labels[1])] * 5


def test_unlabelled_rows_are_left_out_and_counted():
    result = call("train", input=corpus(["a"] * 5, ["b"] * 5, [None, "", " \t"]) + b'{"text": "x"}')
    assert b"left out 4 rows" in result.stderr and description_of(result.stdout)["labels"] == ["a", "b"]


@pytest.mark.parametrize("options", [[], ["--validation-size", 0.5]])
def test_sorted_input_and_a_label_with_one_row(tmp_path, options):
    data = corpus(["a"] * 20, ["b"] * 20, ["c"])
    call("train", *options, "-o", tmp_path / "model", input=data)
    assert parse(chain(["predict", tmp_path / "model"], "eval", input=data))[0]["accuracy"] == 1


def test_one_row_a_label_is_enough(tmp_path):
    assert predictions(tmp_path, corpus(["a"], ["b"])) == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (corpus([None, ""]), '"label"'),
        (corpus(["a", "A "]), "two labels"),
        (corpus(range(200)), "looks like an id"),
        (corpus(["a", {"b": 1}]), "line 2"),
        (corpus(["a", "b" * 2000]), "Is it the text?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_labels_that_cannot_be_learnt(data, cause):
    assert_fails(call("train", input=data, check=False), 1, cause)


@pytest.mark.parametrize(
    "options", ["--lr 0.1", "--hidden 8", "--trees 5", "--validation-size 1", "--seed -1", "--cost nan", "-m bert"]
)
def test_an_unused_or_impossible_option_is_bad_usage(options):
    assert_fails(call("train", *options.split(), input=NEWS, check=False), 2, options.split()[0])


@pytest.mark.parametrize("options", ["", "--validation-size 0.3"])
def test_copies_do_not_leak_into_validation(options):
    """The labels are noise, so only a copy on the training side could give them away."""
    random = np.random.default_rng(0)
    rows = [{"text": f"w{random.bytes(8).hex()}", "label": number % 2} for number in range(150)]
    copies = [row | {"text": f"<p>{row['text'].upper()}</p>"} for row in rows]
    assert parse(chain(f"train {options}", "eval", input=jsonl(rows + copies * 2)))[0]["accuracy"] < 0.7


def test_validation_is_stratified_and_said_to_be_validation():
    result = call("eval", input=chain("train --validation-size 0.25", input=NEWS))
    sizes = Counter(record["label"] for record in parse(NEWS))
    for label, rates in parse(result.stdout)[0]["per_label"].items():
        assert abs(rates["support"] - sizes[label] / 4) <= 1
    assert b"guided stopping and calibration" in result.stderr


def test_a_model_without_validation_rows_says_so():
    assert_fails(call("eval", input=chain("train --validation-size 0", input=TEST), check=False), 1, "nep predict")


def test_the_seed_decides_the_model(model):
    expected = weights(model.read_bytes())  # made by another process
    assert weights(chain("train --seed 0", input=NEWS)) == expected
    assert weights(chain("train --seed 1", input=NEWS)) != expected


@pytest.mark.parametrize("command", ["clean", "tokenize --stem", "vectorize", "train"])
def test_jobs_and_block_sizes_change_nothing(monkeypatch, command):
    expected = chain(f"{command} --jobs 1", input=NEWS)
    monkeypatch.setattr("nepcli.text.analysis.SLICE_CHARACTERS", 3000)
    monkeypatch.setattr("nepcli.text.analysis.SLICE_WORDS", 500)
    monkeypatch.setattr("nepcli.text.tokens.BLOCK_TOKENS", 512)
    found = chain(f"{command} --jobs 4", input=NEWS)
    assert weights(found) == weights(expected) if command == "train" else found == expected
