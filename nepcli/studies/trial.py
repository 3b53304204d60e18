"""Trains and scores one run of a sweep, in a worker process."""

import gc
import logging
import re
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from nepcli import parallel
from nepcli.arrays import Array
from nepcli.errors import Diverged, NepError
from nepcli.evaluation.metrics import Metrics, headline, measure
from nepcli.evaluation.predictions import Tally
from nepcli.evaluation.uncertainty import block_influences
from nepcli.features.labels import LabelTable
from nepcli.features.vectors import Vectors
from nepcli.models.estimator import Watch
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.prediction import answer_records
from nepcli.pipeline.request import Request
from nepcli.pipeline.training import train
from nepcli.streams.archives import Archive, to_bytes
from nepcli.studies.runs import Run

TRAINING_SAMPLE = 5_000  # rows on which the training score is taken
OUT_OF_MEMORY = "out of memory. Use less data, or lower --max-features or --jobs."

# Keras's seeds and the count of peak memory belong to the whole process, and a cluster's worker may have threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class SweepSetup:
    """The settings and validation rows that all runs of a sweep share."""

    folds: list[Array]
    sample: str  # a digest of the data and those folds
    deadline: float  # on the wall clock, which other machines share
    positive: str | None
    keeps_model: bool


@dataclass(frozen=True)
class Outcome:
    run: Run
    figures: dict[str, Any]
    model: bytes | None = None
    notes: tuple[str, ...] = ()  # what the run logged, for the sweep's own process to show


def failure(error: NepError | MemoryError, seconds: float = 0) -> dict[str, Any]:
    """The figures of a run that gave no model."""
    status = "diverged" if isinstance(error, Diverged) else "failed"
    reason = str(error) if isinstance(error, NepError) else OUT_OF_MEMORY
    return {"status": status, "error": reason, "seconds": seconds, "peak_mb": 0}


def _load_vectors(data: Array) -> Vectors:
    return Vectors.load(Archive.from_bytes("the sweep's vectors", data.tobytes(), "vectors"))


def run_trial(run: Run, data: Array, test: Array | None, setup: SweepSetup, threads: int) -> Outcome | None:
    """Train and score one run. Return None if the deadline passed before it began.

    `data` and `test` hold the bytes of vectors files, since an array of bytes is quick to send to another process.
    """
    with _ONE_AT_A_TIME, parallel.limited_to(threads), _collected_notes() as notes:
        if time.time() >= setup.deadline:
            return None
        gc.collect()
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux's way to reset the peak
        started = time.monotonic()
        watch = Watch(deadline=started + setup.deadline - time.time())
        try:
            vectors = _load_vectors(data)
            classifier = train(vectors, run.train, watch, setup.folds)
            cut_short = {"cut_short": True} if time.time() > setup.deadline and classifier.members[-1].history else {}
            figures = {"status": "ok", **_score(classifier, vectors, test, setup), **cut_short}
            model = to_bytes(classifier.save) if setup.keeps_model else None
        except (NepError, MemoryError) as error:
            figures, model = failure(error, time.monotonic() - started), None
        said = tuple(note.getMessage() for note in notes)
        return Outcome(run, figures | {"peak_mb": _peak_megabytes()}, model, said)


@contextmanager
def _collected_notes() -> Iterator[list[logging.LogRecord]]:
    log, handler = logging.getLogger("nepcli"), BufferingHandler(sys.maxsize)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)


def _score(classifier: Classifier, vectors: Vectors, test: Array | None, setup: SweepSetup) -> dict[str, Any]:
    rows = np.flatnonzero(vectors.corpus.labels.labelled)
    rows = rows if len(setup.folds) > 1 else np.delete(rows, setup.folds[0])
    rows = rows[:: -(-len(rows) // TRAINING_SAMPLE)]
    answers = classifier.answer(classifier.featurizer.transform(vectors.corpus.take(rows)))
    learnt = answers.against(classifier.labels, vectors.corpus.labels.matrix[rows])
    figures: dict[str, Any] = {
        "training": {"n": len(rows), **headline(learnt)},
        "validation": measure(classifier.validation, positive=setup.positive),
        "paired": {"rows": setup.sample, **block_influences(classifier.validation)},
    }
    if test is not None:
        figures["test"] = _test(classifier, _load_vectors(test), setup.positive)
    curve = classifier.members[-1].history
    return figures | {
        "loss": curve[-1]["loss"] if curve else None,
        "curve": curve,
        "seconds": classifier.training.seconds,
    }


def _test(classifier: Classifier, test: Vectors, positive: str | None) -> Metrics:
    table = LabelTable()
    table.add(classifier.labels, votes=0)  # the positive label may be missing from the test rows
    tally = Tally(table)
    for record in answer_records(
        classifier, test.corpus.minimal_records(), classifier.featurizer.transform(test.corpus), Request()
    ):
        tally.add(record)
    return measure(tally.finish("the test file"), positive=positive)


def _peak_megabytes() -> int:
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return int(found[1]) >> 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
