"""The recipe travels with the data."""

import numpy as np
import pytest
from helpers import NEWS, TEST, arrays_of, assert_fails, call, chain, jsonl, parse, texts

CLEAN, TOKENIZE = "clean --drop punctuation,digits", "tokenize --stem --stopwords builtin"


@pytest.fixture(scope="module")
def stemmed(tmp_path_factory):
    path = tmp_path_factory.mktemp("stemmed") / "model.npz"
    path.write_bytes(chain(CLEAN, TOKENIZE, "train", input=NEWS))
    return path


def answers(data):
    return [(record["pred"], record["score"]) for record in parse(data)]


@pytest.mark.parametrize("stages", [["clean"], ["tokenize"], ["clean", "tokenize"], ["tokenize", "clean", "clean"]])
def test_a_skipped_stage_runs_with_its_defaults(vectors, stages):
    assert chain(*stages, "vectorize", input=NEWS) == vectors.read_bytes()


def test_stages_are_skipped_record_by_record():
    mixed = chain("clean", "tokenize", input=NEWS) + TEST
    assert chain("vectorize", input=mixed) == chain("vectorize", input=NEWS + TEST)


def test_training_on_records_is_the_whole_pipeline(model):
    found, expected = arrays_of(chain("train", input=NEWS)), arrays_of(model.read_bytes())
    assert all(np.array_equal(found[name], expected[name]) for name in expected if name != "nep")


@pytest.mark.parametrize("stage", [CLEAN, TOKENIZE])
def test_conflicting_recipes_are_refused_even_when_skipping(stage):
    result = call("vectorize", "--skip-bad", input=TEST + chain(stage, input=TEST), check=False)
    assert_fails(result, 1, "line 61", stage.split()[1])


def test_what_one_cleaning_dropped_stays_in_the_recipe():
    twice = chain("clean --drop digits", "clean --drop punctuation", "clean", input=texts("क १ ख!"))
    assert twice == chain(CLEAN, input=texts("क १ ख!"))


@pytest.mark.parametrize("stages", [[CLEAN], [TOKENIZE], [CLEAN, TOKENIZE], [TOKENIZE, CLEAN]])
def test_predict_replays_the_recipe(stemmed, stages):
    predict = ["predict", stemmed]
    assert answers(chain(*stages, predict, input=TEST)) == answers(chain(predict, input=TEST))


@pytest.mark.parametrize(
    ("stages", "difference"),
    [
        (["clean --drop symbols"], "--drop symbols"),
        (["tokenize --stem --lang hi"], "--lang hi"),
        (["vectorize"], "--stem"),
        ([CLEAN, TOKENIZE, "vectorize --weighting count"], "--weighting count"),
    ],
)
def test_input_prepared_another_way_is_refused(stemmed, stages, difference):
    assert_fails(call("predict", stemmed, input=chain(*stages, input=TEST), check=False), 1, difference)


def test_another_vocabulary_of_the_same_width_is_refused(tmp_path):
    ours, theirs = (jsonl({"text": word, "label": word} for word in words) for words in ("ab", "cd"))
    call("train", "--features", "word", "-o", tmp_path / "model", input=ours)
    result = call("predict", tmp_path / "model", input=chain("vectorize --features word", input=theirs), check=False)
    assert_fails(result, 1, "another vocabulary", "--like")


def test_like_reuses_a_recipe_and_vocabulary(stemmed, tmp_path):
    (tmp_path / "x.npz").write_bytes(chain(CLEAN, TOKENIZE, "vectorize", input=NEWS))
    predict = ["predict", stemmed]
    for source in (stemmed, tmp_path / "x.npz"):
        output = chain(["vectorize", "--like", source], predict, input=TEST)
        assert answers(output) == answers(chain(predict, input=TEST))
        assert [(r["id"], r["label"]) for r in parse(output)] == [(r["id"], r["label"]) for r in parse(TEST)]
    assert_fails(call("vectorize", "--like", stemmed, "--min-df", 2, input=TEST, check=False), 2, "--min-df")


def test_our_tokens_are_not_used_once_the_text_has_changed(model):
    edited = jsonl(record | {"text": "सेयर बजार आज बढ्यो"} for record in parse(chain("tokenize", input=texts("फुटबल"))))
    assert answers(chain(["predict", model], input=edited)) == answers(
        chain(["predict", model], input=texts("सेयर बजार आज बढ्यो"))
    )
    assert parse(chain("tokenize", input=edited))[0]["tokens"] == ["सेयर", "बजार", "आज", "बढ्यो"]


def test_a_users_own_tokens_are_used_as_they_are(tmp_path, model):
    own = jsonl({"text": "same", "tokens": [word], "label": word + str(len(word))} for word in ["New York", "NEW"] * 5)
    assert chain("tokenize", input=own).count(b'"tokens":["New York"]') == 5
    call("train", "-o", tmp_path / "own", input=own)
    assert answers(chain(["predict", tmp_path / "own"], input=jsonl([{"tokens": ["NEW"]}])))[0][0] == "NEW3"
    assert_fails(call("predict", tmp_path / "own", input=TEST, check=False), 1, '"tokens"')
    assert_fails(call("predict", model, input=own, check=False), 1, "own tokens")
    assert_fails(call("train", input=own + TEST, check=False), 1, "line 11", "own tokens")


def test_a_tokens_field_that_holds_no_tokens_is_kept_aside():
    (record,) = parse(chain("tokenize", input=jsonl([{"text": "a b", "tokens": 512}])))
    assert (record["tokens"], record["input_tokens"]) == (["a", "b"], 512)


def test_a_stage_that_no_option_sets_is_as_the_records_have_it(tmp_path):
    (stop := tmp_path / "stop.txt").write_text("र\n", "utf-8")
    sweep = ["sweep", "-j", 1, "--grid", "drop=digits", "--best-out", tmp_path / "best"]
    chain(["tokenize", "--stopwords", stop], sweep, input=NEWS)
    assert "clean --drop digits | tokenize --stopwords stop.txt" in parse(call("info", sweep[-1]).stdout)[0]["recipe"]


def test_a_plus_joins_columns_in_a_grid_but_not_in_a_flag(trained):
    data = jsonl({"a": n, "b": n % 3, "a+b": n % 7, "label": n > 19} for n in range(40))
    lines = parse(call("sweep", "-j", 1, "--grid", "columns=a+b,a", input=data).stdout)
    assert [(line["settings"]["columns"], line["status"]) for line in lines] == [(["a", "b"], "ok"), (["a"], "ok")]
    assert list(parse(call("info", trained(data, "--columns", "a+b")).stdout)[0]["columns"]) == ["a+b"]
    (line,) = parse(call("sweep", "-j", 1, "--columns", "a+b", "--grid", "cost=1", input=data).stdout)
    assert (line["settings"]["columns"], line["status"]) == (["a+b"], "ok")
