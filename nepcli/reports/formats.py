"""A report in the format asked for. Only pictures and pages load matplotlib."""

import logging
from contextlib import suppress

from nepcli.errors import NepError, import_extra
from nepcli.reports.comparison import compare, summarize
from nepcli.reports.study import Study
from nepcli.streams import jsonl
from nepcli.streams.spreadsheet import BOM, csv_bytes


def as_table(study: Study, style: str, metrics: str | None, is_terminal: bool) -> bytes:
    if style == "json":
        return jsonl.encode_lines([summarize(study, metrics)])
    if style == "csv":
        records = summarize(study, metrics)["runs"]
        return BOM + csv_bytes([records[0], *(record.values() for record in records)])
    from nepcli.reports import tables, terminal

    comparison = compare(study, metrics)
    if style == "table":
        return terminal.render(tables.for_terminal(comparison), is_terminal).encode()
    return (tables.markdown if style == "markdown" else tables.latex)(comparison).encode()


def as_picture(
    study: Study, style: str, figure: str | None, metrics: str | None, run: str | None, rows: str | None
) -> bytes:
    for library in ("matplotlib", "fontTools"):
        logging.getLogger(library).setLevel(logging.ERROR)  # Both log many notes about fonts and caches.
    import_extra("matplotlib.figure", "plot")
    from nepcli.reports import canvas, figures, heatmap, page, training

    study.choose(run)  # a mistyped name is an error even where no figure needs it
    if rows == "test" and not study.has_test:
        raise NepError("no line has test rows beside its own. Run nep sweep with --test FILE, or leave out --rows.")
    options = figures.FigureOptions(study, metrics, run, rows)
    drawers = {
        "bars": figures.bars,
        "time": training.time,
        "curves": training.curves,
        "confusion": heatmap.confusion,
        "labels": figures.labels,
    }
    with canvas.styled():
        if style != "html":
            drawn = drawers[figure or "bars"](options)
            return drawn.png() if style == "png" else drawn.svg()
        canvases = []
        for draw in drawers.values():
            with suppress(figures.NothingToDraw):
                canvases.append(draw(options))
        return page.page(compare(study, metrics), canvases)
