"""The vectors file: a matrix that SciPy opens, the corpus behind it, and the featurizer that made it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse
from nepcli.features.corpus import Corpus, CorpusBuilder
from nepcli.features.featurizer import Featurizer, Inputs, fit_transform
from nepcli.features.labels import NO_LABEL, Labels, checked_names, label_text
from nepcli.features.settings import FeatureSettings
from nepcli.features.views import BASIC_VIEWS
from nepcli.options import given, parse_settings, with_defaults
from nepcli.streams.archives import Archive, Arrays, expect, prefixed, string_arrays, write_archive
from nepcli.streams.records import RecordReader
from nepcli.streams.sinks import Sink
from nepcli.streams.sources import Source
from nepcli.text.settings import CleanSettings, TokenizeSettings, refuse_for_vectors
from nepcli.text.tokens import Tokens


@dataclass(frozen=True)
class Vectors:
    corpus: Corpus
    asked: FeatureSettings  # These are the settings that the user gave. They apply again if the features are refitted.
    ready: Inputs | None = None  # These come from a file, or from a featurizer that was fitted on other rows.

    @cached_property
    def inputs(self) -> Inputs:
        return fit_transform(self.corpus, self.asked) if self.ready is None else self.ready

    def __str__(self) -> str:
        return f"{len(self.corpus):,} documents, {self.inputs.featurizer}"

    @classmethod
    def like(cls, featurizer: Featurizer, owner: str, reader: RecordReader) -> "Vectors":
        """Vectorize the records with a featurizer that is fitted already, as `vectorize --like` does."""
        corpus = featurizer.builder(owner, labelled=True).read(reader)
        views = {name: featurizer.views[name] for name in BASIC_VIEWS}  # without what only a model needs
        featurizer = replace(featurizer, views=views | {"terms": replace(featurizer.terms, knowledge=None)})
        asked = replace(featurizer.settings, columns=tuple(corpus.columns) or None)
        return cls(corpus, asked, featurizer.transform(corpus))

    @classmethod
    def read(
        cls,
        reader: RecordReader,
        settings: FeatureSettings,
        clean: CleanSettings | None = None,
        tokenize: TokenizeSettings | None = None,
    ) -> "Vectors":
        """Read records or a vectors file. The features of a file are fitted again only if `settings` sets something."""
        if not reader.sources.first.is_archive:
            return cls(CorpusBuilder.fresh(settings.columns, clean, tokenize).read(reader), settings)
        refuse_for_vectors(clean, tokenize)
        vectors = cls.open(reader)
        return cls(vectors.corpus, vectors.settings_under(settings)) if given(settings) else vectors

    @classmethod
    def open(cls, reader: RecordReader) -> "Vectors":
        return cls.load(Archive(reader.sources.only(), "vectors"))

    def settings_under(self, settings: FeatureSettings) -> FeatureSettings:
        """The settings for fitting the features again: `settings`, and the original ones where it sets nothing."""
        return with_defaults(settings, **given(self.asked))

    def save(self, sink: Sink) -> None:
        corpus, matrix, featurizer = self.corpus, self.inputs.matrix, self.inputs.featurizer
        features, arrays = featurizer.save()
        arrays |= {
            "format": np.array(b"csr"),
            "shape": np.array(matrix.shape),
            "data": matrix.data,
            "indices": matrix.indices,
            "indptr": matrix.indptr,
            "y": corpus.labels.y,
            "classes": np.array([label_text(name) for name in corpus.labels.names], str),
            "labelled": corpus.labels.labelled,
            "hashes": corpus.hashes,
            **_token_arrays(corpus.tokens),
            **(prefixed("text", _token_arrays(corpus.text.trimmed())) if corpus.find_text else {}),
            **string_arrays("ids", corpus.ids),
        }
        for number, cells in enumerate(corpus.columns.values()):
            arrays |= string_arrays(f"columns.{number}", cells)
        description = {
            "labels": corpus.labels.names,
            "multilabel": corpus.labels.multilabel,
            "listed": corpus.labels.listed,
            "fields": list(corpus.columns),
            "asked": given(self.asked),
        }
        write_archive(sink, "vectors", features | description, arrays)

    @classmethod
    def load(cls, archive: Archive) -> "Vectors":
        with archive.checking():
            arrays, description = archive.arrays, archive.description
            featurizer = Featurizer.load(description, arrays)
            tokens = _load_tokens(arrays)
            rows = len(tokens)
            text = _load_tokens(arrays.under("text"), rows) if "text.tokens" in arrays else None
            expect(rows and arrays.read("shape", "iu", 2).tolist() == [rows, featurizer.width], "its shape is wrong")

            names = checked_names(description["labels"])
            labelled = arrays.read("labelled", "b", rows)
            if description["multilabel"]:
                labels = Labels.from_matrix(names, arrays.read("y", "b", rows, len(names)), labelled)
            else:
                y = arrays.indices("y", len(names), rows, start=NO_LABEL)
                expect((labelled == (y != NO_LABEL)).all(), "y and labelled disagree")
                labels = Labels(names, y, labelled, bool(description.get("listed")))
            columns = {name: arrays.strings(f"columns.{n}", rows) for n, name in enumerate(description["fields"])}
            expect(all(column.name in columns for column in featurizer.columns), "a column is missing")
            corpus = Corpus(
                featurizer.recipe,
                tokens,
                labels,
                arrays.strings("ids", rows),
                columns,
                None if text is None else lambda: text,
            )

            matrix = load_matrix(arrays, rows, featurizer.width)
            expect((matrix.indices[matrix.data < 0] >= len(featurizer.vocabulary)).all(), "a term's weight is negative")
            asked = parse_settings(FeatureSettings, description["asked"])
            bag = matrix[:, : len(featurizer.vocabulary)] if featurizer.columns else matrix
            return cls(corpus, asked, Inputs(featurizer, rows, lambda: corpus, {"terms": bag}))


def _token_arrays(tokens: Tokens) -> dict[str, Array]:
    return {"tokens": tokens.ids, "offsets": tokens.offsets, **string_arrays("words", tokens.words)}


def _load_tokens(arrays: Arrays, rows: int | None = None) -> Tokens:
    words = arrays.strings("words")
    ids = arrays.indices("tokens", len(words), None)
    return Tokens(words, ids, arrays.offsets("offsets", len(ids), rows))


def load_matrix(arrays: Arrays, rows: int, width: int) -> Sparse:
    data = arrays.floats("data", None)
    indices = arrays.indices("indices", width, len(data))
    indptr = arrays.offsets("indptr", len(data), rows).astype(np.int32 if len(data) < 2**31 else np.int64)
    return sp.csr_array((data, indices, indptr), (rows, width))


def load_featurizer(source: Source) -> Featurizer:
    """Read the featurizer of a vectors file or a model, and nothing else."""
    archive = Archive(source, "vectors", "model")
    with archive.checking():
        return Featurizer.load(archive.description, archive.arrays)
