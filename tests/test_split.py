import random
from collections import Counter

import numpy as np
import pytest
from helpers import NEWS, assert_fails, call, jsonl, parse, shell

from nepcli.evaluation.splits import partition

RECORDS = parse(NEWS)


@pytest.fixture
def split(tmp_path):
    def split(records, *options):
        train = call("split", "--test-out", tmp_path / "test.jsonl", *options, input=jsonl(records)).stdout
        return parse(train), parse((tmp_path / "test.jsonl").read_bytes())

    return split


def ids(records):
    return {record["id"] for record in records}


def test_it_is_stratified_seeded_and_loses_nothing(split):
    train, test = split(RECORDS)
    assert set(Counter(record["label"] for record in test).values()) == {8}
    assert train == [record for record in RECORDS if record not in test]
    assert split(RECORDS) == (train, test) != split(RECORDS, "--seed", 1)


@pytest.mark.parametrize("options", [[], ["--stable"]])
def test_copies_stay_on_one_side_however_they_are_spelled(split, options):
    twins = [record | {"text": f"<p>{record['text'].upper()} </p>", "label": "अर्थ"} for record in RECORDS]
    train, test = split(RECORDS + twins, *options)
    assert len(train) + len(test) == 480 and len(test) > 60
    assert ids(train).isdisjoint(ids(test))


@pytest.mark.parametrize("options", [[], ["--stable"]])
def test_a_group_stays_on_one_side(split, options):
    train, test = split([r | {"paper": f"p{n % 80}"} for n, r in enumerate(RECORDS)], "--group", "paper", *options)
    assert 12 <= len(test) <= 96
    assert {record["paper"] for record in train}.isdisjoint(record["paper"] for record in test)


def test_a_group_that_is_missing_or_cannot_be_split_is_an_error(tmp_path):
    command = ["split", "--test-out", tmp_path / "t", "--group", "paper"]
    assert_fails(call(*command, input=NEWS, check=False), 1, "line 1", '"paper"')
    assert_fails(call(*command, input=jsonl(r | {"paper": 1} for r in RECORDS), check=False), 1, "one side")
    assert not (tmp_path / "t").exists()


def test_stable_never_moves_a_row_as_the_corpus_grows(split):
    _, early = split(RECORDS[:100], "--stable")
    _, late = split(RECORDS[::-1], "--stable")
    assert ids(early) == ids(late) & ids(RECORDS[:100])


def test_stable_decides_alike_in_every_release(split):
    assert sorted(ids(split(RECORDS[:20], "--stable")[1])) == ["n004", "n009", "n010", "n020"]


def test_dedupe_keeps_the_commonest_label():
    records = [{"text": "क ख", "label": "a"}, {"text": "क  ख", "label": "b"}, {"text": "क ख", "label": "B "}]
    result = call("split", "--dedupe", input=jsonl([*records, {"text": ""}, {"text": ""}]))
    assert parse(result.stdout) == [records[1], {"text": ""}, {"text": ""}]
    assert b"2 rows repeat a text" in result.stderr and b"1 texts stand under conflicting" in result.stderr


def test_a_label_with_one_row_is_trained(split):
    rare = [{"id": n, "text": f"word{n} x", "label": f"rare{n}"} for n in range(20)]
    assert ids(rare) <= ids(split(RECORDS + rare)[0])


@pytest.mark.parametrize("yesterday", [False, True])
def test_one_pipe_scores_todays_test_rows(tmp_path, yesterday):
    if yesterday:
        (tmp_path / "t.jsonl").write_bytes(jsonl(RECORDS[:3]))
    script = "nep split --test-out t.jsonl | nep train | nep predict - t.jsonl | nep eval"
    assert parse(shell(script, input=NEWS, cwd=tmp_path).stdout)[0]["n"] == 48


def test_it_never_overwrites_its_input_or_other_output(tmp_path):
    (corpus := tmp_path / "a.jsonl").write_bytes(NEWS)
    other = tmp_path / "b"
    for options in (
        ["--test-out", corpus],
        ["--test-out", other, "-o", other],
        ["--test-out", other, "-o", corpus],
        [],
    ):
        assert_fails(call("split", corpus, *options, check=False), 2)
    assert corpus.read_bytes() == NEWS


@pytest.mark.parametrize("seed", range(20))
def test_any_partition_keeps_groups_whole_and_parts_near_their_shares(seed):
    rng = random.Random(seed)
    rows = rng.randint(100, 400)
    strata = np.array([rng.randrange(rng.randint(1, 8)) for _ in range(rows)])
    groups = np.unique([rng.randrange(rows) for _ in range(rows)], return_inverse=True)[1]
    parts = partition(strata, groups, [0.2] * 5, seed)
    assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
    assert np.abs(np.bincount(parts) / rows - 0.2).max() < 0.05


@pytest.mark.parametrize("seed", range(20))
def test_each_label_is_spread_as_evenly_as_it_can_be(seed):
    rng = np.random.default_rng(seed)
    strata, folds = rng.integers(12, size=rng.integers(20, 80)), rng.integers(2, 11)
    parts = partition(strata, np.arange(len(strata)), [1 / folds] * folds, seed)
    assert all(np.ptp(np.bincount(parts[strata == label], minlength=folds)) <= 1 for label in set(strata))
    assert np.ptp(np.bincount(parts, minlength=folds)) <= 2


@pytest.mark.parametrize("count", [5, 6, 12, 18])
def test_groups_that_follow_labels_still_fill_every_part(count):
    groups = np.repeat(np.arange(count), 20)
    assert set(partition(groups % 6, groups, [0.2] * 5, 0)) == set(range(5))
    assert 0.1 < partition(groups % 6, groups, [0.8, 0.2], 0).mean() < 0.35
