"""Ways to keep libraries from importing what nep never uses. On a small job, imports are most of the time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader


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


class Deferring:
    """A finder for `sys.meta_path`. The modules named can be imported, but run only when they are first used."""

    def __init__(self, *modules: str) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._modules else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec
