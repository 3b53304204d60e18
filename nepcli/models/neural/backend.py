"""Starting Keras, quietly, on the right device."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from nepcli import parallel
from nepcli.errors import NepError

BACKENDS = ("tensorflow", "jax", "torch")


@dataclass(frozen=True)
class Device:
    backend: str
    gpu: str | None  # its name
    fast_bfloat16: bool = False

    def __str__(self) -> str:
        return f"{f'the GPU ({self.gpu})' if self.gpu else 'the CPU'}, with {self.backend}"


@cache
def start(wanted: str) -> Device:
    """Import Keras. This must come before any other module imports it."""
    backend = os.environ["KERAS_BACKEND"] = os.environ.get("KERAS_BACKEND") or "tensorflow"
    if backend not in BACKENDS:
        raise NepError(f'KERAS_BACKEND is "{backend}". Set it to one of: {", ".join(BACKENDS)}.')
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Take GPU memory as it is needed, since others may share the card.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for threads in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(threads, str(parallel.jobs()))
    if backend != "tensorflow":  # Keras would load it all the same, noisily, to see whether a batch is its own
        sys.modules.setdefault("tensorflow", None)  # type: ignore[arg-type]
    if wanted == "cpu":
        os.environ |= {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu", "KERAS_TORCH_DEVICE": "cpu"}
    try:
        with _stderr_silenced(), _hidden({"sklearn", "pandas", "matplotlib", "scipy.signal", "jax"} - {backend}):
            import keras  # noqa: F401

            device = _find_device(backend)
    except ImportError as error:
        raise NepError(f"Keras cannot start its {backend} backend ({error}). Run: pip install {backend}") from None
    if wanted == "gpu" and not device.gpu:
        raise NepError(
            f"--device gpu: {backend} finds no GPU. For an NVIDIA card, run pip install '.[gpu]' in nep's "
            "source folder; otherwise use --device auto."
        )
    return device


def _find_device(backend: str) -> Device:
    if backend == "tensorflow":
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        for gpu in tf.config.list_physical_devices("GPU"):
            details = tf.config.experimental.get_device_details(gpu)
            return Device(
                backend, details.get("device_name", gpu.name), details.get("compute_capability", (0,))[0] >= 8
            )
    elif backend == "jax":
        import jax

        if (first := jax.devices()[0]).platform != "cpu":
            return Device(backend, first.device_kind)
    else:
        import torch

        if os.environ.get("KERAS_TORCH_DEVICE") != "cpu":
            if torch.backends.mps.is_available():
                return Device(backend, "Apple Metal")
            if torch.cuda.is_available():
                return Device(backend, torch.cuda.get_device_name())
    return Device(backend, None)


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


@contextmanager
def _hidden(modules: set[str]) -> Iterator[None]:
    """Keras imports these if it can, for features that nep never uses, and they take seconds."""
    absent = modules - sys.modules.keys()
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
