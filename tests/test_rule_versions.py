"""A new version of the text rules is one module and one line, and changes nothing that was saved before."""

import random
import zlib

import pytest
from helpers import NEWS, TEST, altered, assert_fails, call, chain, description_of, jsonl, parse, texts

from nepcli.text import stages
from nepcli.text.analysis import analyse
from nepcli.text.recipe import Cleaning, Recipe
from nepcli.text.rules import VERSIONS, newest_version

NEXT = newest_version() + 1


@pytest.fixture
def upgrade(monkeypatch):
    """Call it to make this a later nep, which has the made-up rules."""
    yield lambda: monkeypatch.setitem(VERSIONS, NEXT, "made_up_rules")
    stages._parse_recipe.cache_clear()


def answers(model, data, *before):
    return [(record["pred"], record["score"]) for record in parse(chain(*before, ["predict", model], input=data))]


def test_a_new_version_runs_its_steps_in_order(upgrade):
    raw = texts("<b>K <i>पानी</i> पानीि")
    assert parse(chain("clean", input=raw))[0]["text"] == "k पानी पानीि"
    upgrade()
    once = chain("clean", input=raw)
    assert parse(once) == [{"text": "खेल पानि पानि", "_nep": {"rules": NEXT, "clean": {}}}]
    assert chain("clean", input=once) == once
    assert parse(chain("tokenize", input=raw))[0]["tokens"] == ["खेल", "पानि", "पानि"]


@pytest.mark.parametrize("options", [[], ["--stem", "--stopwords", "builtin", "--drop", "digits"]])
def test_an_old_model_keeps_its_answers_on_raw_text(upgrade, trained, options):
    old, raw = trained(NEWS, *options), TEST + texts("<b>K")
    expected = answers(old, raw)
    upgrade()
    assert answers(old, raw) == expected
    assert answers(old, raw, ["vectorize", "--like", old]) == expected


@pytest.mark.parametrize("before", [["clean"], ["tokenize"], ["clean", "tokenize"]])
def test_an_old_model_takes_text_from_the_new_filters(model, upgrade, before):
    upgrade()
    prepared = parse(chain(*before, input=TEST))
    assert answers(model, TEST, *before) == answers(model, texts(*(record["text"] for record in prepared)))


def test_a_new_model_uses_the_new_rules_even_on_text_that_was_cleaned_before(upgrade, trained):
    cleaned = chain("clean", input=NEWS)
    upgrade()
    for data in (NEWS, cleaned, cleaned + chain("clean", input=TEST)):
        new = trained(data)
        assert description_of(new.read_bytes())["recipe"]["rules"] == NEXT
        assert answers(new, texts("<b>K", "खेलाडी")) == answers(new, texts("खेल", "खेलाडि"))
    assert len(answers(new, cleaned)) == len(parse(cleaned))


def test_old_vectors_keep_their_version(vectors, upgrade, trained):
    upgrade()
    assert description_of(trained(vectors.read_bytes()).read_bytes())["recipe"]["rules"] == NEXT - 1
    assert_fails(call("predict", trained(NEWS), vectors, check=False), 1, f"version {NEXT - 1} of the text rules")


def test_a_stop_list_travels_down_a_pipe_and_follows_the_rules(upgrade, trained, tmp_path):
    (stop := tmp_path / "stop.txt").write_text("खेलाडी\n", "utf-8")
    tokenize = ["tokenize", "--stopwords", stop]
    old = trained(chain(tokenize, input=NEWS))
    expected = answers(old, TEST)
    upgrade()
    assert answers(old, TEST, tokenize) == expected
    assert parse(chain(tokenize, input=texts("खेलाडि आए")))[0]["tokens"] == ["आए"]


def test_a_later_version_is_refused(upgrade, trained, monkeypatch, model):
    upgrade()
    new, cleaned = trained(NEWS), chain("clean", input=TEST)
    monkeypatch.undo()
    stages._parse_recipe.cache_clear()
    for result in (call("predict", new, input=TEST, check=False), call("predict", model, input=cleaned, check=False)):
        assert_fails(result, 1, f"version {NEXT} of the text rules", "Upgrade nep")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"font": "preeti"}, '"font"'),
        ({"clean": {"font": "preeti"}}, '"font"'),
        ({"tokenize": {"lemmas": True}}, '"lemmas"'),
        ({"rules": NEXT, "clean": "of another shape"}, "Upgrade nep"),
        ({"rules": 0}, "damaged"),
        ({"rules": "1"}, "damaged"),
    ],
)
def test_a_recipe_that_is_not_understood_is_refused(model, tmp_path, change, cause):
    saved = model.read_bytes()
    (tmp_path / "model").write_bytes(altered(saved, recipe=description_of(saved)["recipe"] | change))
    assert_fails(call("predict", tmp_path / "model", input=TEST, check=False), 1, cause)
    if "font" not in change:  # A note also holds other things than the recipe.
        assert_fails(call("predict", model, input=jsonl([{"text": "a", "_nep": change}]), check=False), 1, cause)


def test_stable_splits_and_labels_do_not_move(upgrade, trained, tmp_path):
    def test_rows():
        call("split", "--stable", "--test-out", tmp_path / "test", input=NEWS)
        return (tmp_path / "test").read_bytes()

    expected = test_rows()
    upgrade()
    assert test_rows() == expected
    labelled = jsonl({"text": text, "label": label} for text, label in [("a", "दीन"), ("b", "दिन")])
    assert len(description_of(trained(labelled).read_bytes())["labels"]) == 2


@pytest.mark.parametrize(("drop", "checksum"), [((), 3582618617), (("digits", "punctuation", "symbols"), 1308374907)])
def test_version_1_never_changes(drop, checksum):
    """The checksums come from the released nep. If this fails, move the change to a new version."""
    pieces = [
        *"<>&;|#/'\"=!.,    1aAwकरऱअएािेैो्ँंः़।१கொఘైಕಿÃ©¤ß…’“¥«ˆŒ𝐀😀中\u200b\u200d\xa0",
        *["<b>", "&amp;", "NBSP;", "http://", "à¤•", "g]kfn"],
    ]
    rng = random.Random(0)
    documents = ["".join(rng.choices(pieces, k=12)) for _ in range(2000)]
    tokens = analyse([documents], Recipe(Cleaning(drop), rules=1))
    assert zlib.crc32("\n".join(tokens.to_texts()).encode()) == checksum
