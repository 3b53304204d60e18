import math
import time
from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.console import log
from nepcli.cli.headings import CommandWithHeadings
from nepcli.cli.outputs import INPUT, OUTPUT, Guard
from nepcli.errors import NepError, UsageError
from nepcli.studies.runs import SETTINGS


@click.command("sweep", cls=CommandWithHeadings)
@click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B",
    help="Try each of these values of an option. With several grids, every combination is tried. Inside one value, "
    "write layers as 256x128 and other lists as linear+mlp. The value 'default' leaves the option unset.",
)
@click.option(
    "--runs",
    type=INPUT,
    metavar="FILE",
    help='Read the runs from FILE. Each line is JSON, such as {"name": "few", "model": "knn", "neighbors": 3}.',
)
@click.option(
    "--test",
    type=INPUT,
    metavar="FILE",
    help="Also score each run on these test records. These scores never choose the winner.",
)
@click.option(
    "--rank-by",
    type=click.Choice(["accuracy", "macro_f1", "log_loss"]),
    help="The validation metric that picks the winner. Default: accuracy, or macro_f1 for multi-label data.",
)
@click.option("--positive", metavar="LABEL", help="Also report binary metrics, with this label as the positive class.")
@click.option("--best-out", type=OUTPUT, metavar="PATH", help="Save the winning model to this file.")
@click.option("--cluster", metavar="ADDRESS", help="Train on the workers of the Dask scheduler at this address.")
@shared.settings_options(*SETTINGS)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Train models with many settings, and compare them.

    Each combination of settings is called a run, and gives one line of metrics. List the runs
    with --grid or --runs. Without these, nep chooses some runs that are likely to help.

    The options of nep train apply to every run, except that --max-time limits the whole sweep.
    If a sweep with -o is interrupted, run the same command again to continue it.

    \b
    Example:
      nep sweep --grid model=linear,knn --grid min-df=1,2 samples/news.jsonl -o runs.jsonl
      nep report runs.jsonl
    """
    deadline = time.time() + (options.pop("max_time") or math.inf)
    grid, runs_file, test, best_out = (options.pop(name) for name in ("grid", "runs", "test", "best_out"))
    rank_by, positive, cluster = (options.pop(name) for name in ("rank_by", "positive", "cluster"))
    common = {name: value for name, value in options.items() if value not in (None, ())}
    if grid and runs_file:
        raise UsageError("give either --grid or --runs.")
    with Guard() as guard:
        sink = guard.open(output, "jsonl", failure="anywhere")
        best_sink = guard.open(best_out, "npz") if best_out else None
        from nepcli.pipeline.validation import is_small
        from nepcli.streams.records import write_records
        from nepcli.studies import runs as planning
        from nepcli.studies.data import SweepData
        from nepcli.studies.journal import Journal
        from nepcli.studies.sweep import Sweep, SweepPlan

        if runs_file:
            lines = shared.reader([runs_file], False).records(lambda line: planning.check_line(line, common))
            runs = planning.from_lines(lines, common)
        else:
            runs = planning.from_grid(grid, common)
        guard.protect(*{run.settings.get(name) for run in runs for name in ("stopwords", "embeddings")})
        test_reader = shared.reader([test], skip_bad) if test else None
        data = SweepData(shared.reader(paths, skip_bad), test_reader, runs[0].preparation)
        labels = data.corpus(runs[0].preparation).labels
        searches = not grid and not runs_file
        if searches:
            runs = planning.search_space(common, labels.multilabel, is_small(labels))
        rank_by = rank_by or ("macro_f1" if labels.multilabel else "accuracy")

        journal = Journal(None if sink.direct else output, guard.side_mode)
        plan = SweepPlan(runs, rank_by, deadline, positive, bool(best_out), cluster, favours_first=searches)
        sweep = Sweep(plan, data, journal, lambda line: write_records(sink, [line]))
        complete = sweep.run()
        if not sweep.has_result or (best_sink and not sweep.best_model):
            raise NepError("no run gave a model. Allow more --max-time, or fix the errors that the runs reported.")
        if best_sink:
            best_sink.write(sweep.best_model)
    if complete:
        journal.discard()
    elif not sink.direct:
        log.info("run the same command again to continue from here")
