"""Files saved in each format version must open, and predict the same, in every later release.

The files under formats/ are never made again. A new version adds a folder, with:

    bash tests/formats/make.sh VERSION
"""

from pathlib import Path

import pytest
from helpers import call, parse

from nepcli.streams.archives import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")
MODELS = sorted(FORMATS.glob("*/*.model.npz"))


def test_the_current_version_has_its_files():
    assert FORMATS / str(FORMAT_VERSION) / "classical.model.npz" in MODELS


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_model_predicts_the_same(model):
    expected = parse(model.with_name(model.name.replace("model.npz", "expected.jsonl")).read_bytes())
    found = parse(call("predict", model, model.with_name("records.jsonl"), "--scores").stdout)
    for record, wanted in zip(found, expected, strict=True):
        assert record["pred"] == wanted["pred"]
        assert record["scores"] == pytest.approx(wanted["scores"], abs=1e-3)
    assert parse(call("eval", model).stdout)[0]["n"] and parse(call("info", model).stdout)[0]["members"]


@pytest.mark.parametrize("vectors", sorted(FORMATS.glob("*/vectors.npz")), ids=lambda path: path.parent.name)
def test_saved_vectors_are_whole_and_still_train(vectors, tmp_path):
    records, model = vectors.with_name("records.jsonl"), vectors.with_name("classical.model.npz")
    assert call("vectorize", "--like", vectors, records).returncode == 0
    from_vectors, from_text = (parse(call("predict", model, source).stdout) for source in (vectors, records))
    assert [(r["id"], r["label"], r["pred"]) for r in from_vectors] == [
        (r["id"], r["label"], r["pred"]) for r in from_text
    ]
    assert [r["score"] for r in from_vectors] == pytest.approx([r["score"] for r in from_text], abs=1e-4)
    call("train", vectors, "-o", tmp_path / "new.npz")
    assert parse(call("predict", tmp_path / "new.npz", records).stdout)[0]["pred"] == from_text[0]["label"]
