"""Near-copies stay together, and texts that only share boilerplate do not."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from helpers import NEWS, SAMPLES, call, chain, jsonl, parse, texts

from nepcli.features import near_copies
from nepcli.features.near_copies import components, near_copy_groups
from nepcli.text.analysis import analyse
from nepcli.text.recipe import Recipe
from nepcli.text.tokens import Tokens

RECORDS = parse(NEWS)
WORDS = ["".join(letters) for letters in itertools.product("bdgklmnprst", "aeiou", repeat=2)]


def groups(documents):
    return near_copy_groups(analyse([documents], Recipe())).tolist()


def passage(rng, length):
    return " ".join(rng.choices(WORDS, k=length))


def changed(rng, text, count):
    words = text.split()
    for place in rng.sample(range(0, len(words), 4), count):
        words[place] = rng.choice(WORDS)
    return " ".join(words)


VARIANTS = {
    "ending": (2, lambda rng, text: text + rng.choice(["", ".", "!", " ।"])),
    "link": (2, lambda rng, text: f"{text} https://a.example/{rng.random()}"),
    "headline": (5, lambda rng, text: f"{rng.choice(WORDS).upper()}: {text}"),
    "dateline": (12, lambda rng, text: f"{rng.choice(WORDS)}, {rng.randint(1, 30)} माघ (रासस) । {text}"),
    "byline": (300, lambda rng, text: f"By {passage(rng, 2)} - {text}"),
    "word": (20, lambda rng, text: changed(rng, text, 1)),
    "words": (200, lambda rng, text: changed(rng, text, 4)),
    "sentence": (40, lambda rng, text: f"{text}. {passage(rng, 12)}."),
}


@pytest.mark.parametrize("kind", VARIANTS)
def test_each_story_and_its_variants_are_one_group(kind):
    rng, (length, vary) = random.Random(0), VARIANTS[kind]
    stories = [passage(rng, length) for _ in range(100)]
    assert groups(stories + [vary(rng, story) for story in stories * 2]) == list(range(100)) * 3


@pytest.mark.parametrize("kind", ["dateline", "byline", "word", "words"])
@pytest.mark.parametrize("count", [15, 25, 2000])
def test_a_much_copied_story_is_one_group(kind, count):
    rng, (length, vary) = random.Random(0), VARIANTS[kind]
    others, story = [passage(rng, length) for _ in range(100)], passage(rng, length)
    assert groups(others + [vary(rng, story) for _ in range(count)]) == [*range(100), *[100] * count]


def test_the_pairs_compared_grow_with_the_corpus_and_not_with_its_square(monkeypatch):
    compared, compare = [], near_copies._compare
    monkeypatch.setattr(near_copies, "_compare", lambda b, pairs: compared.append(pairs.shape[1]) or compare(b, pairs))
    rng = random.Random(0)
    story = passage(rng, 50)
    groups([f"{passage(rng, length)} {story}" for length in (2, 10) for _ in range(2000)])
    assert sum(compared) <= near_copies.ROUNDS * 4000


@pytest.mark.parametrize("count", [12, 500])
@pytest.mark.parametrize("length", [8, 40])
def test_a_footer_joins_no_texts_and_hides_no_near_copy(count, length):
    rng = random.Random(0)
    footer, stories = passage(rng, 300), [passage(rng, length) for _ in range(count)]
    found = groups([f"{story} {footer}" for story in [*stories, f"Pokhara: {stories[0]}"]])
    assert found == [*range(count), 0]


def test_a_footer_does_not_join_the_few_texts_that_are_as_short_as_a_dateline():
    rng = random.Random(0)
    footer = passage(rng, 100)
    assert groups([f"{passage(rng, rng.randint(3, 12))} {footer}" for _ in range(500)]) == list(range(500))


def test_a_template_does_not_chain_its_texts_and_their_order_changes_nothing():
    rng = random.Random(0)
    slots = [WORDS[start : start + 30] for start in (0, 30, 60)]
    documents = ["book a flight from {} to {} on {}".format(*map(rng.choice, slots)) for _ in range(2000)]
    found, backwards = groups(documents), groups(documents[::-1])[::-1]
    assert max(Counter(found).values()) <= 30
    assert len(set(zip(found, backwards, strict=True))) == len(set(found)) == len(set(backwards))


def test_texts_without_words_join_only_their_copies():
    assert groups(["", "", ":-)", ":-(", ":-)", "good", "bad"]) == [0, 1, 2, 3, 2, 4, 5]
    assert groups([]) == [] and groups([""]) == [0]
    assert near_copy_groups(Tokens.from_lists([["#a", "x"], ["#b", "x"]])).tolist() == [0, 1]


def test_components_follow_a_chain_in_any_order():
    order = np.random.default_rng(0).permutation(1000)
    assert components(np.stack([order[:-1], order[1:]]), 1001).tolist() == [0] * 1000 + [1000]


@pytest.fixture(
    params=[["{}", "{}.", "{}!"], ["काठमाडौं, ५ माघ । {}", "पोखरा (रासस) - {}", "{}"]], ids=["ending", "dateline"]
)
def noise(request):
    """Only a leak can predict these labels."""
    rng = random.Random(0)
    rows = [record | {"label": rng.choice("abcd"), "text": record["text"].rstrip("। ")} for record in RECORDS]
    return [
        row | {"text": form.format(row["text"]), "paper": rng.randrange(5)} for form in request.param for row in rows
    ]


def test_split_keeps_them_on_one_side_and_drops_none(noise, tmp_path):
    train = parse(call("split", "--dedupe", "--test-out", tmp_path / "test", input=jsonl(noise)).stdout)
    test = parse((tmp_path / "test").read_bytes())
    assert (len(train), len(test)) == pytest.approx((576, 144), abs=6) and len(train + test) == 720
    assert {row["id"] for row in train}.isdisjoint(row["id"] for row in test)


@pytest.mark.parametrize("command", ["train", "crossval --folds 3", "crossval --folds 3 --group paper"])
def test_they_never_leak_into_validation_rows_or_folds(noise, command):
    assert parse(chain(f"{command} --features word", "eval", input=jsonl(noise)))[0]["accuracy"] < 0.4


@pytest.mark.parametrize("options", [["--stable"], ["--group", "paper"]])
def test_a_split_that_must_part_them_counts_them(noise, tmp_path, options):
    result = call("split", *options, "--test-out", tmp_path / "test", input=jsonl(noise))
    learnt = {row["id"] for row in parse(result.stdout)}
    parted = sum(row["id"] in learnt for row in parse((tmp_path / "test").read_bytes()))
    assert parted and f"{parted} test rows have a near-copy".encode() in result.stderr


def test_groups_that_share_a_near_copy_stay_on_one_side(tmp_path):
    rows = [row | {"paper": 2 * n + k, "text": row["text"] + "!" * k} for n, row in enumerate(RECORDS) for k in (0, 1)]
    train = parse(call("split", "--group", "paper", "--test-out", tmp_path / "test", input=jsonl(rows)).stdout)
    assert set(Counter(row["id"] for row in train).values()) == {2}


@pytest.mark.parametrize(
    "pair",
    [
        ("Read https://a.example/1", "Read https://b.example/2"),
        ('Look <img src="a.png">', 'Look <img src="b.png">'),
        ("Help US", "Help us"),
        ("AAAA battery", "AAAAA battery"),
        ("Good", "Good!"),
    ],
)
def test_dedupe_keeps_texts_that_differ_in_what_cleaning_erases(pair):
    assert [row["text"] for row in parse(chain("split --dedupe", input=texts(*pair, *pair)))] == list(pair)
    assert groups(list(pair)) == [0, 0]


def test_dedupe_keeps_cleaned_texts_whose_links_are_gone():
    data = texts("Read https://a.example/1", "Read https://b.example/2", "a", "a")
    assert len(parse(chain("clean", "split --dedupe", input=data))) == 3


def test_info_counts_them(tmp_path):
    first, second = (record["text"] for record in RECORDS[:2])
    (other := tmp_path / "other").write_bytes(texts(second, f"पोखरा: {first}", "else"))
    data = texts(first, first, f"{first}!", second)
    (summary,) = parse(call("info", "--overlap", other, input=data).stdout)
    assert (summary["copies"], summary["near_copies"]) == (1, 1)
    assert [summary["overlap"][key] for key in ("rows", "other_rows", "near_rows", "other_near_rows")] == [1, 1, 3, 1]
    assert parse(chain("vectorize", "info", input=data))[0]["near_copies"] == 1


@pytest.mark.parametrize("stages", [[], ["tokenize --stem", "vectorize"]], ids=["records", "vectors"])
def test_a_sweep_names_the_overlap_with_its_test_rows(tmp_path, stages):
    seen = [RECORDS[0], RECORDS[1] | {"text": f"पोखरा: {RECORDS[1]['text']}"}]
    (test := tmp_path / "test").write_bytes((SAMPLES / "test.jsonl").read_bytes() + jsonl(seen))
    sweep, data = ["sweep", "-j", 1, "--grid", "model=nb", "--test"], chain(*stages, input=NEWS)
    notes = call(*sweep, test, input=data).stderr.decode()
    assert f"2 of the 62 test rows in {test} are copies or near-copies" in notes and RECORDS[0]["text"][:20] in notes
    assert b"copies" not in call(*sweep, SAMPLES / "test.jsonl", input=data).stderr
