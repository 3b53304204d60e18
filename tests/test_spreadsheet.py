import csv
import io

import pytest
from helpers import TEST, assert_fails, call, jsonl, parse, run
from hypothesis import given
from hypothesis import strategies as st

from nepcli.streams import spreadsheet


def rows_of(data):
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_predictions_go_back_to_a_spreadsheet(model):
    header, *rows = rows_of(
        call("predict", model, "--format", "csv", "--fields", "id,text,pred,score", input=TEST).stdout
    )
    assert header == ["id", "text", "pred", "score"]
    assert rows == [
        [r["id"], r["text"], r["pred"], str(r["score"])] for r in parse(call("predict", model, input=TEST).stdout)
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " \n=cmd|x", "＝1"])
def test_no_cell_runs_as_a_formula(model, text):
    record = {"text": text, "=name": [text], "change": -1.5}
    header, row = rows_of(call("predict", model, "--format", "csv", input=jsonl([record])).stdout)
    assert header == ["text", "'=name", "change", "pred", "score"]
    assert row[:3] == [f"'{text}", f"'{text}", "-1.5"]


def through_a_table(records, path):
    call("split", "--dedupe", "-o", path, input=jsonl(records))
    return parse(call("import", path).stdout)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_cells_come_back_unchanged(tmp_path, name):
    texts = ["=1+1", "'=two", "''@three", "'tis four", "five\x1b[2J\x9b\0", "six _x001B_", 'a,"b"\tc\nd,e\tf']
    records = [{"text": text, "label": "-1", "=name": "+x"} for text in reversed(texts)]
    assert through_a_table(records, tmp_path / name) == records
    assert not {"\x1b", "\x9b", "\0"} & set((tmp_path / name).read_text("utf-8"))


@given(st.lists(st.sampled_from(["'", "=", " ", "\t", "\x1b", "_", "x001B", "x005F", "a"])).map("".join))
def test_escaping_can_always_be_undone(text):
    assert spreadsheet.unescape(spreadsheet.escape(text)) == text


@pytest.mark.parametrize("text", ["😀" * 20_000 + "=1+1", "खेल =a, " * 10_000 + "end"], ids=["emoji", "words"])
def test_a_text_too_long_for_excel_continues_in_more_columns(tmp_path, text):
    records = [{"text": "short"}, {"text": text}]
    assert through_a_table(records, tmp_path / "t.csv") == records
    cells = [cell for row in rows_of((tmp_path / "t.csv").read_bytes()) for cell in row]
    assert all(len(cell.encode("utf-16-le")) <= 2 * 32_767 and not cell.startswith("=") for cell in cells)


LATE = jsonl([{"text": "a\r\nb"}] * 2_000) + b" " * (7 << 20) + b"\n" + jsonl([{"text": "c", "late": "here"}])


def test_a_field_of_the_last_record_gets_a_column(model, tmp_path):
    run("predict", model, "-o", tmp_path / "t.csv", input=LATE)
    header, *rows = rows_of((tmp_path / "t.csv").read_bytes())
    assert header == ["text", "pred", "score", "late"]
    assert [(row[0], row[3]) for row in rows] == [("a\r\nb", "")] * 2_000 + [("c", "here")]
    (tmp_path / "in").write_bytes(LATE)
    assert run("predict", model, "--format", "csv", tmp_path / "in").stdout == (tmp_path / "t.csv").read_bytes()


def test_between_two_pipes_a_late_field_is_an_error_and_no_loss(model):
    assert_fails(run("predict", model, "--format", "csv", input=LATE, check=False), 1, '"late"', "-o")


def test_a_csv_path_means_csv_and_never_replaces_the_input(model, tmp_path):
    call("predict", model, "-o", tmp_path / "out.csv", input=TEST)
    assert len(rows_of((tmp_path / "out.csv").read_bytes())) == 61
    (records := tmp_path / "in.jsonl").write_bytes(TEST)
    assert_fails(call("predict", model, records, "--fields", "pred", "-o", records, check=False), 2, "overwrite")
