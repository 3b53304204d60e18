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
    help="The output format. By default, the suffix of -o decides. Without a suffix, a terminal gets a table, "
    "and a pipe or a file gets one line of JSON.",
)
@click.option(
    "--figure",
    type=click.Choice(["bars", "curves", "confusion", "labels", "time"]),
    help="The figure to draw as SVG or PNG: the scores of each run (bars), learning curves (curves), the confusion "
    "matrix (confusion), the scores of each label (labels), or accuracy against training time (time). Default: bars.",
)
@click.option(
    "--run",
    metavar="NAME",
    help="The run to draw in the figures confusion, labels and curves. The first two show the best run by default.",
)
@click.option(
    "--rows",
    type=click.Choice(["validation", "test"]),
    help="Choose whether figures show a sweep's validation scores or its test scores.",
)
@click.option(
    "--metrics",
    metavar="A,B",
    help="The metrics to show in the table and the bar chart, such as accuracy,tpr,tnr,g_mean. "
    "Default: accuracy,precision,recall,f1.",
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
    """Show metrics as a table, a figure or a web page.

    This reads the lines that nep eval and nep sweep write, and you can mix the two. Runs are
    ranked by their validation scores, never by their test scores. Precision, recall and F1 are
    macro averages. If the lines were made with --positive, they are the scores of that label.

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
        raise UsageError(f"no report format has the suffix .{suffix}. Use .html, .svg, .png, .md, .csv, .tex or .json.")
    return style
