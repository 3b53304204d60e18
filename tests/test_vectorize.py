"""The options of `vectorize`, and the file that it writes."""

import io
from collections import Counter

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from helpers import NEWS, arrays_of, assert_fails, call, jsonl, parse, texts

from nepcli.features.vectors import Vectors
from nepcli.streams.archives import Archive
from nepcli.streams.sources import Source

DOCUMENTS = texts("a a a a b c", "a b d d d", "a e")


def columns(data, options):
    """Each term's column of the matrix, as SciPy reads it."""
    archive = call("vectorize", *options.split(), input=data).stdout
    names = Vectors.load(Archive(Source("x", io.BytesIO(archive)), "vectors")).inputs.featurizer.names()
    return dict(zip(names, scipy.sparse.load_npz(io.BytesIO(archive)).toarray().T.tolist(), strict=True))


def test_scipy_opens_the_file_and_the_labels_are_beside_it(vectors):
    matrix, arrays = scipy.sparse.load_npz(vectors), arrays_of(vectors.read_bytes())
    assert arrays["classes"][arrays["y"]].tolist() == [record["label"] for record in parse(NEWS)]
    assert scipy.sparse.linalg.norm(matrix, axis=1) == pytest.approx(np.ones(len(parse(NEWS))), abs=1e-5)


def test_a_binary_bag_of_nepali_words():
    data = texts(
        "बैंकले फि, कमिशन, अन्य आम्दानी र बिदेशी सम्बन्धित गतिविधिहरूबाट २३करोड रुपयाँ आर्जन गरेको छ।",
        "बैंकले फनक्षेप ३१.३४ प्रतिशतले बढेर ६४ अर्ब ४८ करोड रुपैयाँ पुगेको छ",
    )
    found = columns(data, "--features word --weighting binary --min-df 1")
    assert [found[word] for word in ("बिदेशी", "कमिशन", "आम्दानी", "आर्जन", "बैंकले")] == [[1, 0]] * 4 + [[1, 1]]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("", "abcde"),
        ("--min-df 2", "ab"),
        ("--min-count 3", "ad"),
        ("--max-features 2", "ab"),
        ("--drop-commonest 2", "bce"),
    ],
)
def test_pruning(options, kept):
    counts = {"a": [4, 1, 1], "b": [1, 1, 0], "c": [1, 0, 0], "d": [0, 3, 0], "e": [0, 0, 1]}
    assert columns(DOCUMENTS, f"--features word --weighting count {options}") == {word: counts[word] for word in kept}


def test_bigrams_do_not_cross_documents():
    found = columns(texts("a b a b", "", "c a"), "--features bigram --weighting count")
    assert found == {"a b": [2, 0, 0], "b a": [1, 0, 0], "c a": [0, 0, 1]}


def test_prefixes_count_code_points():
    found = columns(texts("नेपालको नेपालमा"), "--features prefix --weighting count")
    assert found == {"prefix3:नेप": [2], "prefix5:नेपाल": [2]}


def test_character_grams():
    word = "␣काका␣"
    grams = Counter(word[start : start + size] for size in range(1, 6) for start in range(len(word) - size + 1))
    found = columns(texts("काका"), "--features char --weighting count")
    assert found == {f"char:{gram}": [count] for gram, count in grams.items()}


def test_tfidf_favours_the_rarer_word():
    found = columns(texts("a b", "a", "a"), "--features word")
    assert found["b"][0] > found["a"][0] > 0


def test_the_default_says_what_it_picked():
    assert b"--features word," in call("vectorize", input=DOCUMENTS).stderr


def test_empty_and_unlabelled_rows_stay():
    rows = [{"text": "।।। !!!", "label": "x"}, {"text": "", "label": " "}, {"text": "a", "label": None}, {"text": ""}]
    arrays = arrays_of(call("vectorize", input=jsonl(rows)).stdout)
    assert arrays["y"].tolist() == [0, -1, -1, -1] and np.isfinite(arrays["data"]).all()


@pytest.mark.parametrize(
    ("data", "options", "status", "cause"),
    [
        (DOCUMENTS, "--min-df 9", 1, "--min-df"),
        (DOCUMENTS, "--drop-commonest 9", 1, "--drop-commonest"),
        (texts("", " "), "", 1, "empty"),
        (DOCUMENTS, "--features words", 2, "bigram"),
        (DOCUMENTS, "--max-features 0", 2, "whole number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, options, status, cause):
    assert_fails(call("vectorize", *options.split(), input=data, check=False), status, cause)
