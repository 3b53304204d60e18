"""Models and vectors get passed around, so they are checked on load."""

import gzip
import io
import pickle

import numpy as np
import pytest
from helpers import SAMPLES, TEST, altered, arrays_of, assert_fails, call, description_of


@pytest.fixture(params=["model", "vectors"])
def archive(request):
    return request.getfixturevalue(request.param).read_bytes()


def load(archive, content, check=False):
    command = ["predict", "-", SAMPLES / "test.jsonl"] if content == "model" else ["vectorize"]
    return call(*command, "-q", input=archive, check=check)


def test_an_archive_may_be_repacked_or_compressed(archive):
    deflated, content = io.BytesIO(), description_of(archive)["content"]
    np.savez_compressed(deflated, **arrays_of(archive))
    expected = load(archive, content, check=True).stdout
    for copy in (altered(archive), deflated.getvalue(), gzip.compress(archive, 1)):
        assert load(copy, content, check=True).stdout == expected


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:200] + b"?" + data[201:], "damaged"),
        (lambda data: altered(data, version=99), "Upgrade nep"),
        (lambda data: altered(data, version="1"), "damaged"),
        (lambda data: altered(data, recipe={"rules": 99, "clean": {"drop": ["later"]}}), "Upgrade nep"),
        (lambda data: altered(data, recipe={"clean": {"drop": ["digits,symbols"]}}), "damaged"),
        (lambda data: altered(data, labels=["a"] * 6), "labels repeat"),
        (lambda data: altered(data, labels=["a", "b"]), "damaged"),
        (lambda data: altered(data, {"nep": None}), "nep did not write"),
        (lambda data: altered(data, {"features.idf": np.array([print], object)}), "wrong type"),
        (lambda data: pickle.dumps({"weights": [1]}), "pickle"),
    ],
)
def test_a_one_line_refusal(archive, damage, cause):
    result = load(damage(archive), description_of(archive)["content"])
    assert_fails(result, 1, cause)
    assert len(result.stderr.splitlines()) == 1


def with_last(value):
    return lambda array: np.append(array.ravel()[:-1], value).astype(array.dtype).reshape(array.shape)


@pytest.mark.parametrize(
    ("archive", "name", "change", "cause"),
    [
        ("model", "members.0.weights", with_last(np.nan), "not finite"),
        ("model", "members.0.bias", with_last(np.inf), "not finite"),
        ("model", "members.0.weights", np.transpose, "wrong shape"),
        ("model", "members.0.weights", lambda array: None, "missing"),
        ("model", "features.idf", lambda array: array[1:], "wrong shape"),
        ("model", "features.word.utf8", with_last(0xFF), "UTF8"),
        ("model", "features.word.lengths", with_last(200), "wrong size"),
        ("model", "validation.truth", with_last(99), "out of range"),
        ("vectors", "data", with_last(np.nan), "not finite"),
        ("vectors", "indices", with_last(10**9), "out of range"),
        ("vectors", "indices", with_last(-1), "out of range"),
        ("vectors", "indptr", np.flip, "out of order"),
        ("vectors", "tokens", with_last(10**9), "out of range"),
        ("vectors", "offsets", with_last(0), "out of order"),
        ("vectors", "y", with_last(99), "out of range"),
        ("vectors", "y", np.float32, "wrong type"),
        ("vectors", "shape", np.flip, "shape"),
    ],
    indirect=["archive"],
)
def test_arrays_are_checked(archive, name, change, cause):
    damaged = altered(archive, {name: change(arrays_of(archive)[name])})
    assert_fails(load(damaged, description_of(archive)["content"]), 1, "damaged", cause)


def test_the_wrong_kind_of_file_is_named(model, vectors):
    assert_fails(call("predict", vectors, input=TEST, check=False), 1, "expected a model, but found vectors")
    assert_fails(call("predict", SAMPLES / "test.jsonl", model, check=False), 1, "expected a model, but found JSON")
    assert_fails(call("train", model, check=False), 1, "expected vectors, but found a model")
    assert_fails(call("eval", vectors, check=False), 1, "nep train")
    assert_fails(call("clean", vectors, check=False), 1, "where records were expected")
    assert_fails(call("train", vectors, vectors, check=False), 2, "one file")
    assert_fails(load(b"", "model"), 1, "did an earlier command fail?")
