"""A sweep's data, prepared once for all the runs that prepare it alike."""

import hashlib

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import NepError, UsageError
from nepcli.features.corpus import Corpus, CorpusBuilder
from nepcli.features.featurizer import fit_transform
from nepcli.features.labels import label_keys
from nepcli.features.vectors import Vectors
from nepcli.options import given
from nepcli.streams import jsonl
from nepcli.streams.records import Record, RecordReader
from nepcli.studies.runs import Preparation
from nepcli.studies.trial import pack
from nepcli.text.recipe import Cleaning, Recipe, Tokenizing
from nepcli.text.stages import RecipeFollower


class Material:
    def __init__(self, reader: RecordReader, test: RecordReader | None, first: Preparation) -> None:
        self._reader, self._test = reader, test
        self._vectors: Vectors | None = None
        self._packed = b""  # those vectors' bytes
        self._records: list[Record] = []
        self._noted = Recipe()
        self._last: tuple[object, Corpus] | None = None
        if reader.sources.first.is_archive:
            self._vectors = Vectors.open(reader)
            content = self._packed = pack(self._vectors)
        else:
            builder = CorpusBuilder.fresh(first.features.columns)
            self._records = reader.records(builder.check)
            self._noted = builder.recipe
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

    def recipe(self, preparation: Preparation) -> Recipe | None:
        """None if the run leaves both text stages as the records have them."""
        clean, tokenize = preparation.clean, preparation.tokenize
        if not given(clean) and not given(tokenize):
            return None
        return Recipe(
            Cleaning.of(clean) if given(clean) else self._noted.clean,
            Tokenizing.of(tokenize) if given(tokenize) else self._noted.tokenize,
        )

    def _builder(self, preparation: Preparation) -> CorpusBuilder:
        recipe, columns = self.recipe(preparation), preparation.features.columns or ()
        return CorpusBuilder(RecipeFollower(recipe and recipe.with_lists(), "the run", not columns), columns)

    def corpus(self, preparation: Preparation) -> Corpus:
        if self._vectors:
            if self.recipe(preparation):
                raise UsageError("vectors hold no text. To vary --drop, --stopwords or --stem, give the sweep records.")
            return self._vectors.corpus
        key = (preparation.clean, preparation.tokenize, preparation.features.columns)
        if not self._last or self._last[0] != key:
            self._last = key, _build(self._builder(preparation), self._records, self._reader)
        return self._last[1]

    def prepare(self, preparation: Preparation) -> tuple[Array, Array | None]:
        """The bytes of the training vectors, and of the test vectors."""
        corpus, features, vectors = self.corpus(preparation), preparation.features, self._vectors
        if vectors is None or given(features):
            features = vectors.settings_under(features) if vectors else features
            vectors = Vectors(corpus, fit_transform(corpus, features), features)
        test, featurizer = None, vectors.inputs.featurizer
        if self._test:
            corpus = _build(featurizer.builder("the run", labelled=True), self._test_records, self._test)
            test = np.frombuffer(pack(Vectors(corpus, featurizer.transform(corpus), features)), np.uint8)
        return np.frombuffer(self._packed if vectors is self._vectors else pack(vectors), np.uint8), test


def _build(builder: CorpusBuilder, records: list[Record], reader: RecordReader) -> Corpus:
    for number, record in enumerate(records, 1):
        try:
            builder.check(record)
        except NepError as error:
            raise NepError(f"{reader.sources.first.name}, record {number}: {error}") from None
    builder.finish(reader)
    return builder.build([records])
