"""The fields that `predict` writes."""

import pytest
from helpers import NEWS, TEST, assert_fails, call, jsonl, parse, texts

SHARES = "सेयर बजार आज बढ्यो"


@pytest.fixture
def predict(model):
    return lambda data, *options: parse(call("predict", model, *options, input=data).stdout)


def test_rows_keep_their_order_and_fields(predict):
    for before, after in zip(parse(TEST), predict(TEST), strict=True):
        assert after.items() >= before.items() and after.keys() - before.keys() == {"pred", "score", "_nep"}


def test_scores_and_top_agree_with_the_prediction(predict):
    for record in predict(TEST, "--scores", "--top-k", 2):
        ranked = sorted(record["scores"].items(), key=lambda pair: -pair[1])
        assert sum(record["scores"].values()) == pytest.approx(1, abs=1e-4)
        assert (record["pred"], record["score"]) == ranked[0]
        assert [(entry["label"], entry["score"]) for entry in record["top"]] == ranked[:2]


def test_top_k_may_exceed_the_labels(predict):
    assert len(predict(texts(SHARES), "--top-k", 99)[0]["top"]) == len({record["label"] for record in parse(NEWS)})


@pytest.mark.parametrize("text", ["", " ", "।।। !!!", "<p></p>", "https://example.com", "привет мир"])
def test_nothing_known_gives_a_null(predict, text):
    assert predict(texts(text), "--scores", "--top-k", 2)[0]["pred"] is None


@pytest.mark.parametrize("text", ["g]kfn ;/sf/", "k|wfgdGqL cfh sf7df8f}+ kms{g'eof]", "the shares of the bank rose"])
def test_another_script_gets_no_confident_label(tmp_path, text):
    nepali = [record for record in parse(NEWS) if not record["text"].isascii()]
    call("train", "-o", tmp_path / "model", input=jsonl(nepali))
    assert parse(call("predict", tmp_path / "model", input=texts(text)).stdout)[0]["score"] < 0.5


def test_a_document_scores_the_same_alone_and_among_longer_ones(predict):
    long = " ".join(record["text"] for record in parse(TEST))
    assert predict(texts(long, SHARES, ""), "--scores")[1] == predict(texts(SHARES), "--scores")[0]


def test_a_label_has_no_effect_on_the_answer(predict):
    rows = predict(jsonl({"text": SHARES, "label": label} for label in (None, "", "खेलकुद", "new", {"odd": 1})))
    assert len({(record["pred"], record["score"]) for record in rows}) == 1


def test_an_earlier_prediction_is_replaced_whole(predict):
    assert predict(jsonl(predict(TEST, "--scores", "--top-k", 2))) == predict(TEST)


def test_a_users_own_field_is_kept_under_another_name(predict):
    first = predict(jsonl([{"text": SHARES, "score": 97, "input_score": 1, "scores": "3-1", "top": True}]))
    kept = {"input_input_score": 97, "input_score": 1, "input_scores": "3-1", "top": True}
    assert first[0].items() >= kept.items() and "scores" not in first[0]
    assert predict(jsonl(first)) == first


def test_the_model_and_records_cannot_share_stdin(model):
    assert_fails(call("predict", "-", input=model.read_bytes(), check=False), 2, "stdin")


def test_the_output_cannot_replace_the_model(model, tmp_path):
    (copy := tmp_path / "model").write_bytes(model.read_bytes())
    assert_fails(call("predict", copy, "-o", copy, input=TEST, check=False), 2, "overwrite")
