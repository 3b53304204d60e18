"""Running out of memory, which each backend reports in its own way, as one error that says what to lower."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from nepcli.errors import NepError
from nepcli.models.neural.devices import Device

# JAX and PyTorch raise a general error, and Keras wraps others in one, so only the text tells.
_SIGNS = re.compile(
    r"MemoryError|ResourceExhausted|RESOURCE_EXHAUSTED|out of memory|(can't|cannot|unable to|failed to) allocate"
    r"|bad_alloc|ALLOC(ATION)?_FAILED|Cannot use GPU (for|when)",
    re.IGNORECASE,
)


class OutOfMemory(NepError):
    """A network does not fit in the memory of its device."""


def training(kind: str, device: Device) -> AbstractContextManager[None]:
    options = "--batch-size, --hidden" + ("" if kind == "mlp" else ", --max-length, --embedding-dim")
    remedy = f"Lower {options} or --max-features" + (", or use --device cpu." if device.gpu else ".")
    return _reported(f"while training {kind}", device, remedy)


def predicting(device: Device | None) -> AbstractContextManager[None]:
    """This covers loading too. No device means NumPy, on the CPU."""
    first = "Use --device cpu" if device and device.gpu else "Lower --jobs"
    options = "--hidden, --max-length" if device else "--hidden"
    return _reported(
        "while loading or running the network",
        device,
        f"{first}, or train it with a lower {options} or --max-features.",
    )


@contextmanager
def _reported(activity: str, device: Device | None, remedy: str) -> Iterator[None]:
    try:
        yield
    except NepError:
        raise
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        place = " on the GPU" if device and device.gpu and not isinstance(error, MemoryError) else ""
        raise OutOfMemory(f"out of memory{place} {activity}. {remedy}") from None


def _is_out_of_memory(error: BaseException | None) -> bool:
    if error is None:
        return False
    return bool(_SIGNS.search(f"{type(error).__name__} {error}")) or _is_out_of_memory(error.__context__)
