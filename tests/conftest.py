"""Files that many tests read, made once from the samples."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("helpers")

from helpers import SAMPLES, call, run  # noqa: E402


@pytest.fixture(scope="session")
def vectors(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("vectors") / "news.npz"
    run("vectorize", SAMPLES / "news.jsonl", "-o", path)
    return path


@pytest.fixture(scope="session")
def model(tmp_path_factory: pytest.TempPathFactory, vectors: Path) -> Path:
    path = tmp_path_factory.mktemp("model") / "model.npz"
    run("train", vectors, "-o", path)
    return path


@pytest.fixture
def trained(tmp_path):
    def trained(records, *options):
        call("train", *options, "-o", tmp_path / "model.npz", input=records)
        return tmp_path / "model.npz"

    return trained
