"""Where a network runs: on a GPU that is shown to work, or on the CPU."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from nepcli.errors import NepError, UsageError, shorten

log = logging.getLogger(__name__)

CHOICES = ("auto", "cpu", "gpu")
# A process that starts its backend with these environment variables sees no GPU.
NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu", "KERAS_TORCH_DEVICE": "cpu"}

_for_loading = ContextVar("device", default="auto")


@dataclass(frozen=True)
class Device:
    backend: str
    gpu: str | None  # its name
    fast_bfloat16: bool = False
    gpu_failure: str | None = None  # why a GPU that is listed cannot be used

    def __str__(self) -> str:
        return f"{f'the GPU ({self.gpu})' if self.gpu else 'the CPU'}, with {self.backend}"


@contextmanager
def loading_on(wanted: str | None) -> Iterator[None]:
    """Choose the device of the models that this thread loads inside the block. They score there from then on.

    with loading_on("cpu"):
        classifier = Classifier.load(archive)
    """
    if wanted not in (None, *CHOICES):
        raise UsageError(f"the device must be one of {', '.join(CHOICES)}, not {shorten(wanted)}.")
    token = _for_loading.set(wanted or "auto")
    try:
        yield
    finally:
        _for_loading.reset(token)


def wanted_for_loading() -> str:
    return _for_loading.get()


def choose(found: Device, wanted: str) -> Device:
    """What `auto` or `gpu` makes of the result of `find_gpu`."""
    if wanted == "gpu" and found.gpu_failure:
        raise NepError(f"--device gpu: {found.gpu_failure}. Check its driver and free memory, or use --device cpu.")
    if wanted == "gpu" and not found.gpu:
        raise NepError(
            f"--device gpu: {found.backend} finds no GPU. For an NVIDIA card, run pip install '.[gpu]' in nep's "
            "source folder; otherwise use --device auto."
        )
    if found.gpu_failure:
        _note_once(f"{found.gpu_failure}, so the CPU is used")
    return found


@cache
def _note_once(note: str) -> None:
    log.warning(note)


def find_gpu(backend: str) -> Device:
    """The first GPU if it works, or else the CPU. Keras has been imported."""
    try:
        device = _listed(backend)
        if device.gpu:
            _try_out()
    except Exception as error:  # each backend, driver and library fails in its own way
        cause = shorten(" ".join(str(error.__context__ or error).split()), 200)
        return Device(backend, None, gpu_failure=f"{backend} lists a GPU that does not work ({cause})")
    return device


def _listed(backend: str) -> Device:
    if backend == "tensorflow":
        import tensorflow as tf

        for gpu in tf.config.get_visible_devices("GPU"):
            details = tf.config.experimental.get_device_details(gpu)
            return Device(
                backend, details.get("device_name", gpu.name), details.get("compute_capability", (0,))[0] >= 8
            )
    elif backend == "jax":
        import jax

        try:
            first = jax.devices()[0]
        except RuntimeError:  # JAX would not use the CPU either while its GPU cannot start
            jax.config.update("jax_platforms", "cpu")
            raise
        if first.platform != "cpu":
            return Device(backend, first.device_kind)
    else:
        import torch

        if os.environ.get("KERAS_TORCH_DEVICE") != "cpu":
            if torch.backends.mps.is_available():
                return Device(backend, "Apple Metal")
            if torch.cuda.is_available():
                return Device(backend, torch.cuda.get_device_name())
    return Device(backend, None)


def _try_out() -> None:
    """Do a small sum with each library that a network needs: a matrix product (cuBLAS), a convolution (cuDNN)
    and a power (compiled as it is needed). The backends run these on their first GPU."""
    from keras import ops

    steps = ops.reshape(ops.matmul(ops.ones((8, 4)), ops.ones((4, 4))), (1, 8, 4))
    found = ops.conv(steps, ops.ones((2, 4, 2)), data_format="channels_last")
    total = float(ops.convert_to_numpy(ops.mean(ops.power(found / 2, 0.5))))
    if not abs(total - 4) < 0.01:
        raise ArithmeticError(f"a test computed {total} in place of 4")


def adapt(network: Any, device: Device) -> None:
    """Fit a new network to its device. With TensorFlow and JAX, Keras calls cuDNN whenever it sees a GPU,
    even for a layer that is to run on the CPU."""
    if not device.gpu and device.backend != "torch":
        for layer in network._flatten_layers():
            if hasattr(layer, "use_cudnn"):
                layer.use_cudnn = False
