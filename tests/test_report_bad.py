"""`predict --report-bad` gives exactly one line for each record, whatever is wrong with it."""

import csv
import io
import select
import subprocess
from contextlib import contextmanager
from subprocess import PIPE

import pytest
from helpers import NEP, TEST, TIMEOUT, assert_fails, call, jsonl, parse, passengers, predict, texts

from nepcli.pipeline import prediction
from nepcli.streams import limits, records
from nepcli.streams.failure import failure_line

GOOD = TEST.splitlines(keepends=True)[0]
# Each kind of bad line, and words of its error.
BAD = {
    b'{"text": "a"\n': "column 13",
    b"plain words\n": "JSON",
    b"[1, 2]\n": "JSON",
    b"\x80\x81\n": "line",
    b"\xff\xfe{}\n": "line",
    b'{"text": "\xe9"}\n': "UTF-8",
    b'{"id": 1}\n': 'no "text"',
    b'{"text": 5}\n': "must be a string",
    b'{"text": "a", "_nep": 5}\n': "_nep",
    b'{"text": "a", "_nep": {"tokenize": {"stem": true}}}\n': "prepared with",
    b'{"text": "a", "_nep": {"rules": 999}}\n': "rules",
    b'{"tokens": ["a"]}\n': "tokens",
    b'{"text": "a", "x": ' + b"[" * 200 + b"]" * 200 + b"}\n": "nested",
}


@contextmanager
def conversation(*args):
    """A function that sends one line to a running `nep predict`, and waits for one line back."""
    words = [*NEP, "predict", "--report-bad", *map(str, args)]
    with subprocess.Popen(words, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:

        def ask(line):
            process.stdin.write(line)
            assert select.select([process.stdout], [], [], TIMEOUT)[0]
            return process.stdout.readline()

        try:
            yield ask
            assert (process.communicate(timeout=TIMEOUT)[0], process.returncode) == (b"", 0)
        finally:
            process.kill()


@pytest.mark.parametrize("bad", BAD, ids=range(len(BAD)))
def test_a_bad_record_gets_an_error_in_its_place(model, bad):
    first, answer, last = predict(model, bad + GOOD + bad.rstrip(), "--report-bad")
    assert first.keys() == last.keys() <= {"id", "error"}
    assert "line 1: " in first["error"] and "line 3: " in last["error"] and BAD[bad] in last["error"]
    assert [answer] == predict(model, GOOD)


def test_each_line_is_answered_before_the_next_is_sent(model):
    with conversation(model) as ask:
        assert all("error" in parse(ask(bad))[0] for bad in BAD)
        assert parse(ask(GOOD)) == predict(model, GOOD)


def test_all_records_may_be_bad(model):
    result = call("predict", model, "--report-bad", input=b"".join(BAD))
    assert len(parse(result.stdout)) == len(BAD) and f"{len(BAD)} of {len(BAD)}" in result.stderr.decode()


def test_answers_stay_with_their_records_when_a_batch_is_cut_into_parts(model, monkeypatch):
    options = ["--explain", 2, "--top-k", 2]
    wanted = predict(model, TEST, *options)
    monkeypatch.setattr(prediction, "BATCH_CELLS", 20)
    mixed = b"".join(line + b"{}\n" * (number % 9) for number, line in enumerate(TEST.splitlines(keepends=True)))
    answers = predict(model, mixed, "--report-bad", *options)
    assert [record for record in answers if "error" not in record] == wanted
    assert ["error" in record for record in answers] == [line == b"{}" for line in mixed.splitlines()]


@pytest.mark.parametrize("block", [7, 64, 1 << 20])
@pytest.mark.parametrize("long", [texts("a" * 500), b" " * 500 + texts("a")], ids=["text", "spaces"])
def test_a_line_that_is_too_long_is_one_bad_record(model, monkeypatch, block, long):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100)
    monkeypatch.setattr(records, "BLOCK_BYTES", block)
    answers = predict(model, long + texts("b") + long.rstrip(), "--report-bad")
    assert ["longer than" in record.get("error", "") for record in answers] == [True, False, True]
    assert answers[1]["text"] == "b" and "line 3" in answers[2]["error"]


def test_a_bad_or_absent_column(trained):
    rows = passengers(60, 0)
    model = trained(jsonl(rows), "--columns", "sex,age")
    data = jsonl([{"sex": "male"}, {"sex": "male", "Age": 3}, rows[0] | {"age": "old"}, rows[0], {"sex": [], "age": 1}])
    answers = predict(model, data, "--report-bad")
    assert ["error" in record for record in answers] == [True, True, True, False, True]
    assert 'needs "age"' in answers[0]["error"]


def test_a_blank_line_is_not_a_record(model):
    assert len(predict(model, b"\n \r\n" + GOOD + b"\n", "--report-bad")) == 1


def test_only_a_bad_record_has_an_error_and_it_keeps_its_id(model):
    data = jsonl([{"id": [7], "title": "a"}, {"id": 8, "text": "a", "error": "mine"}])
    bad, good = predict(model, data, "--report-bad")
    assert bad["id"] == [7] and good["input_error"] == "mine" and "error" not in good
    result = call("predict", model, "--report-bad", "--fields", "id,pred", input=data)
    assert [list(record) for record in parse(result.stdout)] == [["id", "error"], ["id", "pred"]]
    assert b"--fields" not in call("predict", model, "--report-bad", "--fields", "pred", input=GOOD).stderr


@pytest.mark.parametrize("options", [[], ["--fields", "pred"]])
def test_a_table_has_a_row_for_each_record(model, options):
    output = call("predict", model, "--report-bad", "--format", "csv", *options, input=b"{\n" + GOOD).stdout
    rows = csv.DictReader(io.StringIO(output.decode("utf-8-sig")))
    assert [(bool(row["error"]), bool(row["pred"])) for row in rows] == [(True, False), (False, True)]


def test_a_live_table_goes_on_after_a_bad_first_record_and_a_new_column(model):
    with conversation(model, "--format", "csv") as ask:
        lines = [ask(b"{\n"), ask(b""), ask(GOOD), ask(jsonl([{"text": "a", "new": 1}]))]
    bad, good, late = csv.DictReader(io.StringIO(b"".join(lines).decode("utf-8-sig")))
    assert bad["error"] and good["pred"] == predict(model, GOOD)[0]["pred"] and late["text"] == "a"


def test_a_failure_earlier_in_the_pipe_is_passed_on(model):
    result = call("predict", model, "--report-bad", input=GOOD + failure_line("nep clean").encode(), check=False)
    assert_fails(result, 1, "incomplete")
    assert parse(result.stdout)[1:] == parse(failure_line("nep predict").encode())


def test_eval_names_an_error_line_and_can_skip_it(model):
    answers = call("predict", model, "--report-bad", input=TEST + b'{"id": 1}\n').stdout
    assert_fails(call("eval", input=answers, check=False), 1, "could not answer", 'no "text"', "--skip-bad")
    assert parse(call("eval", "--skip-bad", input=answers).stdout)[0]["n"] == len(parse(TEST))


def test_bad_records_are_neither_skipped_nor_overwritten(model, tmp_path):
    assert_fails(call("predict", model, "--report-bad", "--skip-bad", input=GOOD, check=False), 2, "--skip-bad")
    (path := tmp_path / "news.jsonl").write_bytes(GOOD)
    assert_fails(call("predict", model, "--report-bad", path, "-o", path, check=False), 2, "would lose")
