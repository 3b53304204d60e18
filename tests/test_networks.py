import random
import signal
import subprocess

import numpy as np
import pytest
from helpers import (
    NEP,
    NEWS,
    SAMPLES,
    TEST,
    TIMEOUT,
    altered,
    arrays_of,
    assert_fails,
    call,
    description_of,
    environment,
    jsonl,
    parse,
    passengers,
    predict,
    run,
    score,
    texts,
    two_topics,
)

from nepcli.models.neural import backend, family
from nepcli.studies import runs

QUICK = ["--features", "word,prefix", "--epochs", 6]
ARCHITECTURES = [
    "mlp --hidden 32,16 --batch-norm --optimizer rmsprop",
    "rnn --hidden 16,16,16 --batch-norm",
    "lstm --bidirectional --pool last --conv 16 --hidden 16",
    "gru --pool mean --embedding-dim 24 --hidden 16 --optimizer adagrad",
    "cnn --hidden 16,16 --pool max --optimizer sgd --with-bag",
    "transformer --hidden 16",
]


def member(model):
    return description_of(model.read_bytes())["members"][0]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_learns_and_padding_never_changes_a_score(trained, architecture):
    epochs = 12 if architecture.startswith("rnn") else 6  # a deep RNN without gates learns slowly
    options = ["--features", "word,prefix", "--epochs", epochs, "-m", *architecture.split()]
    model = trained(NEWS + jsonl([{"text": "", "label": "अर्थ"}] * 3), *options)
    short = ["खेल", "सेयर बजार आज बढ्यो ।", ""]
    found = predict(model, TEST + texts(*short), "--scores")
    assert np.mean([record["pred"] == record["label"] for record in found[:60]]) > 0.75
    for alone, together in zip(predict(model, texts(*short), "--scores"), found[60:], strict=True):
        assert alone["scores"] == pytest.approx(together["scores"], abs=1e-4)
    assert found[-1]["pred"] is None


@pytest.mark.parametrize("kind", ["lstm", "gru", "cnn", "transformer"])
def test_word_order_counts(trained, kind):
    def document(rng):
        words = [f"w{rng.choice('abcdefgh')}" for _ in range(10)]
        first, second = rng.sample(range(10), 2)
        words[first], words[second] = "tiger", "elephant"
        return {"text": " ".join(words), "label": first < second}

    rng = random.Random(0)
    model = trained(jsonl(document(rng) for _ in range(1500)), "-m", kind, "--features", "word")
    assert score(model, jsonl(document(rng) for _ in range(200)))["accuracy"] >= 0.95


SEQUENCE_KINDS = ["rnn", "lstm", "gru", "cnn", "transformer"]


def stories(count, seed, length):
    """Each opens with the same word, and one word anywhere after that gives its label."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        words, label = [f"w{rng.choice('abcdefgh')}" for _ in range(length)], rng.choice(["tiger", "rhino"])
        words[rng.randrange(length // 2, length)] = label
        rows.append({"text": " ".join(["today", *words]), "label": label})
    return jsonl(rows)


@pytest.mark.parametrize("kind", SEQUENCE_KINDS)
def test_a_sequence_network_knows_only_what_its_layers_read(trained, kind):
    options = ["-m", kind, "--features", "word,bigram", "--epochs", 4, "--hidden", 8, "--max-length", 1]
    answers = predict(trained(stories(200, 0, 6), *options), stories(50, 1, 6), "--scores")
    assert len({round(answer["scores"]["tiger"], 4) for answer in answers}) == 1


@pytest.mark.parametrize("kind", ["lstm", "cnn", "transformer"])
def test_a_sequence_network_reads_the_whole_of_a_long_document(trained, kind):
    model = trained(stories(300, 0, 320), "-m", kind, "--features", "word", "--hidden", 16, "--epochs", 8)
    assert member(model)["settings"]["window"] == 32
    test = stories(40, 1, 320) + stories(3, 2, 20)
    together = predict(model, test)
    assert np.mean([answer["pred"] == answer["label"] for answer in together]) > 0.9
    assert predict(model, test.splitlines()[-1])[0]["score"] == pytest.approx(together[-1]["score"], abs=1e-4)


def test_with_bag_gives_the_hybrid_and_is_named_so(trained):
    options = ["-m", "lstm", "--features", "word", "--epochs", 4, "--hidden", 8, "--max-length", 1, "--with-bag"]
    model = trained(stories(200, 0, 6), *options)
    assert score(model, stories(50, 1, 6))["accuracy"] == 1
    assert parse(call("info", model).stdout)[0]["kind"] == "lstm (with bag)"
    (run,) = runs.from_grid(["model=lstm"], {"with_bag": True})
    assert run.name == "model=lstm (with bag)"
    assert_fails(call("train", *options, "--plain", input=NEWS, check=False), 2, "--plain", "--with-bag")


def test_a_network_of_format_version_1_opens_as_a_hybrid(request):
    model = request.path.with_name("formats") / "1" / "networks.model.npz"
    assert parse(call("info", model).stdout)[0]["kind"].startswith("mlp+rnn (with bag)+lstm (with bag)")


def test_a_network_learns_its_validation_rows_after_it_has_scored_them(trained):
    rng = random.Random(0)
    rows = jsonl({"text": "".join(rng.choices("bcdfghjklm", k=9)), "label": rng.choice("ab")} for _ in range(200))
    model = trained(rows, "-m", "mlp", "--features", "word", "--validation-size", 0.4)
    assert parse(call("eval", model).stdout)[0]["accuracy"] < 0.7
    assert score(model, rows)["accuracy"] > 0.9


def test_an_mlp_predicts_in_numpy_as_it_did_in_keras_and_repeatably(trained, monkeypatch):
    backend.start("auto")
    from nepcli.models.neural.training import Trainer

    gaps, train = [], Trainer.run

    def run_and_compare(self):
        train(self)
        weights = {name: weight.numpy() for name, weight in self._network.named_weights().items()}
        in_numpy = family.mlp.forward(weights, self._settings, self._task.inputs)
        gaps.append(np.abs(in_numpy - self._network.score(self._batcher, np.arange(240))).max())

    monkeypatch.setattr(Trainer, "run", run_and_compare)
    records = jsonl(record | {"size": len(record["text"])} for record in parse(NEWS))
    options = [*QUICK, "-m", "mlp", "--hidden", "16,8", "--batch-norm", "--columns", "size"]
    first, second = (predict(trained(records, *options), records, "--scores") for _ in range(2))
    assert max(gaps) < 1e-3 and first == second


def test_an_mlp_predicts_without_tensorflow(trained):
    model = trained(NEWS, *QUICK, "-m", "mlp")
    imports = run("predict", model, input=TEST, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode()
    assert " numpy" in imports and not any(f" {name}" in imports for name in ("tensorflow", "keras", "sklearn"))


def test_plain_runs_the_settings_as_given(trained):
    model = trained(
        NEWS,
        "-m",
        "rnn",
        "--plain",
        "--optimizer",
        "sgd",
        "--lr",
        1e-6,
        "--epochs",
        12,
        "--hidden",
        8,
        "--max-length",
        8,
    )
    settings, history = member(model)["settings"], member(model)["history"]
    assert len(history) == 12 and "clip" not in settings
    assert [settings[name] for name in ("lr", "dropout", "pool", "class_weight")] == [1e-6, 0, "last", "none"]
    assert arrays_of(model.read_bytes())["members.0.logits.kernel"].shape == (8, 6)
    assert score(model, TEST)["accuracy"] < 0.5  # nothing but those tiny steps has taught it


def test_training_stops_early_and_in_time_and_reports_its_progress(tmp_path):
    rng = random.Random(0)
    noise = jsonl(record | {"label": rng.choice("ab")} for record in parse(NEWS))
    result = call("train", "-m", "mlp", "--features", "word", "--epochs", 200, input=noise)
    assert b"stopped early" in result.stderr and len(description_of(result.stdout)["members"][0]["history"]) < 200
    assert all(word in result.stderr for word in (b"on the ", b"validation loss", b"accuracy", b"s left"))
    result = call("train", "-m", "mlp", "--plain", "--epochs", 10**6, "--max-time", 0.5, input=NEWS)
    assert b"the time is up" in result.stderr and description_of(result.stdout)["content"] == "model"


def test_nan_stops_the_run_with_advice_and_no_model(tmp_path):
    options = ["-m", "mlp", "--hidden", "32,32", "--optimizer", "sgd", "--lr", "1e30"]
    assert_fails(call("train", *options, "-o", tmp_path / "m", input=NEWS, check=False), 1, "NaN", "--lr")
    assert list(tmp_path.iterdir()) == []


def test_asking_for_a_gpu_without_one_is_an_error():
    result = run("train", "-m", "mlp", "--device", "gpu", input=NEWS, env={"CUDA_VISIBLE_DEVICES": "-1"}, check=False)
    assert_fails(result, 1, "no GPU")
    assert result.stdout == b"" and len(result.stderr.splitlines()) == 2  # TensorFlow itself says nothing


def test_ctrl_c_leaves_the_path_alone_and_saves_the_best_so_far(tmp_path):
    (path := tmp_path / "m.npz").write_bytes(b"old")
    command = [*NEP, "train", "-m", "mlp", "--plain", "--epochs", "1000000", SAMPLES / "news.jsonl", "-o", path]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        env=environment(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if b"epoch 5/" in line)
        process.send_signal(signal.SIGINT)
        assert b"m.npz.interrupted" in process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == -signal.SIGINT and path.read_bytes() == b"old"
    assert score(tmp_path / "m.npz.interrupted", TEST)["accuracy"] > 0.5


@pytest.mark.parametrize("kind", ["mlp", "gru"])
def test_networks_take_columns_without_text(trained, kind):
    model = trained(jsonl(passengers(300, 0)), "-m", kind, "--columns", "sex,age,fare")
    assert score(model, jsonl(passengers(100, 1)))["accuracy"] > 0.85


def test_a_blend_with_a_network_takes_lists_of_labels_and_explains_itself(trained):
    model = trained(two_topics(NEWS), *QUICK, "-m", "cnn", "-m", "linear")
    assert score(model, two_topics(TEST))["micro_f1"] > 0.8
    (record,) = predict(model, texts("आज फुटबल खेल हुँदैछ"), "--explain", 1)
    assert record["why"][0]["word"] in ("फुटबल", "खेल")


def test_mixed_precision_trains_and_saves_full_precision_weights(trained, monkeypatch):
    backend.start("auto")
    monkeypatch.setattr(backend, "start", lambda _: backend.Device("tensorflow", "pretend", fast_bfloat16=True))
    for kind in ("cnn", "transformer"):
        model = trained(NEWS, *QUICK, "-m", kind, "--hidden", 16)
        assert arrays_of(model.read_bytes())["members.0.logits.kernel"].dtype == np.float32
        assert score(model, TEST)["accuracy"] > 0.75


def test_a_network_whose_weights_do_not_fit_its_settings_is_refused(trained):
    saved = trained(NEWS, "--features", "word", "--epochs", 1, "-m", "cnn", "--hidden", 4).read_bytes()
    wrong = altered(saved, {"members.0.layer0.filters.kernel": np.zeros((5, 128, 5), np.float32)})
    assert_fails(call("info", input=wrong, check=False), 1, "wrong shape")


def test_jax_trains_every_kind_and_models_move_between_backends(tmp_path):
    kinds = [word for kind in ("mlp", "rnn", "lstm", "gru", "cnn", "transformer") for word in ("-m", kind)]
    options = [
        "--features",
        "word",
        "--epochs",
        2,
        "--hidden",
        8,
        "--batch-size",
        54,
        "--bidirectional",
        "--max-length",
        8,
    ]
    jax, model = {"KERAS_BACKEND": "jax"}, tmp_path / "model.npz"
    assert b"with jax" in run("train", *kinds, *options, "-o", model, input=NEWS, env=jax).stderr
    assert all(m["history"][1]["loss"] < m["history"][0]["loss"] for m in description_of(model.read_bytes())["members"])
    there = parse(run("predict", model, "--scores", input=TEST, env=jax).stdout)
    for ours, theirs in zip(predict(model, TEST, "--scores"), there, strict=True):
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-3)
