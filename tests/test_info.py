import pytest
from helpers import NEWS, SAMPLES, arrays_of, assert_fails, call, chain, jsonl, parse


def info(*args, input=b""):
    return parse(call("info", *args, input=input).stdout)[0]


def test_records_are_counted(tmp_path):
    records = [
        {"text": "नेपालले खेल जितेको छ", "label": "खेल"},
        {"text": "<b>नेपालले</b> खेल जितेको छ", "label": "देश"},
        {"text": "भारत ने मैच जीता है", "label": "खेल"},
        {"text": "The match"},
        {"text": "!!", "label": "खेल"},
    ]
    (other := tmp_path / "other.jsonl").write_bytes(jsonl([{"text": "the MATCH"}, {"text": "else"}]))
    summary = info("--overlap", other, input=jsonl(records))
    assert summary["labels"] == {"खेल": 3, "देश": 1}
    assert [summary[key] for key in ("n", "unlabelled", "empty", "copies", "conflicts")] == [5, 1, 1, 1, 1]
    assert summary["languages"] == {"ne": 2, "hi": 1, "en": 1, "other": 1}
    assert summary["tokens"]["max"] == 5
    assert summary["overlap"] == {"file": str(other), "texts": 1, "rows": 1, "other_rows": 1, "other_n": 2} | {
        "near_rows": 0,
        "other_near_rows": 0,
    }


@pytest.mark.parametrize("label", ["[/quote]", "<script>", "=1+1", ":smile:"])
def test_labels_are_shown_as_typed(label):
    table = call("info", "--format", "table", input=jsonl([{"text": "a", "label": label}])).stdout.decode()
    assert label in table and "█" in table


def test_vectors_show_their_shape_recipe_and_columns():
    vectors = chain("clean --drop digits", "tokenize --stem", "vectorize --features word", input=NEWS)
    summary = info(input=vectors)
    assert summary["shape"] == arrays_of(vectors)["shape"].tolist()
    assert summary["recipe"] == "clean --drop digits | tokenize --stem"
    assert len(call("info", "--vocab", input=vectors).stdout.splitlines()) == summary["shape"][1]


def test_a_model_shows_its_settings_score_and_strongest_words(model):
    summary = info(model)
    assert summary["kind"] == "linear" and summary["bytes"] == model.stat().st_size
    assert summary["members"][0]["settings"]["class_weight"] == "soft"
    assert summary["validation"]["accuracy"] == parse(call("eval", model).stdout)[0]["accuracy"]
    assert any(word.startswith("खेल") for word in summary["strongest"]["खेलकुद"])
    assert "strongest words" in call("info", model, "--format", "table").stdout.decode()


def test_options_for_another_kind_of_input_are_errors(model):
    assert_fails(call("info", model, "--overlap", SAMPLES / "test.jsonl", check=False), 2, "--overlap")
    assert_fails(call("info", "--vocab", input=NEWS, check=False), 1, "nep vectorize")
    assert_fails(call("info", input=jsonl([{"content": "x"}]), check=False), 1, "nep import --text content")
