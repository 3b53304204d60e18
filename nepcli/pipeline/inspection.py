"""What `info` says of records, vectors and models."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Strings, scale_to_unit_rows, to_list, to_numpy
from nepcli.evaluation.metrics import headline
from nepcli.features.copies import EMPTY, check_any_record, copy_groups, overlap, plain_tokens, representatives
from nepcli.features.featurizer import Featurizer
from nepcli.features.labels import Labels, label_text
from nepcli.features.near_copies import near_copy_groups
from nepcli.features.vectors import Vectors
from nepcli.models.linear import LinearModel
from nepcli.options import given
from nepcli.pipeline.classifier import Classifier
from nepcli.streams.records import NOTE, Record, RecordReader
from nepcli.text.detection import document_languages
from nepcli.text.tokens import Tokens

Summary: TypeAlias = dict[str, Any]


def of_records(reader: RecordReader, other: RecordReader | None) -> Summary:
    values: list[Any] = []
    fields: Counter[str] = Counter()

    def passing() -> Iterator[list[Record]]:
        for batch in reader.batches(check_any_record):
            values.extend(record.get("label") for record in batch)
            fields.update(name for record in batch for name in record if name != NOTE)
            yield batch

    tokens = plain_tokens(passing())
    reader.require_records()
    languages = Counter(
        code or "other" for code, size in zip(document_languages(tokens), tokens.lengths, strict=True) if size
    )
    summary = {"content": "records", **_of_corpus(tokens, Labels.from_values(values))}
    summary |= {"languages": dict(languages.most_common()), "fields": dict(fields.most_common(50))}
    if other:
        other_tokens = plain_tokens(other.batches(check_any_record))
        ours, theirs = tokens.hashes(), other_tokens.hashes()
        shared = np.intersect1d(ours[ours != EMPTY], theirs)
        are_copies, other_are_copies = np.isin(ours, shared), np.isin(theirs, shared)
        are_near, other_are_near = overlap(tokens, other_tokens)
        summary["overlap"] = {
            "file": other.sources.first.name,
            "texts": len(shared),
            "rows": int(are_copies.sum()),
            "other_rows": int(other_are_copies.sum()),
            "near_rows": int((are_near & ~are_copies).sum()),
            "other_near_rows": int((other_are_near & ~other_are_copies).sum()),
            "other_n": len(theirs),
        }
    return summary


def _of_corpus(tokens: Tokens, labels: Labels) -> Summary:
    kept, conflicts = representatives(copy_groups(tokens.hashes()), labels)
    lengths = tokens.lengths
    quantiles = np.quantile(lengths, [0, 0.5, 0.95, 1]).round().astype(int).tolist()
    return {
        "n": len(tokens),
        "unlabelled": int((~labels.labelled).sum()),
        "empty": int((tokens.total(tokens.is_word) == 0).sum()),
        "copies": int((~kept).sum()),
        "near_copies": int(kept.sum()) - len(np.unique(near_copy_groups(tokens))),
        "conflicts": conflicts,
        "tokens": {"total": len(tokens.ids), **dict(zip(("min", "median", "p95", "max"), quantiles, strict=True))},
        "multilabel": labels.multilabel,
        "labels": {
            label_text(labels.names[k]): int(labels.counts[k]) for k in np.argsort(-labels.counts, kind="stable")
        },
    }


def _of_featurizer(featurizer: Featurizer) -> Summary:
    return {
        "recipe": str(featurizer.recipe),
        "features": given(featurizer.settings),
        "terms": {group: size for group, size in featurizer.vocabulary.sizes.items() if size},
        "columns": {column.name: "categorical" if column.categories else "numeric" for column in featurizer.columns},
    }


def of_vectors(vectors: Vectors) -> Summary:
    matrix, corpus = vectors.inputs.matrix, vectors.corpus
    shape = {"content": "vectors", "shape": list(matrix.shape), "nonzero": int(matrix.nnz)}
    return shape | _of_featurizer(vectors.inputs.featurizer) | _of_corpus(corpus.tokens, corpus.labels)


def of_model(classifier: Classifier, size: int, words: int = 10) -> Summary:
    members = [
        {
            "kind": member.name,
            "share": round(float(share), 3),
            "settings": given(member.estimator.settings),
            "epochs": len(member.history),
            "layers": {name: list(array.shape) for name, array in member.estimator.arrays().items()},
        }
        for member, share in zip(classifier.members, classifier.calibration.shares, strict=True)
    ]
    validation, training = classifier.validation, classifier.training
    summary = {"content": "model", "kind": classifier.kind, "bytes": size, "labels": classifier.labels}
    summary |= {"multilabel": classifier.calibration.multilabel, **_of_featurizer(classifier.featurizer)}
    summary |= {"members": members, "rows": training.rows, "seconds": round(training.seconds, 2)}
    if len(validation):
        summary["validation"] = {"n": len(validation), "out_of_fold": training.out_of_fold, **headline(validation)}
    for member in classifier.members:
        if isinstance(member.estimator, LinearModel):
            return summary | {"strongest": _strongest_words(classifier, member.estimator, words)}
    return summary


def _strongest_words(classifier: Classifier, model: LinearModel, count: int) -> dict[str, list[str]]:
    """The words and columns that most favour each label. A word's weight includes that of its pieces."""
    featurizer = classifier.featurizer
    vocabulary, terms = featurizer.vocabulary, len(featurizer.vocabulary)
    # Without whole words among the terms, the longest pieces stand in for them.
    group = next((group for group in ("word", "prefix5", "char") if group in vocabulary.pieces), "")
    words: Strings = vocabulary.pieces[group] if group else vocabulary.pair_words
    if group == "char":
        words = pc.utf8_trim_whitespace(words.filter(pc.starts_with(words, " "))).unique()
    scale = featurizer.terms.weights * (1 if model.importance is None else model.importance)
    weights = (
        model.weights if classifier.calibration.multilabel else model.weights - model.weights.mean(1, keepdims=True)
    )
    rows = vocabulary.terms_of_words(words)
    scale_to_unit_rows(rows, scale)
    strength = rows @ weights[:terms] * to_numpy(pc.match_substring_regex(words, r"^\pL"))[:, None]
    if "word" in vocabulary.pieces:  # A rare word can share its prefix's weight, but it is a poor example.
        strength /= featurizer.terms.weights[: len(words), None]
    strength = np.vstack([strength, weights[terms:]])
    names = [*to_list(words), *(name for column in featurizer.columns for name in column.names)]
    return {
        label_text(label): [names[row] for row in np.argsort(-column, kind="stable")[:count] if column[row] > 0]
        for label, column in zip(classifier.labels, strength.T, strict=True)
    }
