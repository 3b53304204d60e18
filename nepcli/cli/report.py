import click

from nepcli.cli import shared
from nepcli.cli.outputs import Guard
from nepcli.errors import UsageError
from nepcli.streams import suffixes

TABLES = ("table", "markdown", "csv", "latex", "json")
PICTURES = ("svg", "png")
_KINDS = {"table": "text", "json": "jsonl", None: "jsonl"}  # where a file's format has another name than the style
_FORMATS = (*TABLES, "html", *PICTURES)


@click.command("report")
@click.option(
    "--format",
    "style",
    type=click.Choice(_FORMATS),
    help="Default: by the suffix of -o; else a table on a terminal, and one JSON line elsewhere.",
)
@click.option(
    "--figure",
    type=click.Choice(["bars", "curves", "confusion", "labels", "time"]),
    help="For SVG and PNG: scores of each run (the default), learning curves, the confusion matrix, "
    "scores of each label, or accuracy against time.",
)
@click.option("--run", metavar="NAME", help="The run whose confusion, labels and curves are drawn. Default: the best.")
@click.option("--rows", type=click.Choice(["validation", "test"]), help="Draw figures from these rows of a sweep.")
@click.option(
    "--metrics",
    metavar="A,B",
    help="The table's columns and the bars, as in accuracy,tpr,tnr,g_mean. Default: accuracy,precision,recall,f1.",
)
@shared.inputs
@shared.output
@shared.skip_bad
@shared.quiet
def command(
    paths: tuple[str, ...],
    output: str | None,
    skip_bad: bool,
    style: str | None,
    figure: str | None,
    run: str | None,
    rows: str | None,
    metrics: str | None,
) -> None:
    """Turn lines of metrics into a table, a figure or a web page.

    Reads what eval and sweep write, in any mix. Runs are ranked on validation rows, never on test
    rows. Precision, recall and F are macro averages, or those of the label given to --positive.

    \b
    Example:
      nep sweep --grid model=linear,knn --test samples/test.jsonl samples/news.jsonl > runs.jsonl
      nep report runs.jsonl -o report.html
      nep report runs.jsonl --figure confusion -o confusion.png
    """
    style = style or _by_suffix(output)
    if figure and style not in PICTURES:
        raise UsageError("--figure draws one picture. Give it --format svg or png, or -o with such a suffix.")
    if (run is not None or rows) and style in (*TABLES, None):
        raise UsageError("--run and --rows choose what figures show, and a table shows all. Use html, svg or png.")
    with Guard() as guard:
        sink = guard.open(output, _KINDS.get(style, str(style)))
        from nepcli.reports import formats
        from nepcli.reports.study import Study

        study = Study.read(shared.reader(paths, skip_bad))
        style = style or ("table" if sink.isatty() else "json")
        if style in TABLES:
            sink.write(formats.as_table(study, style, metrics, sink.isatty()))
        else:
            sink.write(formats.as_picture(study, style, figure, metrics, run, rows))


def _by_suffix(output: str | None) -> str | None:
    suffix = suffixes.suffix_of(output)
    style = next((style for style in _FORMATS if suffixes.promised(output) == _KINDS.get(style, style)), None)
    if suffix and not style:
        raise UsageError(f"no report format is known by .{suffix}. Use .html, .svg, .png, .md, .csv, .tex or .json.")
    return style
