"""A sweep's data. It is prepared once for all runs that have the same text and feature settings."""

import hashlib
import logging
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import NepError, shorten
from nepcli.features.copies import overlap
from nepcli.features.corpus import Corpus, CorpusBuilder
from nepcli.features.labels import label_keys
from nepcli.features.vectors import Vectors
from nepcli.options import given
from nepcli.streams import jsonl
from nepcli.streams.archives import to_bytes
from nepcli.streams.records import Record, RecordReader
from nepcli.studies.runs import Preparation
from nepcli.text.recipe import asked_stages
from nepcli.text.settings import refuse_for_vectors
from nepcli.text.stages import RecipeFollower

log = logging.getLogger(__name__)


class SweepData:
    """The training and test records of a sweep. `digest` identifies them, so that a sweep can resume safely."""

    def __init__(self, reader: RecordReader, test: RecordReader | None, first: Preparation) -> None:
        self._reader, self._test = reader, test
        self._vectors: Vectors | None = None
        self._vectors_bytes = b""
        self._records: list[Record] = []
        self._last: tuple[object, Corpus] | None = None
        if reader.sources.first.is_archive:
            self._vectors = Vectors.open(reader)
            content = self._vectors_bytes = to_bytes(self._vectors.save)
        else:
            self._records = reader.records(CorpusBuilder.fresh(first.features.columns).check)
            content = jsonl.encode(self._records)
        # This is read second, since nep split may be writing it.
        needs_text = not (first.features.columns or (self._vectors and self._vectors.corpus.columns))
        self._test_records = (
            test.records(CorpusBuilder(RecipeFollower(needs_text=needs_text), ()).check) if test else []
        )
        if test and not any(label_keys(record.get("label")) for record in self._test_records):
            raise NepError(f'{test.sources.first.name}: no record has a "label" to be tested against.')
        digest = hashlib.sha256(content)
        digest.update(jsonl.encode(self._test_records))
        self.digest = digest.hexdigest()
        if test:
            self._note_overlap(self.corpus(first), test.sources.first.name)

    def _note_overlap(self, corpus: Corpus, name: str) -> None:
        tested = [record for record in self._test_records if label_keys(record.get("label"))]
        learnt = corpus.tokens.take(np.flatnonzero(corpus.labels.labelled))
        seen = np.flatnonzero(overlap(learnt, RecipeFollower(corpus.recipe).analyse([tested])[0])[1])
        if len(seen):
            example = tested[seen[0]].get("text") or tested[seen[0]]["tokens"]
            log.info(
                f"{len(seen):,} of the {len(tested):,} test rows in {name} are copies or near-copies of training "
                f"texts, such as {shorten(example)}. They can make the test scores too high; nep split keeps them apart"
            )

    def recipe(self, preparation: Preparation) -> dict[str, Any] | None:
        """The text stages that the run sets, or None if it leaves both as the records have them."""
        return asked_stages(preparation.clean, preparation.tokenize) or None

    def corpus(self, preparation: Preparation) -> Corpus:
        if self._vectors:
            refuse_for_vectors(preparation.clean, preparation.tokenize)
            return self._vectors.corpus
        key = (preparation.features.columns, preparation.clean, preparation.tokenize)
        if not self._last or self._last[0] != key:
            self._last = key, _build(CorpusBuilder.fresh(*key), self._records, self._reader)
        return self._last[1]

    def prepare(self, preparation: Preparation) -> tuple[Array, Array | None]:
        """The bytes of the training vectors, and of the test vectors."""
        corpus, features, vectors = self.corpus(preparation), preparation.features, self._vectors
        if vectors is None or given(features):
            features = vectors.settings_under(features) if vectors else features
            vectors = Vectors(corpus, features)
        test, featurizer = None, vectors.inputs.featurizer
        if self._test:
            corpus = _build(featurizer.builder("the run", labelled=True), self._test_records, self._test)
            test = np.frombuffer(to_bytes(Vectors(corpus, features, featurizer.transform(corpus)).save), np.uint8)
        content = self._vectors_bytes if vectors is self._vectors else to_bytes(vectors.save)
        return np.frombuffer(content, np.uint8), test


def _build(builder: CorpusBuilder, records: list[Record], reader: RecordReader) -> Corpus:
    for number, record in enumerate(records, 1):
        try:
            builder.check(record)
        except NepError as error:
            raise NepError(f"{reader.sources.first.name}, record {number}: {error}") from None
    builder.finish(reader)
    return builder.build([records])
