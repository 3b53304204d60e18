"""`nep import`: files as people save them give the right records, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import json
import logging
import os
import select
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import openpyxl
import pytest
from helpers import NEP, SAMPLES, TIMEOUT, assert_fails, environment, jsonl, parse, run, shell
from hypothesis import given, settings
from hypothesis import strategies as st

from nepcli.errors import NepError, UsageError
from nepcli.streams import limits
from nepcli.streams.foreign import decoding, importer
from nepcli.streams.foreign.settings import FORMATS, ImportSettings
from nepcli.streams.sources import Sources

NEWS = parse((SAMPLES / "news.jsonl").read_bytes())[:12]
NEWS[3]["text"] += ' a, "b"; c\nd'
FAILED = '{"_nep":{"failed":"nep clean"}}\n'


@pytest.fixture(autouse=True)
def _in_a_folder_with_notes(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("nepcli"), "propagate", True)
    caplog.set_level(logging.INFO, "nepcli")


def read(*paths: str, skip_bad: bool = False, **options: Any) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    importer.Importer(Sources(paths), ImportSettings(**options), records.extend, skip_bad).run()
    return records


def save(name: str, content: str | bytes) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def load(content: str | bytes, **options: Any) -> list[dict[str, Any]]:
    """The file's name says nothing of its format."""
    return read(save("data", content), **options)


def table(**dialect: Any) -> str:
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([NEWS[0], *(r.values() for r in NEWS)])
    return out.getvalue()


def workbook(merge: str = "", **sheets: list[Any]) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(out := io.BytesIO())
    return out.getvalue()


def pairs(*rows: tuple[str, Any]) -> list[dict[str, Any]]:
    return [{"text": text, "label": label} for text, label in rows]


SHEET = [list(NEWS[0]), *(list(record.values()) for record in NEWS)]
SAVED = {
    "csv": table(),
    "tsv": table(delimiter="\t"),
    "semicolons": table(delimiter=";"),
    "bars": table(delimiter="|"),
    "sep line": "\ufeffsep=;\r\n" + table(delimiter=";", lineterminator="\r\n"),
    "old Mac": table().replace("\n", "\r"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "no last line end": table().rstrip(),
    "title": "News,,\n,,\n" + table(),
    "title with a quote": '"Our news\n\n' + table(),
    "export details": "Title,Our news\nExported,2024-01-01\n" + table(),
    "empty rows": table().replace("\nn002", "\n\n  \n,,\nn002") + ",,\n",
    "separator at the end": table(lineterminator=",\n"),
    "names": table().replace("id,text,label", "ID ,Content, CATEGORY"),
    "Unicode text": table(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(table().encode()),
    "jsonl": jsonl(NEWS),
    "jsonl names": jsonl(NEWS).replace(b'"text"', b'"Body"').replace(b'"label"', b'"class"'),
    "UTF-16 jsonl": ("\ufeff" + jsonl(NEWS).decode()).encode("utf-16-be"),
    "jsonl after cat": ("\ufeff" + jsonl(NEWS).decode().replace("\n", "\r\n\n\ufeff")),
    "array": json.dumps(NEWS),
    "pretty array": json.dumps(NEWS, indent=2, ensure_ascii=False),
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in NEWS),
    "wrapped": json.dumps({"title": "News", "data": NEWS}, indent=1),
    "xlsx": workbook(news=SHEET),
    "xlsx title": workbook(notes=[["About"], ["this"]], news=[["News"], [], *([None, *row] for row in SHEET)]),
    "gzip xlsx": gzip.compress(workbook(news=SHEET)),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_records(form):
    assert load(SAVED[form]) == NEWS


@pytest.mark.parametrize("form", [form for form in SAVED if "xlsx" not in form])
def test_where_a_block_ends_makes_no_difference(form, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 7)
    monkeypatch.setattr(importer, "BLOCK_BYTES", 301)
    assert load(SAVED[form]) == NEWS


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("text,label\nNA,null\n007,007\n,\n,a\n", {}, pairs(("NA", "null"), ("007", "007"), ("", "a"))),
        (f'text,label\n"{"क" * 200_000}\r\nख",a\n', {}, pairs(("क" * 200_000 + "\nख", "a"))),
        ("text,label\na\u2028b\x85c\0,d\n", {}, pairs(("a\u2028b\x85c\0", "d"))),
        ('text, label\na, "b, c"\n', {}, pairs(("a", "b, c"))),
        ('text,label\n"a, b\nc",d\n', {}, pairs(("a, b\nc", "d"))),
        ('text,label\n"a,b",c\n"d,e\nf",g\n', {}, pairs(("a,b", "c"), ("d,e\nf", "g"))),
        ('text,label\n"a,b\nc",d\n', {"quotes": "csv"}, pairs(("a,b\nc", "d"))),
        ('text\tlabel\n"a"\tb\n', {"quotes": "none"}, pairs(('"a"', "b"))),
        ('text\tlabel\n"a" b\tc\n', {}, pairs(('"a" b', "c"))),
        (
            'a\t"खेल\nb\tअर्थ\nc\tदेश\n',
            {"no_header": True, "text": ("2",), "label": "1"},
            pairs(('"खेल', "a"), ("अर्थ", "b"), ("देश", "c")),
        ),
        ("a,b,c\n", {"no_header": True, "text": ("3", "1")}, [{"text": "c\na", "column_2": "b"}]),
        ("text,label\na\n", {}, pairs(("a", ""))),
        ("text,label\na,b\n\ufefftext,label\nc,d\n", {}, pairs(("a", "b"), ("c", "d"))),
        ('text\na, b\n"c, d"\n', {}, [{"text": "a, b"}, {"text": "c, d"}]),
        ("PK,text\n1,a\n", {}, [{"text": "a", "PK": "1"}]),
        (",text,kind\n0,a,review\n", {}, [{"text": "a", "column_1": "0", "kind": "review"}]),
        ("text,x,x,,x_3\na,b,c,d,e\n", {}, [{"text": "a", "x": "b", "x_3_": "c", "column_4": "d", "x_3": "e"}]),
        (
            "text,label,id,_nep,a,b,c\n1,2,3,4,5,6,7\n",
            {"text": ("A",), "label": "b", "id": "c"},
            [
                {"text": "5", "label": "6", "id": "7"}
                | {"input_text": "1", "input_label": "2", "input_id": "3", "input__nep": "4"}
            ],
        ),
        ("Survived,Age\n1,22\n", {"no_text": True, "label": "Survived"}, [{"label": "1", "Age": "22"}]),
        ("text,tags\na,b| c|\nd,\n", {"label_sep": "|"}, pairs(("a", ["b", "c"]), ("d", ""))),
        (b"text,label\ncaf\xe9,a\n", {"encoding": "windows-1252"}, pairs(("café", "a"))),
        (b"text,label\ncaf\xe9,a\n", {"encoding_errors": "replace"}, pairs(("caf\ufffd", "a"))),
        ("text,label\nक,a\n".encode("utf-16-le"), {"encoding": "utf-16le"}, pairs(("क", "a"))),
        ("Yes, he said\n\n No, she said \n", {}, [{"text": "Yes, he said"}, {"text": "No, she said"}]),
        ("रु १,२३४ बढ्यो\n", {}, [{"text": "रु १,२३४ बढ्यो"}]),
        ('[Photo] a\n["b"] c\n', {}, [{"text": "[Photo] a"}, {"text": '["b"] c'}]),
        ("text,label\n", {"format": "lines"}, [{"text": "text,label"}]),
        ("__label__a b, c\n__label__d __label__e f\n", {}, pairs(("b, c", "a"), ("f", ["d", "e"]))),
        ('["a", "b"]', {}, [{"text": "a"}, {"text": "b"}]),
        ('{"title": "a", "body": ["b", "c"]}\n', {"text": ("title", "body")}, [{"text": "a\nb\nc"}]),
        ('{"text": null, "id": 100000000000000000000000, "x": NaN}', {}, [{"text": "", "id": 10**23, "x": None}]),
        ('[{"text": "क\\ud83d"}]', {}, [{"text": "क\ufffd"}]),
        ('{"text": "a"}\n{"text": "b", "topic": 1}\n', {}, [{"text": "a"}, *pairs(("b", 1))]),
        ('{"text":"a","label":1}\n{"text":"b","tags":2}\n', {}, [*pairs(("a", 1)), {"text": "b", "tags": 2}]),
        ('{"body": "a", "items": [{"text": "b"}]}\n', {}, [{"text": "a", "items": [{"text": "b"}]}]),
        ("", {}, []),
        ("[]", {}, []),
        ("text,label\n", {}, []),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_reading(content, options, expected):
    assert load(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "options", "fragments"),
    [
        (b"text\na\ncaf\xe9 b\n", {}, ["data, line 3", "--encoding,", "--encoding-errors replace"]),
        ("text,label\na,b\n".encode("utf-16-le"), {}, ["not text", "--encoding utf-16le"]),
        ("Sex,Age\nmale,22\n", {}, ['"Sex", "Age"', "--text", "--no-text"]),
        ("ham\thello, you\nspam\twin\n", {}, ["--no-header", "--from lines"]),
        (f"news\t{NEWS[0]['text']}\nsport\tb\n", {}, ["--no-header"]),
        ("text,label\na,b\n", {"label": "topic"}, ['no column "topic"', '"text", "label"']),
        ("a,b\n", {"no_header": True, "text": ("3",)}, ['no column "3"', "1 to 2"]),
        ("text,label\na,b\nc, d,e\n", {}, ["line 3", "2 columns", "--skip-bad"]),
        ('label,text\na,"खेल\nb,अर्थ\nc,देश\n', {}, ["line 2", "--quotes none"]),
        ('label,text\na,"खेल\nb,अर्थ\nc,देश"\n', {}, ["line 2", "rows of their own"]),
        ('label\ttext\na\t"खेल\nb\tअर्थ\nc\tदेश"\n', {}, ["line 2", "rows of their own"]),
        ("text\tlabel\n" + 'a"\t"b\n' * 5_000, {}, ["too many quotes"]),
        ('{"text": "a"}\n{"text":\n{"text": "b"}\n', {}, ["line 2", "--skip-bad"]),
        ('{"text":\n{"text": "b"}\n', {}, ["line 1", "--skip-bad"]),
        ('[\n{"text": "a"}\n{"text": "b"}]', {}, ["line 3", "not valid JSON"]),
        ('[{"text": "a"},', {}, ["not valid JSON"]),
        ('// news\n[\n{"text": "a"},\n{"text": "b"},\n]', {}, ["line 1", "not valid JSON"]),
        ('{"x": "a"}\n', {}, ['found "x"', "--text", "--no-text"]),
        ('{"text": "a"}\n', {"label": "topic"}, ['no record has the field "topic"']),
        ('{"text": {"0": "a"}}\n', {}, ["must be a text"]),
        ('[{"text": "a", "x": %s}]' % ("[" * 200 + "]" * 200), {}, ["100 levels"]),
        ("[" * 100_000, {}, ["100 levels"]),
        ('<?xml version="1.0"?>\n<news/>', {}, ["XML"]),
        (SAVED["xlsx"][:-100], {}, ["as a workbook"]),
        ("text\n", {"format": "excel"}, ["as a workbook"]),
        (SAVED["xlsx"], {"sheets": ("x",)}, ['no sheet "x"', '"news"']),
        (workbook(a=[{"A": "text"}, *[[]] * 9_000, {"XFD": "far"}]), {}, ["extent"]),
    ],
    ids=lambda value: ascii(value)[:40] if not isinstance(value, bytes) else "bytes",
)
def test_refusals(content, options, fragments):
    with pytest.raises(NepError) as refusal:
        load(content, **options)
    assert all(fragment in str(refusal.value) for fragment in ["data", *fragments]), refusal.value


@pytest.mark.parametrize("options", [{"encoding": "x"}, {"no_text": True, "text": ("a",)}, {"label_sep": ""}])
def test_bad_usage(options):
    with pytest.raises(UsageError):
        load("a\n", **options)


@pytest.mark.parametrize(
    ("start", "kind"),
    [('{"text": "a"}\n', None), ("text,label\na,b\n", None), ("a\n", None), ("a\n", "text"), ("", "json"), ("", "csv")],
)
def test_an_earlier_failure_is_refused(start, kind):
    with pytest.raises(NepError, match="failed earlier in the pipe"):
        load(start + FAILED, format=kind, skip_bad=True)


@pytest.mark.parametrize(
    ("start", "piece", "kind"),
    [("", "a", "lines"), ("", "a\n", "text"), ('["', "a", "json"), ('text,label\n"', "a\n", "csv")],
)
def test_the_record_limit(start, piece, kind, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100_000)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(importer, "BLOCK_BYTES", 10_000)
    with pytest.raises(NepError, match="limit for a record"):
        load(start + piece * 200_000, format=kind)


@pytest.mark.parametrize(("member", "fragment"), [("xl/a.xml", "would unpack to"), ("a.txt", "no workbook")])
def test_zip_archives(member, fragment):
    with zipfile.ZipFile("data", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, bytes(65 << 20 if member.startswith("xl") else 1))
    with pytest.raises(NepError, match=fragment):
        read("data")


def test_skip_bad_loses_only_the_bad_rows(caplog):
    content = 'text,label\na,1\n"b,2\nc,3\nd,4,5\ne,6\n'
    assert load(content, skip_bad=True) == pairs(("a", "1"), ("c", "3"), ("e", "6"))
    assert "skipped 2 of 5" in caplog.text
    with pytest.raises(NepError, match="most records are bad"):
        load("text,label\na,1,2\n", skip_bad=True)


def test_it_says_what_it_took_and_left(caplog):
    load("Our news\nTitle,Body,Topic\na,b\n")
    for note in ['"Our news"', 'took "Body" as the text, "Topic" as the label', "short rows", "wrote 1 record"]:
        assert note in caplog.text


def test_cells_of_a_workbook_read_as_they_are_typed():
    day = datetime.datetime(2024, 2, 1)
    cells = {
        "1": 1.0, "0.3": 0.1 + 0.2, "0.00001": 1e-5, "9841234567": 9841234567, "007": "007", "TRUE": True,
        "#N/A": "#N/A", "2024-02-01": day.date(), "2024-02-01 09:30:00": day.replace(hour=9, minute=30),
        "26:00:00": datetime.timedelta(hours=26),
    }  # fmt: skip
    assert load(workbook(a=[["text"], *([cell] for cell in cells.values())])) == [{"text": text} for text in cells]


def test_sheets_and_merged_labels(caplog):
    content = workbook("B2:B3", train=[["text", "label"], ["a", "x"], ["b"]], test=[["text", "label"], ["c", "y"]])
    assert load(content) == pairs(("a", "x"), ("b", "x"))
    assert 'not "test"; --sheet' in caplog.text
    assert [record["text"] for record in load(content, sheets=("TEST", "1")) if record["text"]] == ["c", "a", "b"]


def test_a_page_gives_its_article():
    texts = [record["text"] for record in NEWS[:3]]
    page = (
        "<!-- saved --><!DOCTYPE html><html><head><title>शीर्षक</title><script>var a;</script></head><body>"
        f'<nav><a href="/">Home</a></nav><article><p>{"</p><p>".join(texts)}</p></article></body></html>'
    )
    assert load(page) == [{"id": "data", "text": "\n".join(texts), "title": "शीर्षक"}]
    assert load("<p>खेल &amp; कुद</p>", format="html")[0]["text"] == "खेल & कुद"


def test_a_page_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    with pytest.raises(NepError, match=r"pip install '.\[html\]'"):
        load("<html></html>")


def test_a_folder(caplog):
    save("news/खेल/2.txt", "\r\n\ufeffएक,दुई\r\nतीन,चार\r\n")
    save("news/खेल/1.txt", "पाँच".encode("utf-16"))
    save("news/a/deep/3.txt.gz", gzip.compress(b"b"))
    save("news/a/rows.csv", "text\nc\nd\n")
    save("news/a/fork.txt", b"\0\5\x16\7\0\2\0\0Mac OS X\xfc")
    save("news/a/.DS_Store", "x")
    save("news/README", "e")
    os.symlink("..", "news/a/loop")
    os.mkfifo("news/a/fifo")
    assert read("news") == [
        {"id": "README", "text": "e"},
        {"id": "a/deep/3.txt.gz", "text": "b", "label": "a"},
        {"id": "a/rows.csv#1", "text": "c", "label": "a"},
        {"id": "a/rows.csv#2", "text": "d", "label": "a"},
        {"id": "खेल/1.txt", "text": "पाँच", "label": "खेल"},
        {"id": "खेल/2.txt", "text": "एक,दुई\nतीन,चार", "label": "खेल"},
    ]
    for name in ["fork.txt", ".DS_Store", "loop", "fifo", "README", "deep"]:
        assert name in caplog.text


def test_a_damaged_file_in_a_folder(caplog):
    for name, content in [("1", b"a"), ("2", b"b\xa4c"), (os.fsdecode(b"3\xff"), b"d")]:
        save(f"news/x/{name}", content)
    with pytest.raises(NepError, match=r"news/x/2, line 1: .*--encoding.*--encoding-errors replace"):
        read("news")
    assert [record["id"] for record in read("news", skip_bad=True)] == ["x/1", "x/3\\xff"]
    assert read("news", encoding_errors="replace")[1]["text"] == "b\ufffdc"
    assert "bad bytes in files (1): news/x/2" in caplog.text


def test_several_paths():
    save("train/x/1.txt", "a")
    found = read("train/", save("b", "Body;Class\nb;y\n"), save("c", '[{"text": "c", "label": "z"}]'))
    assert found == [{"id": "train/x/1.txt", "text": "a", "label": "x"}, *pairs(("b", "y"), ("c", "z"))]


PIECES = [*'\n\r\t,;"[]{}:\\ \0\ufeffक1', "text", '"text"', "label", "sep=", "__label__", "<html>", "text,label\n"]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.sampled_from([None, *(kind for kind in FORMATS if kind != "excel")]),
    st.booleans(),
)
def test_damage_gives_an_error_and_never_a_crash(content, kind, no_header):
    try:
        load(content, format=kind, no_header=no_header, skip_bad=True)
    except NepError as error:
        assert "data" in str(error)


@pytest.mark.parametrize(
    ("options", "opening", "row"),
    [
        (["--text", "title", "--text", "body"], "", '{"title": "a", "body": "b"}\n'),
        ([], "text,label\n", '"a\nb",c\n'),
        ([], "", "a, b\n"),
    ],
)
def test_a_slow_producer_is_answered_at_once(options, opening, row):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*NEP, "import", "-q", *options], bufsize=0, env=environment(), **pipes) as process:
        process.stdin.write(opening.encode())
        for _ in range(2):
            process.stdin.write(row.encode())
            assert select.select([process.stdout], [], [], TIMEOUT)[0]
            assert json.loads(process.stdout.readline())["text"] in ("a\nb", "a, b")
    assert process.returncode == 0


def test_a_failure_ends_the_stream_after_what_was_good():
    result = run("import", input=b"text,label\na,b\nc,d,e\n", check=False)
    assert_fails(result, 1, "stdin, line 3")
    assert parse(result.stdout) == [*pairs(("a", "b")), {"_nep": {"failed": "nep import"}}]


def test_a_workbook_from_a_pipe_in_an_ascii_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    content = workbook(पाना=[["पाठ"], ["खेल"]])
    result = run("import", "-q", "--text", "पाठ", "--sheet", "पाना", input=content, env=ascii_only)
    assert (parse(result.stdout), result.stderr) == ([{"text": "खेल"}], b"")


def test_the_output_is_never_an_input():
    save("x/1.txt", "a")
    assert len(parse(shell("nep import . > out.jsonl && cat out.jsonl").stdout)) == 1
    assert_fails(run("import", "x/1.txt", "-o", "x/1.txt", check=False), 2, "overwrite")
