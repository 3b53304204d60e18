"""nep report: tables, figures and the page."""

import base64
import csv
import io
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from fontTools.ttLib import TTFont
from helpers import NEP, TIMEOUT, assert_fails, call, chain, jsonl, parse, run
from markdown_it import MarkdownIt
from matplotlib import font_manager, rc_context
from matplotlib.image import imread

from nepcli.reports import canvas, fonts

ODD = ["[/quote]", "<script>", "=1+1", "$x$", "a|b *c* _d_ `e` \\ &amp; ~~f~~ www.g.com"]
INDIC = {"Devanagari": "क्षि", "Tamil": "கொ", "Telugu": "క్రీ", "Kannada": "ಕ್ರೀ"}
DIVERGED = {"name": "hot", "status": "diverged", "error": "the loss is <NaN>.", "seconds": 2}
INSTALLED = {Path(path).stem for path in font_manager.findSystemFonts()}
needs_fonts = pytest.mark.skipif(
    any(f"NotoSans{script}-Regular" not in INSTALLED for script in INDIC), reason="needs fonts-noto-core"
)


def evaluated(labels: list[Any], wrong: int = 1, *options: str) -> dict[str, Any]:
    """Four rows of each label. The first `wrong` are all taken for the last label."""
    truth = [label for label in labels for _ in range(4)]
    rows = [{"label": label, "pred": labels[-1] if k < wrong else label} for k, label in enumerate(truth)]
    return parse(call("eval", *options, input=jsonl(rows)).stdout)[0]


def swept(name: str, validation: dict[str, Any], **more: Any) -> dict[str, Any]:
    curve = [{"epoch": k, "loss": 1 / k, "accuracy": 0.9, "validation_loss": None} for k in (1, 2)]
    line = {"name": name, "status": "ok", "ranked_by": "accuracy", "seconds": 1.5, "curve": curve}
    return line | {"validation": validation} | more


@pytest.fixture(scope="module")
def lines() -> list[dict[str, Any]]:
    """The run that wins on validation rows loses on test rows."""
    good, poor = evaluated(["a", "b"], 1), evaluated(["a", "b"], 3)
    return [swept("lucky", poor, test=good), swept("sound", good, test=poor, cut_short=True), DIVERGED]


def report(lines: list[dict[str, Any]], *options: object) -> bytes:
    return call("report", *options, input=jsonl(lines)).stdout


def drawn(lines: list[dict[str, Any]], figure: str, *options: str) -> list[str]:
    root = ElementTree.fromstring(report(lines, "--format", "svg", "--figure", figure, *options))
    return [text.text or "" for text in root.iter("{http://www.w3.org/2000/svg}text")]


def test_runs_are_ranked_on_validation_rows_only(lines):
    [summary] = parse(report([*lines, evaluated(["a", "b"], 0)]))
    assert summary["best"] == "sound"
    assert [(of["name"], of["status"], of["rows"], of["accuracy"], of["test_accuracy"]) for of in summary["runs"]] == [
        ("lucky", "ok", "validation", 0.625, 0.875),
        ("sound", "cut short", "validation", 0.875, 0.625),
        ("hot", "diverged", None, None, None),
        ("run 4", "ok", "evaluated", 1.0, None),
    ]
    typed = [{"name": "x", "accuracy": 0.5, "n": 60.0}, {"name": "x", "accuracy": 0.6}]
    [summary] = parse(report(typed))
    assert (summary["best"], [of["name"] for of in summary["runs"]]) == (None, ["x", "x (2)"])


def test_the_lowest_log_loss_wins():
    lines = [swept(f"{loss}", {"accuracy": loss, "log_loss": loss}, ranked_by="log_loss") for loss in (0.9, 0.0, 0.5)]
    assert parse(report(lines))[0]["best"] == "0.0"


@pytest.mark.parametrize("style", ["table", "markdown", "latex", "html", "svg", "csv", "json"])
def test_every_format_shows_ties(style):
    lines = [swept(name, {"accuracy": rate, "n": 500}) for name, rate in (("far", 0.7), ("near", 0.89), ("top", 0.9))]
    text = report(lines, "--format", style).decode("utf-8-sig")
    if style == "json":
        assert parse(text.encode())[0]["tied"] == ["near"]
    elif style == "csv":
        assert [row["tied"] for row in csv.DictReader(io.StringIO(text))] == ["false", "true", "false"]
    else:
        assert "near (tied)" in text and "far (tied)" not in text and "told apart" in " ".join(text.split())


def test_a_gap_that_cannot_be_tested_is_a_tie_and_says_so():
    lines = [swept(f"{rate}", {"accuracy": rate}) for rate in (0.5, 0.9)]
    assert b"too little to test" in report(lines, "--format", "markdown")


def test_it_reads_a_real_sweep(vectors):
    [summary] = parse(chain(["sweep", "--grid", "model=linear,knn", "-j1", vectors], "report", input=b""))
    assert summary["best"] == max(summary["runs"], key=lambda of: of["accuracy"])["name"]


@pytest.mark.parametrize("style", ["table", "markdown", "latex"])
def test_tables_say_which_rows_and_mark_the_best_and_the_gaps(lines, style, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    text = report(lines, "--format", style).decode()
    assert "8 validation and 8 test rows" in text and "macro averages" in text and "hot (diverged)" in text
    [best] = [line for line in text.splitlines() if "sound" in line]
    assert re.search(r"87\.5.*62\.5", best) and re.search(r"★|\\star", best) and "cut short" in best


def test_a_narrow_terminal_splits_the_table_and_no_number(lines, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    text = report(lines, "--format", "table", "--metrics", "accuracy,macro_tpr,macro_tnr,macro_g_mean").decode()
    assert text.count("87.5") == 6 and text.count("lucky") > 2 and "…" not in text


def test_rates_follow_the_positive_label():
    line = evaluated(["a", "b"], 1, "--positive", "a", "--beta", "2")
    [of] = parse(report([line], "--metrics", "recall, tnr,macro_tpr"))[0]["runs"]
    assert (of["positive"], of["positive_recall"], of["positive_tnr"], of["macro_tpr"]) == ("a", 0.75, 1, 0.875)
    assert "for the label “a”. Beta is 2." in report([line], "--format", "markdown").decode()
    mixed = call("report", input=jsonl([line, evaluated(["a", "b"], 1, "--positive", "b")]))
    assert b"macro averages" in mixed.stderr and b"macro_recall" in mixed.stdout


def test_names_stay_text_in_tables():
    lines = [{"name": name, "accuracy": 1} for name in [*ODD, "\x1b[2J\n", "कि"]]
    table = report(lines, "--format", "table").decode()
    assert all(name in table for name in ODD) and "\x1b" not in table
    rendered = MarkdownIt("js-default", {"html": True}).render(report(lines, "--format", "markdown").decode())
    assert [row[0].text for row in ElementTree.fromstring(f"<a>{rendered}</a>").iter("tr")][1:6] == ODD
    rows = list(csv.reader(io.StringIO(report(lines, "--format", "csv").decode("utf-8-sig"))))
    assert [row[0] for row in rows[:5]] == ["name", "[/quote]", "<script>", "'=1+1", "$x$"]
    latex = report(lines, "--format", "latex").decode()
    for escaped in ("{[}/quote{]}", r"\textless{}script", r"\$x\$", r"\textbackslash{} \&amp;", "Devanagari]कि}"):
        assert escaped in latex


def test_labels_stay_text_in_figures_whatever_the_matplotlibrc():
    line = evaluated(ODD[:4], 1, "--name", "<b>$y$\x00")
    with rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        for figure in ("confusion", "labels"):
            assert set(ODD[:4]) <= set(drawn([line], figure))
        assert "<b>$y$\\x00" in drawn([line], "bars")


@pytest.mark.parametrize("figure", ["bars", "curves", "time"])
def test_a_diverged_run_is_a_marked_gap(lines, figure):
    text = " ".join(drawn(lines, figure))
    assert "× diverged" in text and "★ sound (cut short)" in text and "validation" in text


def test_a_figure_of_one_run_shows_the_best_or_the_one_named(lines):
    assert "“sound”, on 8 validation rows" in " ".join(drawn(lines, "confusion"))
    texts = drawn(lines, "labels", "--run", "lucky", "--rows", "test")
    assert "“lucky”, on 8 test rows" in " ".join(texts) and "75.0" in texts


def test_confusion_with_nulls_many_labels_and_several_labels_a_row():
    rows = [{"label": k, "pred": k} for k in range(150)] + [{"label": 149, "pred": pred} for pred in (148, None)]
    texts = drawn(parse(call("eval", input=jsonl(rows)).stdout), "confusion")
    assert {"148", "149", "(other labels)", "(no answer)"} <= set(texts) and "30 of 150" in " ".join(texts)
    several = evaluated([["a"], ["a", "b"]])
    assert "missed (FN)" in drawn([several], "confusion") and "exact match" in drawn([several], "bars")


def test_the_page_is_whole_and_runs_nothing(lines, tmp_path):
    lines = [*lines, swept("<script>", evaluated(ODD, 0))]
    assert call("report", "-o", tmp_path / "r.html", input=jsonl(lines)).stderr == b""
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count("<svg") == 5 and "&lt;script&gt;" in page and "&lt;NaN&gt;" in page and "<script" not in page
    assert not re.search(r'(href|src)="(?!#)|url\((?!#|data:)', page)
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))


def test_a_page_leaves_out_what_the_lines_cannot_show():
    assert report([DIVERGED], "--format", "html").count(b"<svg") == 0
    assert report([{"accuracy": 0.5}], "--format", "html").count(b"<svg") == 1


def test_the_suffix_picks_the_format_and_bytes_repeat(lines, tmp_path):
    for name, start in {"a.PNG": b"\x89PNG", "a.svg": b"<svg", "a.md": b"| run", "a.tex": b"%", "a": b"{"}.items():
        report(lines[:1], "-o", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert report(lines[:1], "--format", "svg") == (tmp_path / "a.svg").read_bytes()


def test_long_names_are_cut_between_letters():
    assert canvas.elided("क्षि" * 40, 9) == "क्षिक्षि…क्षिक्षि"
    assert canvas.wrapped("model=mlp hidden=128", 12) == "model=mlp\nhidden=128"
    assert canvas.wrapped("x" * 10_000, 40).count("\n") < 4


@needs_fonts
def test_indic_labels_are_shaped_even_if_matplotlib_has_not_seen_the_fonts(monkeypatch):
    manager = font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [font for font in manager.ttflist if "DejaVu" in font.name])
    png = report([evaluated(list(INDIC.values()))], "--format", "png", "--figure", "confusion")  # a box would fail it
    assert imread(io.BytesIO(png)).std() > 0
    families = [font.family for font in fonts.covering(INDIC.values())]
    assert families[1:] == [f"Noto Sans {script}" for script in INDIC]

    def width(text: str) -> float:
        return canvas.Canvas("", "").figure.text(0, 0, text, family=families).get_window_extent().width

    assert width("क्ष") < 0.75 * width("कष")  # one conjunct


@needs_fonts
def test_an_svg_carries_its_glyphs_and_their_shaping():
    svg = report([{"name": "क्षि", "accuracy": 1}], "--format", "svg").decode()
    [packed] = re.findall(r"Devanagari';src:url\(data:font/woff;base64,([^)]*)", svg)
    font = TTFont(io.BytesIO(base64.b64decode(packed)))
    assert "GSUB" in font and set(map(ord, "क्षि")) <= set(font.getBestCmap())


@pytest.mark.parametrize("style", ["png", "svg", "html"])
def test_a_missing_font_is_named(style, monkeypatch, tmp_path):
    bundled = font_manager.findSystemFonts([str(Path(fonts.covering([])[0].path).parent)])  # Last Resort among them
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: bundled)
    result = call("report", "-o", tmp_path / f"r.{style}", input=jsonl([{"name": "கொ", "accuracy": 1}]), check=False)
    assert_fails(result, 1, "Noto Sans Tamil", "fonts-noto-core")
    assert not list(tmp_path.iterdir())


def test_only_pictures_need_matplotlib(lines, monkeypatch):
    assert b"matplotlib" not in run("report", input=jsonl(lines), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert_fails(call("report", "--format", "svg", input=jsonl(lines), check=False), 1, "[plot]")


def test_png_never_goes_to_a_terminal(lines):
    with open((ends := pty.openpty())[1], "wb") as terminal:
        command = [*NEP, "report", "--format", "png"]
        result = subprocess.run(command, input=jsonl(lines), stdout=terminal, stderr=subprocess.PIPE, timeout=TIMEOUT)
    os.close(ends[0])
    assert_fails(result, 2, "terminal")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ({"text": "x", "pred": "a"}, "nep eval"),
        ({"n": 3}, "accuracy"),
        ({"accuracy": 63}, "fractions"),
        ({"accuracy": 1, "macro_f1": "high"}, "macro_f1"),
        ({"accuracy": 1, "labels": ["a", "b"], "confusion": [[1, 0], [1]]}, "confusion"),
        ({"accuracy": 1, "hamming_loss": 0, "labels": ["a"], "confusion": [[1]]}, "confusion"),
        ({"accuracy": 1, "per_label": {"a": 1}}, "per_label"),
        ({"status": "ok"}, "accuracy"),
        ({"validation": {"accuracy": None}}, "validation.accuracy"),
        ({"validation": {"accuracy": 1}, "curve": [{"epoch": "one"}]}, "curve[0].epoch"),
        ({"status": "diverged", "seconds": -1}, "seconds"),
        ({"validation": {"accuracy": 1}, "paired": {"rows": "x", "accuracy": ["a"]}}, "paired.accuracy"),
    ],
)
def test_a_malformed_line_is_named(line, fault):
    data = jsonl([DIVERGED, line])
    assert_fails(call("report", input=data, check=False), 1, "stdin, line 2", fault)
    assert len(parse(call("report", "--skip-bad", input=data).stdout)[0]["runs"]) == 1


@pytest.mark.parametrize(
    ("options", "status", "fault"),
    [
        ("--metrics speed", 2, "macro_g_mean"),
        ("--figure bars", 2, "svg or png"),
        ("--run x", 2, "a table shows all"),
        ("-o report.pdf", 2, ".pdf"),
        ("--format html --run nope", 2, '"hot"'),
        ("--format svg --figure confusion --run hot", 1, "diverged"),
        ("--format svg --figure curves", 1, "learning curve"),
        ("--format svg --figure time", 1, "training time"),
        ("--format svg --rows test", 1, "--test"),
    ],
)
def test_what_cannot_be_done_is_explained(options, status, fault):
    result = call("report", *options.split(), input=jsonl([{"accuracy": 1}, DIVERGED]), check=False)
    assert_fails(result, status, fault)


def test_no_lines_are_an_error():
    assert_fails(call("report", check=False), 1, "nothing to report")
