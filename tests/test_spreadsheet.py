import csv
import io

import pytest
from helpers import TEST, assert_fails, call, jsonl, parse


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


def test_a_cell_never_spills_past_what_excel_holds(model):
    result = call("predict", model, "--format", "csv", input=jsonl([{"text": "😀" * 20_000 + "=1+1"}]))
    assert len(rows_of(result.stdout)[1][0].encode("utf-16-le")) <= 2 * 32_767
    assert b"cut the cell" in result.stderr


def test_a_csv_path_means_csv_and_never_replaces_the_input(model, tmp_path):
    call("predict", model, "-o", tmp_path / "out.csv", input=TEST)
    assert len(rows_of((tmp_path / "out.csv").read_bytes())) == 61
    (records := tmp_path / "in.jsonl").write_bytes(TEST)
    assert_fails(call("predict", model, records, "--fields", "pred", "-o", records, check=False), 2, "overwrite")
