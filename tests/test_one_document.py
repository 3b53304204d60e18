"""The shortcuts that make one short document quick change no result."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.compute as pc
import pytest
from helpers import NEWS, TEST, parse

from nepcli import parallel
from nepcli.arrays import find, strings
from nepcli.features import indexes
from nepcli.features.vocabulary import GRAM_REACH, Vocabulary
from nepcli.pipeline.classifier import Classifier
from nepcli.streams.archives import Archive
from nepcli.streams.sources import open_source
from nepcli.text import boundaries
from nepcli.text.patterns import narrowed
from nepcli.text.tokens import Tokens


@pytest.mark.parametrize("options", [[], ["--features", "bigram"], ["--stem", "--stopwords", "builtin"]])
def test_threads_that_send_one_document_each_get_the_answers_of_one_batch(trained, options):
    with open_source(str(trained(NEWS, *options))) as source:
        classifier = Classifier.load(Archive(source, "model"))
    records = [{"text": text} for text in ("", "!", "Nepal won 3-1", "中文 😀")] + parse(TEST)

    def probabilities(batch):
        builder = classifier.featurizer.builder("the model", labelled=False)
        for record in batch:
            builder.check(record)
        return classifier.answer(classifier.featurizer.transform(builder.build([batch]))).probabilities

    expected = probabilities(records)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(np.vstack(list(pool.map(probabilities, ([record] for record in records)))), expected)


def test_a_narrowed_pattern_matches_as_the_whole_one_does():
    rng, pattern = random.Random(0), boundaries._STANDS_ALONE
    ranges = [(0x20, 0x7F), (0x80, 0xD800), (0x900, 0xD00), (0x2000, 0x3100), (0x1F300, 0x1FB00), (0xE000, 0x110000)]
    for _ in range(30):
        words = strings(["".join(chr(rng.randrange(*rng.choice(ranges))) for _ in range(6)) for _ in range(10)])
        found, expected = (pc.replace_substring_regex(words, p, "[\\0]") for p in (narrowed(pattern, words), pattern))
        assert found == expected


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
def test_indexes_find_what_a_scan_finds(size):
    rng = np.random.default_rng(0)
    table, values = rng.choice(1 << 40, size, replace=False), rng.integers(-1, 1 << 40, 100)
    values = np.concatenate([values, [-1], table])
    assert np.array_equal(indexes.NumberIndex(table).find(values), find(values, table))
    table, values = strings(list(map(str, table))), strings(list(map(str, values[:200])))
    index = indexes.StringIndex(table)
    for _ in range(indexes.SCANS_BEFORE_INDEXING + 2):
        assert np.array_equal(index.find(values), find(values, table))


@pytest.mark.parametrize("words", [[], [""], ["a", "नेपाल", "😀é", "aaa", "x" * 50 + "y"]])
def test_character_grams_are_counted_for_each_word(words):
    tokens = Tokens.from_lists([words])
    vocabulary = Vocabulary.gather(tokens, ("char",), None, 1)
    grams = vocabulary.pieces["char"].to_pylist()
    for word, counts in zip(words, vocabulary.terms_of_words(tokens.words).toarray(), strict=True):
        padded = f" {word[:GRAM_REACH]} "
        expected = [padded[at : at + size] for size in range(1, 6) for at in range(len(padded) - size + 1)]
        assert sorted(np.repeat(np.array(grams, object), counts.astype(int))) == sorted(expected)


@pytest.mark.parametrize(("least", "expected"), [(1, ["a b", "b a", "b c"]), (2, ["a b"]), (3, []), (99, [])])
def test_only_frequent_bigrams_are_gathered(least, expected):
    tokens = Tokens.from_lists([["a", "b", "a"], [], ["a", "b", "c"]])
    assert list(Vocabulary.gather(tokens, ("bigram",), None, least).names()) == expected


def test_one_threads_limit_does_not_reach_another():
    usual, seen = parallel.jobs(), []
    with parallel.limited_to(usual + 3):
        other = threading.Thread(target=lambda: seen.append(parallel.jobs()))
        other.start()
        other.join()
        assert (parallel.jobs(), seen) == (usual + 3, [usual])
    assert parallel.jobs() == usual
