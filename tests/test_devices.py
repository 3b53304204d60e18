"""Backends, devices and memory. No test needs a GPU: a pretended one stands in for it."""

import configparser
import json
import os
import signal
import subprocess
import sys
import textwrap
from importlib.util import find_spec

import numpy as np
import pytest
from helpers import NEWS, SAMPLES, TEST, TIMEOUT, assert_fails, call, description_of, environment, parse, predict, run
from packaging.requirements import Requirement

from nepcli.models.neural import backend, devices, memory
from nepcli.models.neural.devices import Device

TINY = ["--features", "word", "--epochs", 1, "--hidden", 8]
NEEDS_TORCH = pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
BACKENDS = ["tensorflow", "jax", pytest.param("torch", marks=NEEDS_TORCH)]


def python(script, *arguments, env=None):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        capture_output=True,
        env=environment(env),
        timeout=TIMEOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def nep_after(script, *arguments, env=None):
    """Run the command in a process that has first run the script."""
    return python(textwrap.dedent(script) + "\nfrom nepcli.cli.main import main\nmain()", *arguments, env=env)


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    call("train", "-m", "cnn", *TINY, "-o", path := tmp_path_factory.mktemp("cnn") / "model.npz", input=NEWS)
    return path


@pytest.mark.parametrize("name", BACKENDS)
def test_each_backend_passes_the_test_of_a_gpu_follows_the_seed_and_reports_lack_of_memory(name):
    script = """
        from nepcli.models.neural import backend, devices, memory
        backend.claim_process()
        device = backend.start("cpu")
        devices._try_out()
        import keras
        def dropped():
            with backend.seeded(0):
                return keras.ops.convert_to_numpy(keras.layers.Dropout(0.5)(keras.ops.ones(64), training=True))
        assert (dropped() == dropped()).all()
        class Greedy(keras.Layer):  # Keras wraps what a layer raises
            def call(self, x):
                return x + keras.ops.ones((1 << 28, 1 << 28))
        try:
            with memory.training("lstm", device):
                keras.ops.convert_to_numpy(Greedy()(keras.ops.ones(1)))
        except memory.OutOfMemory as error:
            print(error)"""
    result = python(script, env={"KERAS_BACKEND": name})
    assert result.stdout.startswith(b"out of memory while training lstm. Lower --batch-size"), result.stderr


@pytest.mark.parametrize(
    ("place", "command", "advice"),
    [
        ("training.Trainer._train_epoch", "train", "--batch-size"),
        ("network.Network.named_weights", "predict", "--jobs"),
        ("network.Network.score", "predict", "--jobs"),
    ],
)
def test_lack_of_memory_is_one_line_in_training_loading_and_predicting(monkeypatch, cnn, place, command, advice):
    monkeypatch.setattr(f"nepcli.models.neural.{place}", lambda *_: np.ones((1 << 28, 1 << 28)))
    options = ["-m", "cnn", *TINY] if command == "train" else [cnn]
    assert_fails(call(command, *options, input=NEWS, check=False), 1, "out of memory", advice)


def test_only_lack_of_memory_is_reported_as_that_and_a_gpu_gets_its_own_advice():
    gpu = Device("torch", "pretend")
    with pytest.raises(memory.OutOfMemory, match=r"on the GPU.*--device cpu"), memory.predicting(gpu):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)")
    with pytest.raises(RuntimeError), memory.predicting(gpu):
        raise RuntimeError("shapes do not match")


@pytest.fixture
def broken_gpu(monkeypatch):
    def fail():
        raise RuntimeError("DNN library\ninitialization failed")

    monkeypatch.setattr(devices, "_listed", lambda name: Device(name, "pretend"))
    monkeypatch.setattr(devices, "_try_out", fail)
    monkeypatch.setattr(backend, "_find_gpu", devices.find_gpu)  # without its cache


def test_a_gpu_that_does_not_work_is_a_note_for_auto_and_an_error_for_gpu(cnn, broken_gpu):
    notes = call("train", "-m", "mlp", *TINY, input=NEWS).stderr
    assert b'("DNN library initialization failed"), so the CPU is used' in notes and b"mlp on the CPU" in notes
    assert_fails(call("train", "-m", "mlp", "--device", "gpu", input=NEWS, check=False), 1, "does not work", "DNN")


def test_the_caller_chooses_the_device_that_a_model_is_loaded_on(cnn, broken_gpu):
    with devices.loading_on("gpu"):
        assert_fails(call("info", cnn, check=False), 1, "does not work")
    with devices.loading_on("cpu"):
        assert b"GPU" not in call("info", cnn).stderr
    assert devices.wanted_for_loading() == "auto"


def test_a_recurrent_network_on_the_cpu_avoids_cudnn_though_a_gpu_is_seen(monkeypatch):
    backend.start("cpu")
    monkeypatch.setattr("keras.src.backend.rnn.lstm", lambda *_, **__: pytest.fail("cuDNN was tried"))
    call("train", "-m", "lstm", "--device", "cpu", *TINY, input=NEWS)


@pytest.mark.parametrize("entries", [1, 3, 4, 10])
def test_a_sparse_product_in_parts_has_the_same_value_and_gradient(monkeypatch, entries):
    backend.start("cpu")
    import tensorflow as tf

    from nepcli.models.neural import tensorflow_paths

    whole = tf.sparse.sparse_dense_matmul

    def limited(left, right, **options):
        with tf.control_dependencies([tf.debugging.assert_less_equal(tf.size(left.values), 3)]):
            return whole(left, right, **options)

    monkeypatch.setattr(tensorflow_paths, "LARGEST_GPU_PRODUCT", 3 * 2)
    monkeypatch.setattr(tf.sparse, "sparse_dense_matmul", limited)
    rng = np.random.default_rng(0)
    matrix, dense = np.zeros((4, 5), np.float32), rng.random((5, 2), np.float32)
    matrix.flat[rng.choice(20, entries, replace=False)] = rng.random(entries)

    @tf.function(autograph=False)
    def product_and_gradient(dense):
        with tf.GradientTape() as tape:
            tape.watch(dense)
            product = tensorflow_paths.product_in_parts(tf.sparse.from_dense(matrix), dense)
            loss = tf.reduce_sum(product**2) / 2
        return product, tape.gradient(loss, dense)

    product, gradient = product_and_gradient(tf.constant(dense))
    assert np.allclose(product, matrix @ dense) and np.allclose(gradient, matrix.T @ matrix @ dense)


def test_a_network_learns_the_same_through_the_product_in_parts(monkeypatch, trained, cnn):
    import tensorflow as tf

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["pretend"])
    monkeypatch.setattr("nepcli.models.neural.tensorflow_paths.LARGEST_GPU_PRODUCT", 64 * 100)
    in_parts = predict(trained(NEWS, "-m", "cnn", *TINY), TEST, "--scores")
    monkeypatch.undo()
    assert_same_scores(in_parts, predict(cnn, TEST, "--scores"))


def assert_same_scores(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert one["scores"] == pytest.approx(other["scores"], abs=1e-3)


@NEEDS_TORCH
def test_torch_trains_every_kind_and_its_models_predict_the_same_under_tensorflow(tmp_path):
    kinds = [word for kind in ("mlp", "rnn", "lstm", "gru", "cnn", "transformer") for word in ("-m", kind)]
    options = ["--features", "word", "--epochs", 3, "--hidden", 8, "--bidirectional", "--max-length", 8]
    torch, model = {"KERAS_BACKEND": "torch"}, tmp_path / "model.npz"
    assert b"with torch" in run("train", *kinds, *options, "-o", model, input=NEWS, env=torch).stderr
    for member in description_of(model.read_bytes())["members"]:
        assert member["history"][-1]["loss"] < member["history"][0]["loss"]
    there = parse(run("predict", model, "--scores", input=TEST, env=torch).stdout)
    assert_same_scores(predict(model, TEST, "--scores"), there)


def test_under_jax_ctrl_c_within_a_step_saves_the_weights(tmp_path):
    script = """
        import itertools, signal
        from nepcli.models.neural import backend
        backend.claim_process()
        backend.start("cpu")
        import keras
        steps, sync = itertools.count(), keras.Model.state_sync
        def interrupted(model):  # JAX has taken the old weights, and Keras has not yet stored the new ones
            if next(steps) == 30:
                signal.raise_signal(signal.SIGINT)
            sync(model)
        keras.Model.state_sync = keras.Model.jax_state_sync = interrupted"""
    options = ["-m", "mlp", "--features", "word", "--plain", "--epochs", 50, "-o", tmp_path / "m"]
    result = nep_after(script, "train", *options, SAMPLES / "news.jsonl", env={"KERAS_BACKEND": "jax"})
    assert result.returncode == -signal.SIGINT and os.listdir(tmp_path) == ["m.interrupted"], result.stderr
    assert len(predict(tmp_path / "m.interrupted", TEST)) == len(parse(TEST))


def test_a_ctrl_c_that_a_library_swallows_still_ends_the_command():
    script = f"""
        import signal, sys, time
        class Finder:
            def find_spec(self, name, *_):
                if name == "numpy":
                    try:
                        signal.raise_signal(signal.SIGINT)
                    except BaseException:
                        pass
                    time.sleep({TIMEOUT})
        sys.meta_path.insert(0, Finder())"""
    result = nep_after(script, "clean", SAMPLES / "news.jsonl")
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")


def test_the_commands_ignore_keras_json(tmp_path, cnn):
    settings = {"image_data_format": "channels_first", "floatx": "float16", "epsilon": 1, "backend": "none"}
    (tmp_path / "keras.json").write_text(json.dumps(settings))
    run("train", "-m", "cnn", *TINY, "-o", tmp_path / "m", input=NEWS, env={"KERAS_HOME": str(tmp_path)})
    assert_same_scores(predict(tmp_path / "m", TEST, "--scores"), predict(cnn, TEST, "--scores"))


@pytest.mark.parametrize("first", ["pass", "import keras; keras.config.set_dtype_policy('mixed_float16')"])
def test_a_program_that_trains_on_any_thread_keeps_its_own_keras(tmp_path, first):
    settings = {"image_data_format": "channels_first", "floatx": "float16", "backend": "jax"}
    (tmp_path / "keras.json").write_text(json.dumps(settings))
    script = f"""
        import os, random, sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from helpers import NEWS, call
        os.environ.pop("KERAS_BACKEND", None)
        {first}
        from nepcli.models.neural import backend
        backend.start("cpu")
        import keras
        policy, environment = keras.config.dtype_policy().name, dict(os.environ)
        def train():
            return call("train", "-m", "cnn", "--device", "cpu", *{TINY}, input=NEWS).stderr
        np.random.seed(1)
        assert b"with jax" in (train() if "keras" in {first!r} else ThreadPoolExecutor().submit(train).result())
        assert np.random.random() == np.random.RandomState(1).random()
        assert keras.config.dtype_policy().name == policy and keras.config.floatx() == "float16"
        assert keras.config.image_data_format() == "channels_first"
        assert dict(os.environ) == environment and not {{"CUDA_VISIBLE_DEVICES", "KERAS_BACKEND"}} & set(environment)
        assert None not in sys.modules.values()
        from sklearn.base import BaseEstimator
        assert issubclass(keras.wrappers.SKLearnClassifier, BaseEstimator)"""
    result = python(script, env={"KERAS_HOME": str(tmp_path)})
    assert result.returncode == 0, result.stderr.decode()


def test_without_keras_a_network_says_what_to_install_and_the_rest_works(trained, cnn):
    bare = "import sys; sys.modules.update(dict.fromkeys(['keras', 'tensorflow', 'jax', 'torch']))"
    news, mlp = SAMPLES / "news.jsonl", trained(NEWS, "-m", "mlp", *TINY)
    assert nep_after(bare, "train", news).returncode == nep_after(bare, "predict", mlp, news).returncode == 0
    for command in (["train", "-m", "mlp", news], ["predict", cnn, news]):
        assert_fails(nep_after(bare, *command), 1, "needs keras and tensorflow", "pip install keras")


def test_without_tensorflow_the_backend_that_is_installed_is_used(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert backend._default_backend() == "jax"


@pytest.mark.parametrize(
    ("system", "machine", "version", "has_wheel"),
    [
        ("linux", "x86_64", "3.11", True),
        ("linux", "aarch64", "3.14", True),
        ("darwin", "arm64", "3.14", True),
        ("darwin", "x86_64", "3.12", False),
        ("linux", "ppc64le", "3.12", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_pip_asks_for_tensorflow_only_where_it_has_a_wheel(system, machine, version, has_wheel):
    (setup := configparser.ConfigParser()).read(SAMPLES.parent / "setup.cfg")
    place = {"sys_platform": system, "platform_machine": machine, "python_version": version}

    def asked(lines):
        return {
            need.name
            for need in map(Requirement, lines.strip().splitlines())
            if need.marker and need.marker.evaluate(place)
        }

    assert asked(setup["options"]["install_requires"]) == ({"keras", "tensorflow"} if has_wheel else set())
    assert bool(asked(setup["options.extras_require"]["gpu"])) == (has_wheel and system == "linux")
