import gzip

import numpy as np
import pytest
from helpers import NEWS, TEST, arrays_of, assert_fails, call, chain, jsonl, parse, score, texts

from nepcli.arrays import strings
from nepcli.errors import NepError
from nepcli.features.word_vectors import vectors_for
from nepcli.streams.sources import open_source
from nepcli.text.recipe import Recipe, Tokenizing

LINES = "Nepal 1 0\nnepal 9 9\n२०८१ 0 1\nRunning 1 1\nother 2 2\nu.s. 3 3\n"


def matched(path, recipe=None):
    table = ["nepal", "2081", "run", "u"]
    places, vectors = vectors_for(open_source(str(path)), strings(table), recipe or Recipe())
    return {table[place]: vector for place, vector in zip(places, vectors.tolist(), strict=True)}


@pytest.mark.parametrize(
    "content",
    [
        f"6 2\n{LINES}".encode(),
        LINES.encode(),
        f"\ufeff6 2\n{LINES}\n".replace("\n", " \r\n").encode(),
        LINES.replace(" ", "\t").rstrip().encode(),
        f"6 2\n{LINES}".replace("\n", "\r").encode(),
        gzip.compress(f"6 2\n{LINES}".encode()),
    ],
    ids=["header", "glove", "windows", "tabs", "mac", "gzip"],
)
def test_words_are_matched_through_the_recipe(tmp_path, content):
    (path := tmp_path / "words.vec").write_bytes(content)
    assert matched(path) == {"nepal": [1, 0], "2081": [0, 1]}
    assert matched(path, Recipe(tokenize=Tokenizing(stem=True)).with_lists())["run"] == [1, 1]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "no words"),
        (b"9 2\nnepal 1 2\n", "1 of the 9"),
        (b"1 2\nnepal 1\n", "and 2 finite numbers"),
        (b"1 2\nnepal nan 1\n", "and 2 finite numbers"),
        (b"1 2\nnepal \x00\x00\x80\x3f\x00\x00\x80\x3f\n", "binary"),
        (b"india 1 2\n", "none of its words"),
        (NEWS, "text format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_clear_error(tmp_path, content, complaint):
    (path := tmp_path / "words.vec").write_bytes(content)
    with pytest.raises(NepError, match=complaint):
        matched(path)


@pytest.mark.parametrize("method", ["subword", "word2vec"])
def test_embed_writes_the_standard_format_repeatably(tmp_path, method):
    from gensim.models import KeyedVectors

    unlabelled = texts(*(record["text"] for record in parse(NEWS)))
    first, second = (
        call("embed", "--method", method, "--dim", 8, "--epochs", 2, input=unlabelled).stdout for _ in "12"
    )
    (path := tmp_path / "words.vec").write_bytes(first)
    theirs = KeyedVectors.load_word2vec_format(path)
    assert first == second and theirs.vector_size == 8 and "।" not in theirs
    summary = parse(call("info", path, "--near", "खेल").stdout)[0]
    assert summary["words"] == len(theirs)
    assert summary["nearest"][0]["similarity"] == pytest.approx(theirs.most_similar("खेल")[0][1], abs=0.002)
    assert_fails(call("info", path, "--near", "zzz", check=False), 1, '"zzz"')


def test_frozen_vectors_are_held_and_carry_meaning_to_unlabelled_words(trained, tmp_path):
    (path := tmp_path / "words.vec").write_text("good 1 0\nfine 1 0.1\nbad 0 1\npoor 0.1 1\n")
    labelled = [{"text": f"{word} {n}", "label": word} for word in ("good", "bad") for n in range(40)]
    records = jsonl([*labelled, {"text": "fine poor"}])
    options = ["-m", "mlp", "--features", "word", "--embeddings", path, "--freeze-embeddings"]
    model = trained(records, *options)
    assert score(model, jsonl([{"text": "fine", "label": "good"}, {"text": "poor", "label": "bad"}]))["accuracy"] == 1
    assert str(tmp_path).encode() not in model.read_bytes()
    table = arrays_of(trained(records, *options, "--plain", "--epochs", 2).read_bytes())["members.0.table.vectors"]
    terms = chain("info --vocab", input=model.read_bytes()).decode().splitlines()
    assert table[terms.index("good")].tolist() == [1, 0] and np.count_nonzero(table.any(1)) == 4


def test_a_network_starts_from_what_embed_wrote(trained, tmp_path):
    (path := tmp_path / "words.vec").write_bytes(chain("embed --dim 12", input=NEWS))
    model = trained(NEWS, "-m", "cnn", "--embeddings", path, "--features", "word,prefix", "--epochs", 5)
    assert arrays_of(model.read_bytes())["members.0.table.vectors"].shape[1] == 12
    assert score(model, TEST)["accuracy"] > 0.7
    assert_fails(call("train", "-m", "cnn", "--freeze-embeddings", check=False), 2, "--embeddings")


@pytest.mark.parametrize("header", ["", "7 2\n"])
@pytest.mark.parametrize(
    ("asked", "found"),
    [("Nepal", "nepal"), ("india", "India"), ("२०८१", "2081"), ("Run Out", "run out"), ("windows 7", "windows 7")],
)
def test_a_word_is_found_however_it_is_typed_and_may_hold_spaces(tmp_path, header, asked, found):
    lines = "run out 5 5\nnepal 1 0\nIndia 1 1\n. . . 3 1\n  4 1\nwindows 7 1 2\n2081 0 1\n"
    (path := tmp_path / "words.vec").write_text(header + lines)
    (summary,) = parse(call("info", path, "--near", asked).stdout)
    assert (summary["word"], summary["words"], summary["dimension"]) == (found, 7, 2)
    assert matched(path) == {"nepal": [1, 0], "2081": [0, 1]}


@pytest.mark.parametrize("content", ["1 2\nnepal 1 2 3\n", "run 1 2\nnepal 0.125 0.25 0.5\n"])
def test_a_number_too_many_is_not_taken_for_a_part_of_the_word(tmp_path, content):
    (path := tmp_path / "words.vec").write_text(content)
    with pytest.raises(NepError, match="and 2 finite numbers"):
        matched(path)
