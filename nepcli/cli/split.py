from contextlib import ExitStack
from typing import Any

import click

from nepcli.cli import shared
from nepcli.errors import UsageError
from nepcli.options import FRACTION
from nepcli.streams.sinks import open_sink

TEST_SIZE = 0.2


@click.command("split")
@click.option("--test-out", type=shared.ANY_PATH, metavar="PATH", help="Where the test rows go.")
@click.option("--test-size", type=shared.Parsed(FRACTION), help=f"Their share of all rows. Default: {TEST_SIZE}.")
@click.option("--group", metavar="FIELD", help="Keep rows that share this field, such as a publisher, on one side.")
@click.option("--stable", is_flag=True, help="Decide by a hash of the text, so that new rows never move old ones.")
@click.option("--dedupe", is_flag=True, help="Keep one copy of each text, under its commonest label.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Seeds the split. Default: 0.")
@shared.stream_options
def command(
    paths: tuple[str, ...],
    output: str | None,
    skip_bad: bool,
    test_out: str | None,
    test_size: float | None,
    **plan: Any,
) -> None:
    """Set test rows aside, and pass on the training rows.

    The split is seeded and stratified, and copies of a text never land on both sides. The test
    file is finished before the first training row is written, so one pipe can use both. With
    --dedupe alone, nothing is set aside.

    \b
    Example:
      nep split --test-out test.jsonl samples/news.jsonl | nep train | nep predict - test.jsonl | nep eval
    """
    if not test_out and (not plan["dedupe"] or test_size is not None or plan["group"] or plan["stable"]):
        raise UsageError("name a file for the test rows with --test-out PATH.")
    if test_size == 0:
        raise UsageError("--test-size must be above 0.")
    if test_out:
        shared.refuse_overwrite(test_out, paths)
        shared.refuse_same_output(test_out, output, "--test-out")
    with shared.record_output(output, paths, in_place=not test_out) as sink:
        from nepcli.evaluation.holdout import Plan, split
        from nepcli.streams.records import write_records

        with ExitStack() as stack:
            test_sink = stack.enter_context(open_sink(test_out)) if test_out else None
            train, test = split(
                shared.reader(paths, skip_bad), Plan((test_size or TEST_SIZE) if test_out else 0, **plan)
            )
            if test_sink:
                write_records(test_sink, test)
        write_records(sink, train)
