"""What the table of terms holds before training."""

import logging
import math

import numpy as np

from nepcli.arrays import Array, Sparse
from nepcli.features.featurizer import Inputs
from nepcli.features.word_vectors import vectors_for
from nepcli.models.estimator import Task
from nepcli.models.linear import bayes_ratios
from nepcli.models.neural.batches import document_rows
from nepcli.streams.sources import open_source

log = logging.getLogger(__name__)

# Standard deviations: of a term's random start, and of what a document sums to from each informed start.
NOISE, FROM_LABELS, FROM_VECTORS = 0.03, 0.3, 0.3


def read_pretrained(path: str, inputs: Inputs, plain: bool) -> Array:
    """Terms by dimensions. A word has its own vector, and a piece the mean of the words that hold it,
    through which it serves words that the file lacks."""
    tokens = inputs.words.tokens
    with open_source(path) as source:
        words, vectors = vectors_for(source, tokens.words, inputs.featurizer.recipe)
    share = np.bincount(tokens.ids, None, len(tokens.words))[words].sum() / len(tokens.ids)
    log.info(f"{path} has vectors for {len(words):,} of {len(tokens.words):,} words, and {share:.0%} of tokens")
    if not plain:  # what all vectors share would swamp the sum over a long document
        vectors -= vectors.mean(0) * (len(vectors) > 1)
    holders = inputs.words.terms[words].T.tocsr()
    table: Array = holders @ vectors / np.maximum(holders.sum(1), 1)[:, None]
    return table


def initial_table(task: Task, pretrained: Array | None) -> Array:
    """The task's settings are complete."""
    settings, rng = task.settings, np.random.default_rng(task.seed)
    width = settings.embedding_dim or (settings.hidden or (1,))[0]
    terms = max(task.inputs.bag.shape[1], 1)  # a model of columns alone still has one row to look up
    if settings.plain and pretrained is not None:
        return pretrained
    table = rng.random((terms, width), np.float32)
    table -= 0.5
    # A plain table starts as He's rule, or a Keras embedding, would start it.
    table *= math.sqrt(12) * (math.sqrt(2 / terms) if settings.plain and task.kind == "mlp" else NOISE)
    if settings.plain or not task.inputs.bag.nnz:
        return table

    documents = document_rows(task.inputs, settings)[task.rows]
    if pretrained is not None:
        if settings.freeze_embeddings:
            return _scaled(pretrained, documents, 2 * FROM_VECTORS)
        if pretrained.shape[1] != width:
            pretrained = pretrained @ rng.standard_normal((pretrained.shape[1], width), np.float32)
        table += _scaled(pretrained, documents, FROM_VECTORS)
    # Each label gets a random direction, and each term starts along those of the labels that it goes with.
    # A rare term, which gradients seldom visit, is thus useful from the first step.
    directions = rng.standard_normal((task.targets.shape[1], width), np.float32)
    table += _scaled(
        bayes_ratios(documents, task.targets[task.rows], smoothing=0.1) @ directions, documents, FROM_LABELS
    )
    return table


def _scaled(table: Array, documents: Sparse, spread: float) -> Array:
    table *= spread / max(float((documents[:: max(1, documents.shape[0] // 1000)] @ table).std()), 1e-3)
    return table
