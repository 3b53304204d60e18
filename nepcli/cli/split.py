from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import OUTPUT, Guard
from nepcli.errors import UsageError
from nepcli.options import FRACTION

TEST_SIZE = 0.2


@click.command("split")
@click.option("--test-out", type=OUTPUT, metavar="PATH", help="Where the test rows go.")
@click.option("--test-size", type=shared.Parsed(FRACTION), help=f"Their share of all rows. Default: {TEST_SIZE}.")
@click.option("--group", metavar="FIELD", help="Keep rows that share this field, such as a publisher, on one side.")
@click.option("--stable", is_flag=True, help="Decide by a hash of the text, so that new rows never move old ones.")
@click.option("--dedupe", is_flag=True, help="Keep one of each set of identical texts, under its commonest label.")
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

    The split is seeded and stratified, and a text stays on one side with its copies and
    near-copies. The test file is finished before the first training row is written, so one pipe can
    use both. With --dedupe alone, nothing is set aside.

    \b
    Example:
      nep split --test-out test.jsonl samples/news.jsonl | nep train | nep predict - test.jsonl | nep eval
    """
    if not test_out and (not plan["dedupe"] or test_size is not None or plan["group"] or plan["stable"]):
        raise UsageError("name a file for the test rows with --test-out PATH.")
    if test_size == 0:
        raise UsageError("--test-size must be above 0.")
    with Guard() as guard:
        train_rows = guard.records(output, in_place=not test_out)
        test_rows = guard.records(test_out) if test_out else None
        from nepcli.evaluation.holdout import Plan, split

        train, test = split(shared.reader(paths, skip_bad), Plan((test_size or TEST_SIZE) if test_out else 0, **plan))
        if test_rows:
            test_rows.write(test)
            if train_rows.destination.is_pipe:  # a later stage of the pipe may open the test file
                guard.commit(test_rows.destination)
        train_rows.write(train)
