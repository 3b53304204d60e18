"""Classical models, blends, several labels a row, nulls, columns and explanations."""

import io

import numpy as np
import pytest
from helpers import (
    NEWS,
    TEST,
    altered,
    arrays_of,
    assert_fails,
    call,
    chain,
    description_of,
    jsonl,
    parse,
    passengers,
    predict,
    score,
    texts,
    two_topics,
)
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from nepcli.models import knn, solver
from nepcli.models.linear import bayes_ratios
from nepcli.pipeline.calibration import Calibration, softmax

CLASSICAL = ["linear", "svm", "logreg", "nb", "forest", "knn"]


@pytest.mark.parametrize("kind", CLASSICAL)
def test_each_kind_learns_text_and_explains_itself_in_whole_words(trained, kind):
    model = trained(chain("tokenize --stem", input=NEWS), "-m", kind)
    assert score(model, TEST)["accuracy"] > 0.85
    some = jsonl(parse(TEST)[:8])
    for record, words in zip(predict(model, some, "--explain", 3), parse(chain("tokenize", input=some)), strict=True):
        weights = [reason["weight"] for reason in record["why"]]
        assert 0 < len(weights) <= 3 and weights == sorted(weights, reverse=True)
        assert {reason["word"] for reason in record["why"]} <= set(words["tokens"])


@pytest.mark.parametrize("kind", CLASSICAL)
def test_no_answer_depends_on_the_label_or_the_batch(trained, kind):
    model, records = trained(NEWS, "-m", kind), parse(TEST)
    together = [record["scores"] for record in predict(model, TEST, "--scores")]
    assert [r["scores"] for r in predict(model, texts(*(r["text"] for r in records)), "--scores")] == together
    assert predict(model, jsonl(records[7:8]), "--scores")[0]["scores"] == pytest.approx(together[7], abs=1e-4)


@pytest.mark.parametrize("kind", CLASSICAL)
def test_each_kind_learns_from_columns_alone(trained, kind):
    model = trained(jsonl(passengers(300, 0)), "-m", kind, "--columns", "sex,age,fare")
    assert score(model, jsonl(passengers(100, 1)))["accuracy"] > 0.85
    unseen, nothing = predict(model, jsonl([{"sex": "other", "age": 5, "fare": None}, {}]))
    assert type(unseen["pred"]) is bool and nothing["pred"] is None


def test_columns_are_encoded_from_the_training_rows(tmp_path):
    result = call("vectorize", "--columns", "sex,age,months,ship,fare", input=jsonl(passengers(300, 0)))
    assert b'"months": it repeats "age"' in result.stderr and b'"ship": it is constant' in result.stderr
    names = call("info", "--vocab", input=result.stdout).stdout.decode().split()
    assert sorted(names) == ["age=number", "fare=missing", "fare=number", "sex=female", "sex=male"]
    (path := tmp_path / "x.npz").write_bytes(result.stdout)
    ages = sparse.load_npz(path).toarray()[:, names.index("age=number")]
    assert (ages.mean(), ages.std()) == pytest.approx((0, 1), abs=1e-5)
    alike = call("vectorize", "--like", path, input=jsonl(passengers(300, 0)[:2])).stdout
    assert arrays_of(alike)["data"].tolist() == sparse.load_npz(path)[:2].data.tolist()


def test_columns_work_beside_text(trained):
    records = [r | {"desk": n % 2, "label": f"{r['label']}{n % 2}"} for n, r in enumerate(parse(NEWS + TEST))]
    assert score(trained(jsonl(records[:240]), "--columns", "desk"), jsonl(records[240:]))["accuracy"] > 0.8


def test_columns_that_would_mislead_are_errors(trained):
    rows = passengers(100, 0)
    assert_fails(call("vectorize", "--columns", "age,label", input=jsonl(rows), check=False), 2, '"label"')
    assert_fails(call("vectorize", "--columns", "Age", input=jsonl(rows), check=False), 1, '"Age"')
    grouped = jsonl([*rows, rows[0] | {"age": "1,234"}])
    assert_fails(call("vectorize", "--columns", "age", input=grouped, check=False), 1, "row 101", "1,234")
    model = trained(jsonl(rows), "--columns", "age")
    assert_fails(call("predict", model, input=jsonl([{"age": "old"}]), check=False), 1, "line 1", "numeric")


def test_several_kinds_are_blended_in_one_file(trained):
    model = trained(NEWS, "-m", "linear", "-m", "knn", "-m", "nb", "--neighbors", 3)
    members = parse(call("info", model).stdout)[0]["members"]
    assert [member["kind"] for member in members] == ["linear", "knn", "nb"]
    assert sum(member["share"] for member in members) == pytest.approx(1, abs=0.01)
    assert members[1]["settings"]["neighbors"] == 3 and "neighbors" not in members[0]["settings"]
    assert score(model, TEST)["accuracy"] > 0.9


def test_a_blend_leans_on_the_member_that_is_right():
    rng = np.random.default_rng(0)
    targets = np.eye(4, dtype=bool)[rng.integers(4, size=500)]
    good, useless = 2 * targets + rng.normal(size=(500, 4)), rng.normal(size=(500, 4))
    assert Calibration.fit([good, useless], targets, multilabel=False).shares[0] > 0.85


def test_calibration_recovers_true_probabilities_from_distorted_scores():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(6000, 5))
    targets = np.eye(5, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(1)]
    scores = 10 * np.where(logits > 1, logits * 3 - 2, logits)
    for keeps_order in (False, True):
        found = Calibration.fit([scores], targets, False, keeps_order).probabilities([scores])
        assert np.abs(found - softmax(logits)).mean() < 0.01
    assert (found.argmax(1) == scores.argmax(1)).all()


@pytest.mark.parametrize("kind", ["linear", "logreg"])
def test_a_list_in_label_just_works(trained, kind):
    model = trained(two_topics(NEWS), "-m", kind)
    metrics = score(model, two_topics(TEST), "--scores")
    assert metrics["micro_f1"] > 0.85 and metrics["hamming_loss"] < 0.08 and metrics["exact_match"] > 0.6
    first = predict(model, two_topics(TEST), "--scores")[0]
    assert first["pred"] == sorted(first["pred"], key=first["scores"].get, reverse=True)
    assert predict(model, texts("!!!"))[0]["pred"] is None
    assert "exact match" in call("eval", model, "--format", "table").stdout.decode()


def test_multi_label_metrics_agree_with_scikit_learn():
    from sklearn import metrics

    truth, pred = np.random.default_rng(0).random((2, 200, 4)) < 0.3
    records = [
        {"label": np.flatnonzero(t).tolist(), "pred": np.flatnonzero(p).tolist()}
        for t, p in zip(truth, pred, strict=True)
    ]
    found = parse(call("eval", input=jsonl(records)).stdout)[0]
    for average in ("micro", "macro", "weighted"):
        assert found[f"{average}_f1"] == pytest.approx(metrics.f1_score(truth, pred, average=average))
    assert found["hamming_loss"] == pytest.approx(metrics.hamming_loss(truth, pred))
    assert found["exact_match"] == pytest.approx(metrics.accuracy_score(truth, pred))
    assert found["confusion"] == metrics.multilabel_confusion_matrix(truth, pred).tolist()


@pytest.mark.parametrize("kind", ["nb", "forest", "knn"])
def test_a_kind_that_cannot_learn_lists_says_so(kind):
    assert_fails(call("train", "-m", kind, input=two_topics(TEST), check=False), 1, "multi-label", "linear")


def test_min_score_turns_away_exactly_the_rows_below_it(model):
    records = predict(model, TEST, "--min-score", 0.99)
    assert {record["pred"] is None for record in records} == {True, False}
    assert all((record["pred"] is None) == (record["score"] < 0.99) for record in records)


def test_documents_of_an_unknown_kind_are_turned_away(trained):
    model = trained(jsonl(record for record in parse(NEWS) if record["label"] != "स्वास्थ्य"))
    metrics = score(model, TEST, "--reject-rate", 0.1)
    assert metrics["unseen"] == 10 and metrics["unseen_rejected"] >= 0.6 and metrics["seen_accuracy"] > 0.8
    assert metrics["accuracy"] == pytest.approx(metrics["coverage"] * metrics["answered_accuracy"])
    unvalidated = trained(NEWS, "--validation-size", 0)
    assert_fails(call("predict", unvalidated, "--reject-rate", 0.1, input=TEST, check=False), 1, "validation")


def test_a_linear_explanation_adds_up_to_the_score(trained):
    model = trained(jsonl([{"text": "gain rise", "label": "up"}, {"text": "loss fall", "label": "down"}]))
    (record,) = predict(model, texts("gain rise gain"), "--explain", 9)
    # With two labels and nothing to calibrate on, the log-odds are twice the parts.
    log_odds = np.log(record["score"] / (1 - record["score"]))
    assert 2 * sum(reason["weight"] for reason in record["why"]) == pytest.approx(log_odds, abs=0.01)
    assert [reason["word"] for reason in record["why"]] == ["gain", "rise"]


def test_knn_names_its_neighbours_in_any_block_size(trained, monkeypatch):
    model, own = trained(NEWS, "-m", "knn"), jsonl(parse(NEWS)[:5])
    found = predict(model, own, "--explain", 2)
    assert [record["neighbors"][0]["id"] for record in found] == [record["id"] for record in found]
    assert found[0]["neighbors"][0]["similarity"] == pytest.approx(1, abs=1e-3)
    whole = [record["pred"] for record in predict(model, TEST)]
    monkeypatch.setattr(knn, "BLOCK_CELLS", 1000)
    assert [record["pred"] for record in predict(model, TEST)] == whole


def test_a_weighted_vote_lets_the_nearest_of_a_small_label_win(trained):
    records = jsonl(
        [
            {"text": "red apple", "label": "small"},
            *({"text": f"red car {n} on a road", "label": "large"} for n in range(6)),
        ]
    )
    for vote, winner in (("majority", "large"), ("weighted", "small")):
        model = trained(records, "-m", "knn", "--neighbors", 3, "--vote", vote)
        assert predict(model, texts("red apple"))[0]["pred"] == winner


def test_the_saved_forest_votes_as_scikit_learns_does(trained, monkeypatch):
    seen, fit = [], RandomForestClassifier.fit
    monkeypatch.setattr(
        RandomForestClassifier, "fit", lambda self, x, *rest: seen.append((self, x)) or fit(self, x, *rest)
    )
    rows = jsonl(passengers(200, 0))
    model = trained(rows, "-m", "forest", "--trees", 10, "--columns", "sex,age,fare", "--validation-size", 0)
    ((forest, matrix),) = seen
    ours = [record["scores"]["true"] for record in predict(model, rows, "--scores")]
    assert ours == pytest.approx(forest.predict_proba(matrix)[:, 1], abs=0.011)


def test_a_forest_with_a_loop_is_refused(trained):
    saved = trained(NEWS, "-m", "forest", "--trees", 2).read_bytes()
    assert description_of(saved)["members"][0]["settings"]["trees"] == 2
    looped = altered(saved, {"members.0.children": np.zeros_like(arrays_of(saved)["members.0.children"])})
    assert_fails(call("info", input=looped, check=False), 1, "malformed")


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("intercept", [0, 0.3])
@pytest.mark.parametrize(
    ("loss", "peer"),
    [(solver.squared_hinge, LinearSVC(C=0.5)), (solver.logistic, LogisticRegression(C=20, solver="liblinear"))],
)
def test_the_solver_reaches_liblinears_optimum_even_on_identical_rows(copies, intercept, loss, peer, monkeypatch):
    monkeypatch.setattr(solver, "MAX_EPOCHS", 1000)
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.random((200 // copies, 30)) ** 8, copies, axis=0).astype(np.float32)
    matrix = sparse.csr_array(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    targets = rng.random((200, 2)) < 0.4
    problem = solver.Problem(loss, offset=0, intercept=intercept, tolerance=1e-4)
    weights, bias = solver.solve(matrix, targets, np.full(targets.shape, peer.C), problem, seed=0)
    peer.set_params(fit_intercept=bool(intercept), intercept_scaling=intercept or 1, dual=False, tol=1e-8)
    for label in range(2):
        wanted = peer.fit(matrix, targets[:, label])
        assert weights[:, label] == pytest.approx(wanted.coef_[0], abs=0.01)
        assert [bias[label]] == pytest.approx(np.ravel(wanted.intercept_), abs=0.01)


def test_a_column_that_the_records_lack_or_misspell_is_never_imputed(trained):
    model = trained(jsonl(passengers(100, 0)), "--columns", "sex,age")
    assert_fails(call("predict", model, input=jsonl([{"Sex": "male", "age": 3}]), check=False), 1, '"Sex"', "line 1")
    assert_fails(call("predict", model, input=jsonl([{"age": 3}]), check=False), 1, '"sex"', "null")


def test_a_copy_of_the_label_is_no_column():
    rows = jsonl(row | {"Survived": row["label"]} for row in passengers(100, 0))
    assert_fails(call("train", "--columns", "age,Survived", input=rows, check=False), 1, "copy of the label")


def test_a_word_that_only_unlabelled_rows_had_is_unknown(trained):
    assert predict(trained(NEWS + texts("झझघझघझ")), texts("झझघझघझ"))[0]["pred"] is None


def test_naive_bayes_has_scikit_learns_ratios():
    rng = np.random.default_rng(0)
    counts, labels = sparse.csr_array(rng.poisson(0.5, (90, 20)).astype(np.float32)), np.repeat([0, 1, 2], [50, 30, 10])
    logs = MultinomialNB(alpha=0.4).fit(counts, labels, (30 / np.bincount(labels))[labels]).feature_log_prob_
    found = bayes_ratios(counts, labels[:, None] == np.arange(3), smoothing=0.4)
    assert found == pytest.approx((logs - logs.mean(0)).T, abs=1e-4)


@pytest.mark.parametrize(("options", "held"), [((), 5_000), (("--validation-size", 0.1), 5_200)])
def test_knn_holds_out_no_more_rows_than_it_needs_unless_asked(trained, options, held):
    rows = jsonl({"text": f"a{number % 229} b{number // 229}", "label": number % 2} for number in range(52_000))
    assert parse(call("eval", trained(rows, "-m", "knn", *options)).stdout)[0]["n"] == held


def test_words_of_equal_weight_are_explained_in_their_order_in_any_batch(trained):
    model = trained(jsonl([{"text": "apple pear", "label": "fruit"}, {"text": "oak elm", "label": "tree"}] * 5))
    together = predict(model, texts("appleqq applezz", "applezz appleqq"), "--explain", 2)
    assert [[reason["word"] for reason in record["why"]] for record in together] == [
        ["appleqq", "applezz"],
        ["applezz", "appleqq"],
    ]


def test_an_svm_on_raw_counts_answers_as_liblinear_does(trained):
    vectors = call("vectorize", "--weighting", "count", "--features", "word", input=NEWS).stdout
    model = trained(vectors, "-m", "svm", "--class-weight", "none")
    test, vectors = (call("vectorize", "--like", model, input=records).stdout for records in (TEST, NEWS))
    known = arrays_of(vectors)
    peer = LinearSVC(C=0.5, dual=False).fit(sparse.load_npz(io.BytesIO(vectors)), known["y"])
    wanted = known["classes"][peer.predict(sparse.load_npz(io.BytesIO(test)))]
    assert np.mean([record["pred"] for record in predict(model, test)] == wanted) > 0.97
