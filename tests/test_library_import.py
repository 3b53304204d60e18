"""Importing the library changes nothing in the program that imports it."""

import subprocess
import sys

from helpers import TIMEOUT, environment

PROGRAM = """
import csv, gc, importlib, logging, os, pkgutil, signal, sys, threading, warnings
import joblib, numpy, pyarrow.compute, scipy.sparse  # What these change is not nep's doing.

def state():
    return {
        "environment": dict(os.environ),
        "import hooks": list(sys.meta_path),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "garbage collection": (gc.isenabled(), gc.get_threshold()),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "threads": threading.active_count(),
        "csv": csv.field_size_limit(),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "arrow": (pyarrow.cpu_count(), pyarrow.default_memory_pool().backend_name),
    }

class Watcher:
    asked = []
    def find_spec(self, name, path, target=None):
        self.asked.append(name)

sys.meta_path.insert(0, Watcher())
before = state()
import nepcli.arrays, nepcli.pipeline.prediction, nepcli.pipeline.training
for package in ("text", "features", "evaluation", "pipeline"):
    for module in pkgutil.walk_packages(importlib.import_module(f"nepcli.{package}").__path__, f"nepcli.{package}."):
        importlib.import_module(module.name)
changed = [name for name, value in state().items() if value != before[name]]
assert not changed, changed

# Arrow looks for pandas only once. If nep made it give up, its other users would get no pandas types.
pyarrow.array([1])
assert "pandas" in Watcher.asked
"""


def test_importing_changes_nothing():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, env=environment(), timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr.decode()
