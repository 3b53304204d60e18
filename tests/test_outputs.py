"""No input or good file is lost, files are replaced together, and a name never lies."""

import gzip
import os
import stat
from pathlib import Path

import pytest
from helpers import NEWS, SAMPLES, TEST, assert_fails, call, jsonl, parse

from nepcli.studies.journal import Journal

PREDICTED = TEST.replace(b'"label":', '"pred": "अर्थ", "label":'.encode())
WRITERS = ["import", "split --dedupe", "clean", "tokenize", "predict m", "crossval --folds 2", "eval --errors"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    Path("m").write_bytes(model.read_bytes())
    Path("a").write_bytes(PREDICTED)
    Path("s").write_text("the\n")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, status, *fragments, input=PREDICTED):
    before = contents()
    assert_fails(call(*command.split(), input=input, check=False), status, *fragments)
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS)
def test_skipped_records_are_never_lost_for_good(command):
    Path("a").write_bytes(PREDICTED + b"{bad\n")
    assert_refused(f"{command} --skip-bad a -o a", 2, "overwrite a")


@pytest.mark.parametrize(
    "command",
    [
        "tokenize --stopwords s -o s",
        "tokenize --stopwords s -o link",
        "train -m mlp --embeddings s -o s",
        "vectorize --like m -o m",
        "eval --against a -o a",
        "info --overlap a -o a",
        "sweep --test a -o a",
        "sweep --test a --best-out a",
        "sweep --stopwords s -o s",
        "sweep --grid stopwords=builtin,s --best-out s",
        "sweep --grid model=mlp --grid embeddings=s -o s",
        "sweep --runs runs -o s",
        "sweep --runs runs -o runs",
        "split a --test-out a",
        "predict m --format tsv a -o a",
    ],
)
def test_no_output_replaces_an_input_of_another_kind(command):
    os.symlink("s", "link")
    Path("runs").write_bytes(jsonl([{}, {"stopwords": "s"}]))
    assert_refused(command, 2, "overwrite")


@pytest.mark.parametrize("command", ["vectorize", "train", "crossval"])
def test_a_stop_list_that_only_the_records_name_is_an_input_too(command):
    assert_refused(f"{command} -o s", 2, "overwrite", input=call("tokenize", "--stopwords", "s", input=NEWS).stdout)


def test_records_never_replace_the_vectors_that_they_came_from(vectors):
    Path("x").write_bytes(vectors.read_bytes())
    assert_refused("predict m x -o x", 2, "overwrite")


def test_a_folders_files_are_inputs_but_its_earlier_import_is_not():
    Path("news/sport").mkdir(parents=True)
    Path("news/sport/1.txt").write_text("late goal")
    for _ in range(2):
        call("import", "news", "-o", "news/all.jsonl")
        assert len(parse(Path("news/all.jsonl").read_bytes())) == 1
    Path("news/sport/more.jsonl").write_bytes(TEST)
    assert_refused("import news -o news/sport/1.txt", 2, "overwrite")
    assert_refused("import news -o news/sport/more.jsonl", 2, "overwrite")


@pytest.mark.parametrize("command", WRITERS)
def test_empty_input_never_empties_a_file(command):
    assert_refused(f"{command} -o a", 1, "no records", input=b"")


def test_an_empty_answer_may_be_written():
    call("clean", "-o", "new")
    call("eval", "--errors", "-o", "a", input=jsonl([{"label": "x", "pred": "x"}]))
    assert Path("new").read_bytes() == Path("a").read_bytes() == b""


@pytest.mark.parametrize("command", ["split --test-out first", "sweep --grid cost=1 --best-out first"])
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("unlucky", [1, 2])
@pytest.mark.parametrize("old", [b"old", None])
def test_two_files_are_replaced_together(monkeypatch, command, step, unlucky, old):
    for name in ("first", "second") if old else ():
        Path(name).write_bytes(old)
    real, calls = getattr(os, step), []

    def failing(*args):
        calls.append(args)
        if len(calls) == unlucky:
            raise OSError(28, "No space left on device")
        real(*args)

    monkeypatch.setattr(Journal, "add", lambda *_: None)
    monkeypatch.setattr(os, step, failing)
    assert_refused(f"{command} -o second", 1, "No space")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_the_test_file_stays_old_when_the_training_rows_cannot_be_written():
    assert_refused("split --test-out a -o /dev/full", 1, "No space", input=NEWS)


@pytest.mark.parametrize("command", WRITERS)
def test_records_are_written_in_the_format_of_the_name(command):
    texts = [record["text"] for record in parse(call(*command.split(), input=PREDICTED).stdout)]
    for name, delimiter in (("x.csv", b","), ("x.TSV", b"\t"), ("x.csv.gz", b",")):
        call(*command.split(), "-o", name, input=PREDICTED)
        content = Path(name).read_bytes()
        header = (gzip.decompress(content) if name.endswith(".gz") else content).splitlines()[0]
        assert delimiter in header and b"{" not in header and (b"tokens" in header) == (command == "tokenize")
        assert [record["text"] for record in parse(call("import", name).stdout)] == texts


@pytest.mark.parametrize(
    "command",
    [
        *(f"{writer} -o x.{suffix}" for writer in WRITERS for suffix in ("xlsx", "parquet", "jsonl.zst", "npz")),
        "split --test-out x.xlsx",
        "predict m --format jsonl -o x.csv",
        "predict m --format csv -o x.json",
        "train -o m.csv",
        "vectorize -o x.jsonl.gz",
        "embed -o x.npz",
        "eval -o x.html",
        "eval --format table -o x.json",
        "info -o x.csv",
        "sweep -o x.csv",
        "sweep --best-out x.pkl",
        "report --format png -o x.svg",
    ],
)
def test_a_name_that_would_lie_is_refused_before_the_input_is_read(command):
    assert_refused(command, 2, "the name says", input=b"\x80 unreadable")


@pytest.mark.parametrize("name", ["x", "x.json", "x.ndjson", "x.txt", "x.2027-01-02", "news.train"])
def test_other_names_hold_json_lines(name):
    call("clean", "-o", name, input=TEST)
    assert Path(name).read_bytes() == call("clean", input=TEST).stdout


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("private", ["runs", "best"])
def test_a_sweeps_journal_is_as_private_as_its_outputs(monkeypatch, private):
    Path(private).touch(0o600)
    monkeypatch.setattr(Journal, "discard", lambda _: None)
    call("sweep", "--grid", "cost=1", "-o", "runs", "--best-out", "best", input=NEWS)
    assert mode_of("runs.partial") == 0o700
    assert {mode_of(path) for path in Path("runs.partial").iterdir()} == {0o600}


def test_an_interrupted_model_is_as_private_as_its_path(monkeypatch):
    from nepcli.errors import Stopped
    from nepcli.pipeline import training

    def interrupted(*args, real=training.train):
        classifier = real(*args)
        args[2].interrupted = True
        return classifier

    monkeypatch.setattr(training, "train", interrupted)
    Path("m").chmod(0o600)
    with pytest.raises(Stopped):
        call("train", "-o", "m", SAMPLES / "news.jsonl")
    assert mode_of("m.interrupted") == 0o600
