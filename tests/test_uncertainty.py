"""Intervals, tests and ties, checked against SciPy and by simulation."""

import numpy as np
import pytest
from helpers import assert_fails, call, jsonl, parse
from pytest import approx
from scipy.stats import binomtest

from nepcli.evaluation.binomial import gap_interval, rate_interval, sign_test
from nepcli.evaluation.metrics import headline
from nepcli.evaluation.predictions import Predictions
from nepcli.evaluation.ranking import Entry, rank
from nepcli.evaluation.uncertainty import _f1_influence, block_influences, compare, intervals

EVEN, UNEVEN = np.full(3, 1 / 3), 0.75 ** np.arange(12) / (0.75 ** np.arange(12)).sum()
MANY = np.full(100, 0.01)


def model(truth, width, error, rng):
    """Predictions that are wrong at about this rate, and more often for the later labels."""
    if truth.ndim == 2:
        decided = np.where(rng.random(truth.shape) < error, rng.random(truth.shape) < 0.1, truth)
    else:
        wrong = rng.random(len(truth)) < error * (0.5 + truth / width)
        decided = np.where(wrong, rng.permutation(truth), truth)
    predictions = Predictions(list(range(width)), truth, decided, np.ones(len(truth), bool))
    predictions.measures["loss"] = rng.exponential(np.where(predictions.correct, 0.1, 2))
    return predictions


def labels(shares, size, rng, multilabel=False):
    return rng.random((size, len(shares))) < shares if multilabel else rng.choice(len(shares), size, p=shares)


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (3, 3), (1, 2), (29, 30), (7, 100), (900_000, 1_000_000)])
def test_counts_agree_with_scipy(hits, trials):
    exact = binomtest(hits, trials)
    assert rate_interval(hits, trials) == approx(tuple(exact.proportion_ci()), abs=1e-8)
    assert sign_test(hits, trials - hits) == approx(exact.pvalue)


def test_the_gap_leaves_out_zero_just_when_the_test_says_so():
    for wins, losses in np.ndindex(25, 25):
        low, high = gap_interval(wins, losses, 60)
        assert low < (wins - losses) / 60 < high and (low > 0 or high < 0) == (sign_test(wins, losses) < 0.05)


@pytest.mark.parametrize("multilabel", [False, True])
def test_influence_is_what_leaving_a_row_out_does(multilabel):
    rng = np.random.default_rng(0)
    rows = model(labels(UNEVEN, 25, rng, multilabel), 12, 0.4, rng)
    without = [headline(rows.take(np.delete(np.arange(25), row)))["macro_f1"] for row in range(25)]
    assert _f1_influence(rows) == approx(headline(rows)["macro_f1"] - np.array(without))


@pytest.mark.parametrize(
    ("shares", "size", "error", "multilabel"),
    [
        (EVEN, 30, 0.04, False),
        (EVEN, 500, 0.3, False),
        (UNEVEN, 300, 0.3, False),
        (MANY, 600, 0.2, False),
        (np.array([0.9, 0.1]), 100, 0.3, False),
        (UNEVEN, 300, 0.2, True),
    ],
)
def test_intervals_hold_the_truth_and_are_not_needlessly_wide(shares, size, error, multilabel):
    rng = np.random.default_rng(0)
    truth = labels(shares, 30_000, rng, multilabel)
    ours, theirs = (model(truth, len(shares), rate, rng) for rate in (error, 1.3 * error))
    samples = [(ours.take(rows), theirs.take(rows)) for rows in rng.integers(len(truth), size=(200, size))]
    alone, paired = [intervals(pair[0]) for pair in samples], [compare(*pair) for pair in samples]
    for name, value in headline(ours).items():
        values, gaps = [headline(pair[0])[name] for pair in samples], [each[name]["difference"] for each in paired]
        for found, seen, wanted in (
            ([each[name] for each in alone], values, value),
            ([each[name]["interval"] for each in paired], gaps, value - headline(theirs)[name]),
        ):
            low, high = np.array([ends for ends in found if ends]).T
            assert len(low) >= 190 and np.mean((low <= wanted) & (wanted <= high)) >= 0.92
            assert np.mean(high - low) < (2 if size < 100 else 1.6) * 2 * 1.96 * np.std(seen)


def line_of(run, paired):
    line = {"n": len(run), "log_loss": run.measures["loss"].mean(), **headline(run), "interval": intervals(run)}
    return line | ({"paired": {"rows": "same", **block_influences(run)}} if paired else {})


@pytest.mark.parametrize(("size", "paired"), [(60, True), (600, True), (600, False)])
def test_equal_runs_are_tied_and_a_worse_one_is_not(size, paired):
    rng, outcomes = np.random.default_rng(0), {"accuracy": [], "macro_f1": [], **({"log_loss": []} if paired else {})}
    for _ in range(100):
        truth = labels(EVEN, size, rng)
        lines = [line_of(model(truth, 3, error, rng), paired) for error in (*[0.2] * 6, 1 if size < 100 else 0.5)]
        for metric, found in outcomes.items():
            ranking = rank({k: Entry.of(line, metric) for k, line in enumerate(lines)})
            found.append([k in (ranking.winner, *ranking.tied) for k in (0, 6)])
    for found in outcomes.values():
        equal, worse = np.mean(found, 0)
        assert equal >= 0.95 and worse <= 0.15


def test_pairing_tells_apart_what_two_figures_alone_cannot():
    truth = np.arange(1_000) % 2
    runs = [
        Predictions([0, 1], truth, truth ^ (np.arange(1_000) < wrong), truth >= 0, {"loss": truth})
        for wrong in (220, 200)
    ]
    for paired, tied in ((True, []), (False, [0])):
        ranking = rank({k: Entry.of(line_of(run, paired), "accuracy") for k, run in enumerate(runs)})
        assert (ranking.winner, ranking.tied) == (1, tied)


@pytest.mark.parametrize("names", ["aaa", "aab", "abc"])
def test_three_right_answers_prove_little(names):
    result = call("eval", input=jsonl({"label": name, "pred": name} for name in names))
    assert parse(result.stdout)[0]["interval"] == {"accuracy": approx([0.025 ** (1 / 3), 1]), "macro_f1": None}
    assert b"macro-F1 has no interval, because" in result.stderr


def test_sixty_right_answers_are_no_certainty():
    [line] = parse(call("eval", input=jsonl({"label": n % 6, "pred": n % 6} for n in range(60))).stdout)
    assert all(0.9 < low < 0.95 and high == 1 for low, high in line["interval"].values())


def answers(wrong=0, **fields):
    return jsonl({"id": n, "label": "a", "pred": "b" if n < wrong else "a", **fields} for n in range(100))


def test_one_differing_row_is_no_gap_and_an_id_may_be_zero(tmp_path):
    (other := tmp_path / "other").write_bytes(answers(1, model="other"))
    against = parse(call("eval", "--against", other, input=answers(model="ours")).stdout)[0]["against"]
    assert against["p_value"] == 1 and against["macro_f1"]["difference"] > 0.5
    assert all(against[name]["interval"][0] < 0 < against[name]["interval"][1] for name in ("accuracy", "macro_f1"))


def test_every_file_is_compared_and_none_changes_our_own_figures(tmp_path):
    options = []
    for name, content in (("near", answers(1)), ("far", answers(30)), ("lists", answers(pred=["a", "c"]))):
        (tmp_path / name).write_bytes(content)
        options += ["--against", tmp_path / name]
    [line] = parse(call("eval", *options, input=answers()).stdout)
    assert line.pop("against") == line["comparisons"][-1]
    assert [each["wins"] for each in line.pop("comparisons")] == [1, 30, 100]
    assert [line] == parse(call("eval", input=answers()).stdout)
    assert call("eval", *options, "--format", "table", input=answers()).stdout.count(b"Against") == 3
    result = call("eval", *options, "--require", "against.wins=2", input=answers(), check=False)
    assert_fails(result, 1, "against.wins is 1", "near")
