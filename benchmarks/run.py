"""Run nep and its peers side by side as whole processes, and print the tables of docs/benchmarks.md.

    python benchmarks/run.py DATA [SUITE]...

DATA holds a folder for each set, with train.jsonl.gz and test.jsonl.gz. Besides nep's `all` extra,
this needs fasttext, jq and GNU time.
"""

import argparse
import compileall
import tempfile
from pathlib import Path

import library
import quality
import serving
import speed
import uncertainty
from harness import Bench

import nepcli

SUITES = {
    suite.__name__: suite
    for suite in (
        *(quality.accuracy, quality.keras, quality.networks, quality.embeddings, quality.kinds, quality.tasks),
        *(quality.titanic, uncertainty.uncertainty, speed.races, speed.commands, speed.models, speed.scale),
        *(serving.serving, library.library),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each contestant in a race")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"no such suite: {', '.join(unknown)}")
    compileall.compile_dir(Path(nepcli.__file__).parent, quiet=1)  # as installing does, and as the peers' libraries are
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.suites or SUITES:
            SUITES[name](Bench(arguments.data, Path(work), arguments.repeats))


if __name__ == "__main__":
    main()
