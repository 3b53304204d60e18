from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import OUTPUT, Guard
from nepcli.errors import UsageError
from nepcli.options import FRACTION

TEST_SIZE = 0.2


@click.command("split")
@click.option("--test-out", type=OUTPUT, metavar="PATH", help="Write the test rows to this file.")
@click.option(
    "--test-size", type=shared.Parsed(FRACTION), help=f"The share of rows for the test set. Default: {TEST_SIZE}."
)
@click.option(
    "--group",
    metavar="FIELD",
    help="Keep rows with the same value of this field, such as a publisher, in the same set.",
)
@click.option(
    "--stable",
    is_flag=True,
    help="Choose each row's set by a hash of its text. Old rows then stay in their set when you add new ones.",
)
@click.option(
    "--dedupe",
    is_flag=True,
    help="Keep only one row of identical texts, with the label that is most common among them.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="The random seed for the split. Default: 0."
)
@shared.stream_options
def command(
    paths: tuple[str, ...],
    output: str | None,
    skip_bad: bool,
    test_out: str | None,
    test_size: float | None,
    **plan: Any,
) -> None:
    """Split records into a training set and a test set.

    The training rows go to stdout, and the test rows go to --test-out. The split is stratified:
    each label has about the same share in both sets. A text stays in the same set as its copies
    and near-copies, and the same seed gives the same split.

    The test file is complete before the first training row is written, so one pipe can use both.
    With --dedupe and no --test-out, this command only removes duplicates.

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
        from nepcli.evaluation.holdout import SplitPlan, split

        train, test = split(
            shared.reader(paths, skip_bad), SplitPlan((test_size or TEST_SIZE) if test_out else 0, **plan)
        )
        if test_rows:
            test_rows.write(test)
            if train_rows.destination.is_pipe:  # a later stage of the pipe may open the test file
                guard.commit(test_rows.destination)
        train_rows.write(train)
