"""What the table of terms holds before training."""

import logging
import math

import numpy as np

from nepcli.arrays import Array, Sparse
from nepcli.features.featurizer import Inputs
from nepcli.features.word_vectors import vectors_for
from nepcli.models.estimator import Task
from nepcli.models.linear import bayes_ratios
from nepcli.models.neural.batches import document_rows, table_rows, word_rows
from nepcli.streams.sources import open_source

log = logging.getLogger(__name__)

# Standard deviations: of a term's random start, and of what a document or word sums to from each informed start.
NOISE, FROM_LABELS, FROM_VECTORS, FROM_TOPICS = 0.03, 0.3, 0.3, 0.5
MAX_SVD_ROWS = 15_000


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
    terms = table_rows(task.inputs.featurizer.vocabulary, settings)
    reads_all = task.kind != "mlp" and settings.reads_all
    if settings.plain and pretrained is not None:
        return pretrained
    table = rng.random((terms, width), np.float32)
    table -= 0.5
    # A plain table starts as He's rule, or a Keras embedding, would start it.
    table *= math.sqrt(12) * (math.sqrt(2 / terms) if settings.plain and task.kind == "mlp" else NOISE)
    if settings.plain or not task.inputs.bag.nnz:
        return table

    if reads_all:
        table /= 10  # a rare word keeps its start, and noise there would only mislead
        tokens = task.inputs.words.tokens.ids
        examples = word_rows(task.inputs, settings)[tokens[:: max(1, len(tokens) // 1000)]][:, :terms]
    else:
        examples = document_rows(task.inputs, settings)[task.rows]
    if pretrained is not None:
        pretrained = pretrained[:terms]
        if settings.freeze_embeddings:
            return _scaled(pretrained, examples, 2 * FROM_VECTORS)
        if pretrained.shape[1] != width:
            pretrained = pretrained @ rng.standard_normal((pretrained.shape[1], width), np.float32)
        table += _scaled(pretrained, examples, FROM_VECTORS)
    if reads_all:
        topics = _latent_topics(task.inputs.bag[task.rows][:, :terms], width, rng)
        return table + _scaled(topics, examples, FROM_TOPICS)
    # Each label gets a random direction, and each term starts along those of the labels that it goes with.
    # A rare term, which gradients seldom visit, is thus useful from the first step.
    directions = rng.standard_normal((task.targets.shape[1], width), np.float32)
    targets = task.supervision.targets[task.rows] * task.supervision.weights[task.rows, None]
    table += _scaled(bayes_ratios(examples, targets, smoothing=0.1) @ directions, examples, FROM_LABELS)
    return table


def _latent_topics(bag: Sparse, width: int, rng: np.random.Generator) -> Array:
    """Terms by dimensions, so that terms found in the same documents start out alike. No label is used.

    This is a randomised SVD (Halko et al., 2011) of a sample of the rows, without the first direction, which only
    says how common a term is.
    """
    bag = bag[:: max(1, bag.shape[0] // MAX_SVD_ROWS)]
    basis = rng.standard_normal((bag.shape[0], width + 9), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(bag @ (bag.T @ basis))[0]
    terms = bag.T @ basis
    strengths, directions = np.linalg.eigh(terms.T @ terms)
    topics = terms @ (directions / np.sqrt(strengths.clip(1e-3)))[:, ::-1][:, 1 : width + 1]
    topics /= np.sqrt(np.linalg.norm(topics, axis=1, keepdims=True) + 1e-9)  # or rare terms would start near zero
    return np.pad(topics, ((0, 0), (0, width - topics.shape[1])))


def _scaled(table: Array, examples: Sparse, spread: float) -> Array:
    table *= spread / max(float((examples[:: max(1, examples.shape[0] // 1000)] @ table).std()), 1e-3)
    return table
