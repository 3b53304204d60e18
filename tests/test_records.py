"""Reading records: what passes through exactly, and what is refused with its line."""

import gzip
import json
from codecs import BOM_UTF8
from decimal import Decimal

import pytest
from helpers import NEWS, arrays_of, assert_fails, call, jsonl, parse, texts

LINES = NEWS.splitlines(keepends=True)[:24]
PLAIN = b"".join(LINES)
FILTERS = ["clean", "tokenize", "predict"]


@pytest.fixture(params=[*FILTERS, "vectorize", "train", "eval"])
def command(request, model):
    return ["predict", model] if request.param == "predict" else [request.param]


def predicted(data):
    """Records that every command accepts."""
    return data.replace(b'"label":', b'"pred": "x", "label":')


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \r\n\n"),
        bytes.rstrip,
        lambda data: BOM_UTF8 + data.replace(b"\n", b"\n" + BOM_UTF8),
        lambda data: "\n".join(map(json.dumps, parse(data))).encode(),
        gzip.compress,
        lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    ],
    ids=["crlf", "blank lines", "no final newline", "boms", "escaped", "gzip", "two gzips"],
)
def test_the_same_as_a_clean_file(command, save):
    found, expected = (call(*command, input=data).stdout for data in (save(predicted(PLAIN)), predicted(PLAIN)))
    if command == ["train"]:  # its description holds the time taken
        found, expected = (arrays_of(archive)["members.0.weights"].tolist() for archive in (found, expected))
    assert found == expected


@pytest.mark.parametrize("command", FILTERS, indirect=True)
@pytest.mark.parametrize("mended", [b"", b', "nan": NaN, "inf": -Infinity, "cut": "\\ud83d"'])
def test_other_fields_pass_through_exactly(command, mended):
    line = (
        '{"id": 123456789012345678901234, "text": "क\u2028ख\x85ग", "price": 0.1000000000000000055511151231257827, '
        '"huge": 1e999, "meta": {"a": [null, true, "\u2028"]}, "label": " Sports "'
    ).encode()
    output = call(*command, input=line + mended + b"}\n").stdout
    assert len(parse(output)) == 1
    before, after = (json.loads(data, parse_float=Decimal) for data in (line + b"}", output))
    assert list(after)[: len(before)] == list(before)
    assert all(after[name] == before[name] for name in before if name != "text")
    assert not mended or (after["nan"], after["inf"], after["cut"]) == (None, None, "\ufffd")


def test_half_an_emoji_is_read(command):
    call(*command, input=predicted(PLAIN + b'{"text": "\\u0915\\ud83d", "label": "x"}\n'))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text":', "not valid JSON"),
        (b'{"text": "caf\xe9"}', "--encoding"),
        (b'["text"]', "object"),
        (b'{"text": "a"}\r{"text": "b"}', "line feed"),
        (b'{"text": "a", "n": ' + b"9" * 5000 + b"}", "too large"),
        (b'{"text": "a", "_nep": 1}', "_nep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named_or_skipped(command, line, cause):
    data = predicted(LINES[0] + line + b"\n" + b"".join(LINES[1:]))
    assert_fails(call(*command, input=data, check=False), 1, "stdin, line 2", cause)
    assert b"skipped 1 of 25" in call(*command, "--skip-bad", input=data).stderr


@pytest.mark.parametrize("command", [*FILTERS, "vectorize"], indirect=True)
@pytest.mark.parametrize(
    "record",
    [
        {"text": None},
        {"text": ["a"]},
        {"text": "a", "_nep": {"clean": 3}},
        {"text": "a", "_nep": {"clean": {"drop": ["nouns"]}}},
        {"text": "a", "_nep": {"clean": {"drop": ["digits,symbols"]}}},
        {"text": "a", "_nep": {"tokenize": {"lang": "xx", "stem": True}}},
        {"text": "a", "_nep": {"tokenize": {"stopwords": "0", "path": "\0"}}},
        {"text": "a", "_nep": {"rules": 99}},
    ],
    ids=str,
)
def test_a_record_that_cannot_be_prepared(command, record):
    assert_fails(call(*command, input=jsonl([record]), check=False), 1, "line 1")


def test_skipping_most_records_is_a_failure(command):
    result = call(*command, "--skip-bad", input=predicted(LINES[0]) + b"{x\n{y\n", check=False)
    assert_fails(result, 1, "2 of 3", "line 2")


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (b"text,label\na,b\n", "CSV"),
        (b"PKR,label\na,b\n", "CSV"),
        (b"text\tlabel\na\tb\n", "TSV"),
        (b'[{"text": "a"}]', "JSON array"),
        (b'[\n  {"text": "a"}\n]', "JSON array"),
        (b'{\n  "text": "a"\n}', "several lines"),
        (b"just words\n", "plain text"),
        ('{"text": "a"}\n'.encode("utf-16"), "UTF-16"),
    ],
)
def test_another_format_is_named_with_the_call_that_reads_it(command, tmp_path, data, found):
    (path := tmp_path / "my data").write_bytes(data)
    assert_fails(call(*command, path, check=False), 1, found, f"nep import '{path}'")


@pytest.mark.parametrize("command", [*FILTERS, "vectorize", "train"], indirect=True)
def test_other_field_names(command):
    result = call(*command, input=jsonl([{"Content": "a", "category": "b"}]), check=False)
    assert_fails(result, 1, '"Content", "category"', "nep import --text Content --label category")


def test_an_input_that_cannot_be_read(command, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(predicted(PLAIN))[:-20])
    for name, cause in [("absent", "No such file"), (".", "folder"), ("cut.gz", "cut short")]:
        assert_fails(call(*command, tmp_path / name, check=False), 1, str(tmp_path / name), cause)


def test_no_input_is_an_error_only_where_rows_are_needed(command):
    result = call(*command, check=False)
    failure_line = b'{"_nep":{"failed":"nep vectorize"}}\n' * (command[0] == "vectorize")
    assert (result.returncode, result.stdout) == (command[0] not in FILTERS, failure_line)


def test_files_and_stdin_are_read_in_order_with_their_own_line_numbers(tmp_path):
    (first := tmp_path / "first.npz").write_bytes(texts("a").rstrip())
    (last := tmp_path / "last--copy").write_bytes(texts("c") + b"{\n")
    result = call("clean", first, "-", last, input=texts("b"), check=False)
    assert [record.get("text") for record in parse(result.stdout)] == ["a", "b", "c", None]
    assert_fails(result, 1, "last--copy, line 2", "--skip-bad")


@pytest.mark.parametrize("size", [1, 7, 300])
def test_where_blocks_end_changes_nothing(monkeypatch, size):
    data = LINES[0] + b"\n" + LINES[1] + b"{x\n" + LINES[2].rstrip()
    expected = call("clean", "--skip-bad", input=data)
    monkeypatch.setattr("nepcli.streams.records.BLOCK_BYTES", size)
    found = call("clean", "--skip-bad", input=data)
    assert (found.stdout, found.stderr) == (expected.stdout, expected.stderr)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("ending", [b"", b"{x\n" + PLAIN])
def test_batches_on_threads_keep_their_order_and_a_fault_loses_none(monkeypatch, model, name, ending):
    command = [name, *[model] * (name == "predict")]
    expected = call(*command, "-j", 1, input=PLAIN + ending, check=False)
    monkeypatch.setattr("nepcli.streams.records.BLOCK_BYTES", 500)
    monkeypatch.setattr("nepcli.streams.records.MAX_BATCH_RECORDS", 2)
    found = call(*command, "-j", 4, input=PLAIN + ending, check=False)
    assert (found.returncode, found.stdout, found.stderr) == (bool(ending), expected.stdout, expected.stderr)
    assert len(parse(found.stdout)) == len(LINES) + bool(ending)
