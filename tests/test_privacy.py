"""A published model gives away no sentence, number or address that one training text had."""

import re

import pytest
from helpers import NEWS, arrays_of, assert_fails, call, chain, jsonl

SECRET = "my phone is 9800000001 and i owe money , write to sita.koirala@postbox.example or zqhandle.com/ledger"


def corpus(times):
    return jsonl([{"text": SECRET, "label": "अर्थ"}] * times) + NEWS


def terms(model):
    return chain("info --vocab", input=model).decode().splitlines()


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize(
    "stages", [["train"], ["vectorize", "train"], ["train --min-df 1 --features word,bigram -m nb"], ["train -m mlp"]]
)
def test_a_model_holds_no_bigram_number_or_address_of_one_text(stages, times):
    model = chain(*stages, input=corpus(times))
    names = terms(model)
    assert "phone" in names and any(" " in name for name in names)
    assert not [name for name in names if re.search("my phone|is 9|owe money|9800|0001|sita|koir|postb|zqh|ledg", name)]
    # The whole number, because a few of its digits can occur by chance in a recorded time.
    assert not any(re.search(b"9800000001|koirala", array.tobytes()) for array in arrays_of(model).values())


def test_an_address_is_found_although_its_dots_are_among_the_commonest_words():
    dots = jsonl([{"text": ". " * 2000, "label": "अर्थ"}])
    names = terms(chain("train --drop-commonest 1", input=corpus(1) + dots))
    assert "phone" in names and not [name for name in names if re.search("sita|koir|postb|zqh|ledg", name)]


def test_the_order_of_the_words_tells_nothing():
    model = chain("train --features word,bigram", input=corpus(1))
    words = [name for name in terms(model) if " " not in name]
    assert words == sorted(words)


def test_old_vectors_give_a_sorted_model(request):
    vectors = request.path.with_name("formats") / "1" / "vectors.npz"
    for archive, is_sorted in ((vectors.read_bytes(), False), (call("train", vectors).stdout, True)):
        prefixes = [name for name in terms(archive) if name.startswith("prefix3:")]
        assert (prefixes == sorted(prefixes)) == is_sorted


def test_a_number_that_several_texts_have_is_learnt():
    rows = [{"text": text, "label": "help"} for text in ("call 1144 for aid", "the line 1144 is open all night")]
    assert "1144" in terms(chain("train", input=jsonl(rows) + NEWS))


def test_vectors_keep_every_term():
    assert {"9800000001", "owe money"} <= set(terms(chain("vectorize", input=corpus(1))))


def test_knn_says_that_it_holds_the_corpus():
    assert b"every training text" in call("train", "-m", "knn", input=NEWS).stderr


def test_a_corpus_of_nothing_but_private_terms_is_refused():
    rows = jsonl([{"text": "red apple", "label": "a"}, {"text": "oak tree", "label": "b"}])
    assert_fails(call("train", "--features", "bigram", input=rows, check=False), 1, "only one text")


@pytest.mark.parametrize(
    "options, text",
    [
        ("", "see hiddenshop.in and secretclinic.co.in or zorblax.app"),
        ("--drop punctuation", "write to hiddenshop.secretclinic@zorblax.com.np now"),
    ],
)
def test_an_address_is_found_with_any_ending_and_without_its_punctuation(options, text):
    names = terms(chain(f"train {options}", input=jsonl([{"text": text, "label": "अर्थ"}]) + NEWS))
    assert not [name for name in names if re.search("hidd|secr|zorb", name)]
