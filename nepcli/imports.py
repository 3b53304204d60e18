"""Ways to keep libraries from importing what nep never uses. On a small job, imports take most of the time.

They affect the whole process, so only a process that belongs to nep may use them.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import ModuleType


@contextmanager
def refusing(module: str) -> Iterator[None]:
    """Make a module fail to import, even for compiled code, which takes a None in `sys.modules` for the module."""

    class Refusal:
        def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
            if name == module:
                raise ModuleNotFoundError(name=name)

    sys.meta_path.insert(0, refusal := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


def hide_pandas_from_arrow() -> None:
    """Arrow imports pandas when it makes its first array. If that fails, it does not try again."""
    import pyarrow as pa

    with refusing("pandas"):
        pa.array([])


class AfterImport:
    """A finder for `sys.meta_path`. It calls a function as soon as the module has been imported, if it ever is."""

    def __init__(self, module: str, action: Callable[[], None]) -> None:
        self._module, self._action = module, action

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._module else None
        if spec and spec.loader:
            run_module = spec.loader.exec_module

            def run_then_act(module: ModuleType) -> None:
                run_module(module)
                self._action()

            spec.loader.exec_module = run_then_act  # type: ignore[method-assign]
        return spec


class LazyImports:
    """A finder for `sys.meta_path`. The modules named can be imported, but run only when they are first used."""

    def __init__(self, *modules: str) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._modules else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec
