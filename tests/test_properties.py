"""What must hold for any input."""

import numpy as np
import pyarrow.compute as pc
import pytest
from helpers import TEST, altered, arrays_of, assert_fails, call, chain, description_of, jsonl, parse
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from nepcli.arrays import UNKNOWN, find, strings
from nepcli.features.settings import FeatureSettings
from nepcli.features.vectors import Vectors
from nepcli.models.settings import TrainSettings
from nepcli.pipeline.prediction import predict
from nepcli.pipeline.request import Request
from nepcli.pipeline.training import train
from nepcli.streams import jsonl as codec
from nepcli.streams.records import RecordReader
from nepcli.streams.sinks import open_sink
from nepcli.streams.sources import Sources
from nepcli.text import boundaries, spelling
from nepcli.text.analysis import clean
from nepcli.text.recipe import Cleaning
from nepcli.text.tokens import Tokens


def quick(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


# Pieces that some rule acts on, so that random joins make one rule's work for another.
PIECES = [
    *"<>&;|#/'\"=!., \n1aAbwकरऱअएािेैो्ँंः़।१கொௗఘైಕಿÃÀ©¤ßœ…’İΣ𝐀😀ی中",
    *"\u095b\u200b\u200c\u200d\ufeff\xad\xa0\x01\x85\u0300\u0338\u212b",
    *["<b>", "</p>", "<!--", "-->", "&amp;", "&lt;", "NBSP;", "&#2325;", "http://", "www.", "à¤•", "â€™"],
]
messy = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=12).map("".join)
drops = st.sets(st.sampled_from(["digits", "punctuation", "symbols"])).map(sorted).map(tuple)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | messy,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(messy, inner, max_size=3),
    max_leaves=5,
)
LINES = b"".join(TEST.splitlines(keepends=True)[:8])


@quick(150)
@given(st.lists(messy, max_size=10), drops)
@example(["À¤¤", "\u212b¤¤", "ẞ¤¤", "a\u0300¤¤", "à\x01¤¤", "&\u200bamp;", "<\u200db>"], ())
@example(['ख"|', "à'œ¤"], ("punctuation",))
@example(["क१|", "<b1>"], ("digits",))
@example(["क" + "\u0901\u093f" * 15], ())
def test_cleaning_twice_equals_cleaning_once(documents, drop):
    once = clean(documents, Cleaning(drop)).to_texts()
    assert clean(once, Cleaning(drop)).to_texts() == once


def spelled_by_the_rules(words, drop):
    while words and (spelled := spelling._apply_rules(words, drop)) != words:
        words = spelled
    return words


@quick(100)
@given(st.lists(messy), drops)
@example(["www.a.com", "a://b", "HTTP://A.B", "x\xa0————", "कककक", "…………"], ())
def test_the_fast_path_spells_as_the_rules_do(documents, drop):
    words = " ".join(documents).split()
    assert spelling.normalise(strings(words), drop).to_pylist() == spelled_by_the_rules(words, drop)


@pytest.mark.parametrize("block", [0x20, 0x900, 0xB80, 0xC00, 0xC80, 0x2000])
def test_the_fast_path_on_every_pair_and_run_of_a_script(block):
    letters = list(map(chr, range(block, block + 0x80)))
    words = [first + second for first in letters for second in letters] + [letter * 4 for letter in letters]
    words += [letters[0x15] + word for word in words]
    assert spelling.normalise(strings(words), ()).to_pylist() == spelled_by_the_rules(words, ())


@quick(20)
@given(st.lists(messy, min_size=1, max_size=8), st.lists(st.sampled_from(["clean", "tokenize"]), max_size=3))
def test_any_pipe_shape_gives_the_same_vectors(documents, stages):
    data = jsonl({"text": text} for text in ["शब्द", *documents])
    assert chain(*stages, "vectorize", input=data) == chain("vectorize", input=data)


@quick(8)
@given(st.lists(messy, max_size=8), st.sampled_from([None, ("word",), ("bigram", "char")]), st.integers(0, 9))
def test_a_saved_model_predicts_as_the_live_one(tmp_path, documents, features, seed):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_bytes(TEST + jsonl({"text": text, "label": "other"} for text in documents))
    vectors = Vectors.read(RecordReader(Sources([str(data)])), FeatureSettings(features))
    live = train(vectors, TrainSettings(seed=seed))
    with open_sink(str(model)) as sink:
        live.save(sink)
    batches = predict(live, RecordReader(Sources([str(data)])), Request(scores=True))
    assert call("predict", model, data, "--scores").stdout == b"".join(map(codec.encode_lines, batches))


@quick(50)
@given(values)
def test_any_other_field_passes_through(value):
    assert parse(call("clean", input=jsonl([{"text": "", "x": value}])).stdout)[0]["x"] == value


def succeeds_or_explains(*args, input):
    result = call(*args, input=input, check=False)
    if result.returncode:
        assert_fails(result, 1)


@st.composite
def spliced(draw, data):
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 8)) :]


@quick(60)
@given(spliced(LINES), st.sampled_from(["clean", "tokenize", "vectorize"]))
def test_damaged_bytes_in_records(data, command):
    succeeds_or_explains(command, input=data)


@quick(100)
@given(
    st.dictionaries(st.sampled_from(["text", "tokens", "label", "pred", "score", "scores", "id"]), values),
    st.dictionaries(st.sampled_from(["rules", "clean", "tokenize", "tokens", "predicted"]), values, max_size=1),
    st.sampled_from(["clean", "tokenize", "vectorize", "predict", "eval"]),
)
def test_any_value_in_a_field_that_nep_reads(model, fields, note, command):
    record = {"text": "a", "label": "a", "pred": "a", "_nep": note} | fields
    succeeds_or_explains(command, *[model] * (command == "predict"), input=jsonl([record]))


@pytest.fixture(scope="module", params=["train", "vectorize"])
def small(request):
    return chain(f"{request.param} --features word,bigram", input=LINES)


@quick(60)
@given(st.data())
def test_damaged_archives(small, tmp_path, data):
    arrays, description = arrays_of(small), description_of(small)
    name = data.draw(st.sampled_from(sorted(arrays)))
    changes = [np.flip, np.ravel, np.zeros_like, np.ones_like, np.atleast_2d, lambda array: array.ravel()[1:]]
    damaged = data.draw(
        spliced(small)
        | st.sampled_from(changes).map(lambda change: altered(small, {name: change(arrays[name])}))
        | st.dictionaries(st.sampled_from(sorted(description)), values, max_size=1).map(
            lambda new: altered(small, **new)
        )
    )
    if description["content"] == "model":
        (tmp_path / "model").write_bytes(damaged)
        succeeds_or_explains("predict", tmp_path / "model", input=LINES)
    else:
        succeeds_or_explains("train", input=damaged)


@quick(100)
@given(st.lists(st.lists(messy | st.sampled_from(['"', "\\", "\x00", "\x7f", "\u2028"]), max_size=4), max_size=4))
def test_tokens_are_encoded_as_the_json_library_encodes_them(documents):
    tokens = Tokens.from_lists(documents)
    assert list(map(bytes, tokens.to_json(as_text=False))) == list(map(codec.encode, documents))
    assert list(map(bytes, tokens.to_json(as_text=True))) == [codec.encode(" ".join(words)) for words in documents]


@quick(100)
@given(st.lists(st.integers(-1, 20)), st.lists(st.integers(0, 20), unique=True))
def test_values_are_found_whichever_side_is_the_smaller(values, table):
    expected = [table.index(value) if value in table else UNKNOWN for value in values]
    assert find(np.array(values, np.int64), np.array(table, np.int64)).tolist() == expected
    assert find(strings(list(map(str, values))), strings(list(map(str, table)))).tolist() == expected


def test_no_character_that_stands_alone_is_taken_for_a_letter():
    characters = strings(list(map(chr, range(0x3400))))
    letters = characters.filter(pc.match_substring_regex(characters, boundaries._ONLY_LETTERS))
    assert len(letters) > 300 and not pc.match_substring_regex(letters, boundaries._STANDS_ALONE).true_count
