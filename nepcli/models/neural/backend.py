"""Starting Keras, and running nep's networks in it without disturbing a program that also uses it."""

import importlib
import json
import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from nepcli import parallel
from nepcli.environment import variables
from nepcli.errors import NepError
from nepcli.models.neural import devices
from nepcli.models.neural.devices import Device

BACKENDS = ("tensorflow", "jax", "torch")
THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")
# The networks are written for these settings, which are also Keras's defaults.
KERAS_SETTINGS = {"floatx": "float32", "epsilon": 1e-7, "image_data_format": "channels_last"}


@dataclass
class _Process:
    is_ours: bool = False
    keeps_gpu: bool = True


_process = _Process()
_starting, _seeding = threading.Lock(), threading.Lock()


def claim_process(keeps_gpu: bool = False) -> None:
    """Say that only nep runs in this process. Keras then starts sooner and in silence, but is unfit for other uses.

    If the first network asks for the CPU, the GPU is hidden and no memory is taken on it. A process whose
    later networks may ask for another device must prevent that with `keeps_gpu`.
    """
    _process.is_ours, _process.keeps_gpu = True, keeps_gpu


def start(wanted: str) -> Device:
    """Import Keras, and choose a device: auto, cpu or gpu. This must come before nep's modules import Keras."""
    with _starting:
        if wanted == "cpu" and not _process.keeps_gpu and "keras" not in sys.modules:
            os.environ |= devices.NO_GPU
        backend = _import_keras()
        return Device(backend, None) if wanted == "cpu" else devices.choose(_find_gpu(backend), wanted)


@cache
def _find_gpu(backend: str) -> Device:
    with _keras_settings.applied(), _stderr_silenced() if _process.is_ours else nullcontext():
        return devices.find_gpu(backend)


@contextmanager
def running_on(device: Device) -> Iterator[None]:
    """Build, train and score a network inside this block. It holds for the calling thread."""
    import keras

    # A GPU is each backend's own first choice. The name "cpu:0" would make PyTorch copy and detach every weight.
    with _keras_settings.applied(), nullcontext() if device.gpu else keras.device("cpu"):
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make a network that is built and trained in this block the same every time, and keep the caller's seeds.

    Each layer draws its own seed from Python's `random`, which all threads share, so they take turns.
    `keras.utils.set_random_seed` would overwrite the caller's seeds for good.
    """
    with _seeding, ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        random.seed(seed)
        if _import_keras() == "torch":  # its dropout draws from PyTorch's own generator
            import torch

            undo.enter_context(torch.random.fork_rng([0] if torch.cuda.is_initialized() else []))
            torch.manual_seed(seed)
        yield


class _KerasSettings:
    """Keras keeps these for the whole process, so the caller's come back when the last thread has finished."""

    def __init__(self) -> None:
        self._lock, self._threads, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def applied(self) -> Iterator[None]:
        from keras import config

        policy = config.dtype_policy()  # each thread has its own, which floatx decides at its first use
        with self._lock:
            if not self._threads:
                for name, value in KERAS_SETTINGS.items():
                    change = getattr(config, f"set_{name}")
                    self._undo.callback(change, getattr(config, name)())
                    change(value)
            self._threads += 1
        try:
            config.set_dtype_policy("float32")
            yield
        finally:
            config.set_dtype_policy(policy)
            with self._lock:
                self._threads -= 1
                if not self._threads:
                    self._undo.close()


_keras_settings = _KerasSettings()


@cache
def _import_keras() -> str:
    """The name of the backend that Keras runs on."""
    if keras := sys.modules.get("keras"):
        return _supported(keras.backend.backend(), "Keras was already imported with the backend")
    backend = _supported(os.environ.get("KERAS_BACKEND") or _default_backend(), "KERAS_BACKEND is")
    if missing := [name for name in ("keras", backend) if not find_spec(name)]:
        raise NepError(f"a network needs {' and '.join(missing)}, which this Python lacks. {_how_to_install(backend)}")
    # GPU memory is taken as it is needed, since others may share the card.
    defaults = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if _process.is_ours or parallel.jobs() < parallel.usable_cores():
        defaults |= dict.fromkeys(THREAD_VARIABLES, str(parallel.jobs()))
    for name, value in defaults.items():
        os.environ.setdefault(name, value)  # these must stay, since a backend reads them at its first computation
    try:
        with variables({"KERAS_BACKEND": backend}), _for_nep_alone(backend) if _process.is_ours else nullcontext():
            importlib.import_module("keras")
    except (ImportError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise NepError(
            f"Keras cannot start its {backend} backend ({cause}). Check Keras's settings, or install both again."
        ) from None
    return backend


def _supported(backend: str, origin: str) -> str:
    if backend not in BACKENDS:
        raise NepError(f'{origin} "{backend}". Set KERAS_BACKEND to one of: {", ".join(BACKENDS)}.')
    return backend


def _default_backend() -> str:
    """The first that is installed. In another program, the one in keras.json comes first, since that program may
    import Keras later, and a process can have only one backend."""
    installed = [name for name in BACKENDS if find_spec(name)]
    with suppress(OSError, ValueError, LookupError, TypeError):
        home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
        if not _process.is_ours and (chosen := json.loads((home / "keras.json").read_bytes())["backend"]) in installed:
            return str(chosen)
    return installed[0] if installed else BACKENDS[0]


def _how_to_install(backend: str) -> str:
    if sys.platform == "darwin" and os.uname().machine == "x86_64":
        return "On an Intel Mac, leave KERAS_BACKEND unset and run: pip install keras jax==0.4.38"
    other = ". If pip finds no tensorflow for this Python, run: pip install keras jax" * (backend == "tensorflow")
    return f"Run: pip install keras {backend}{other}"


@contextmanager
def _for_nep_alone(backend: str) -> Iterator[None]:
    """Import Keras in silence, without the user's keras.json, and without libraries that take seconds to load."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if backend != "tensorflow":  # Keras would load it all the same, noisily, to see whether a batch is its own
        sys.modules.setdefault("tensorflow", None)  # type: ignore[arg-type]
    unused = {"sklearn", "pandas", "matplotlib", "scipy.signal", "jax"} - {backend} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    try:
        with _stderr_silenced(), variables({"KERAS_HOME": os.devnull}):
            yield
    finally:
        for name in unused:
            del sys.modules[name]
    if backend == "tensorflow":
        sys.modules[backend].get_logger().setLevel("ERROR")


@contextmanager
def _stderr_silenced() -> Iterator[None]:
    """TensorFlow's C++ writes to the descriptor itself as it loads, whatever its log level."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
