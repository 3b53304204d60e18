"""The options of `train`."""

from dataclasses import dataclass

from nepcli.errors import UsageError
from nepcli.models.neural import devices
from nepcli.models.registry import DEFAULT_KIND, KINDS, refuse_unused
from nepcli.options import FRACTION, PATH, POSITIVE, SWITCH, given, list_of, one_of, option, whole

SEED = whole(0)
LONGEST_READ = 100_000  # tokens of one document


@dataclass(frozen=True)
class TrainSettings:
    model: tuple[str, ...] | None = option(
        list_of(one_of(*KINDS), "KIND", "+"),
        f"One of {', '.join(KINDS)}. Given several times, the models are blended. Default: linear.",
        short="-m",
    )
    seed: int | None = option(SEED, "Seeds the split and the training. Default: 0.")
    validation_size: float | None = option(
        FRACTION,
        "The share of rows held out to stop, calibrate and score the model. "
        "Default: 0.1, or for a quick model on a small corpus, every row in turn.",
    )
    class_weight: str | None = option(
        one_of("none", "soft", "balanced"),
        "How much rare labels count, in training and in the choice of an answer. none aims at accuracy alone, "
        "soft (the default) at accuracy and macro-F1, and balanced counts every label the same.",
    )
    max_time: float | None = option(POSITIVE, "Stop learning after X seconds, and keep the best so far.")

    cost: float | None = option(POSITIVE, "linear, svm, logreg: the C of the loss. Higher fits more closely.")
    neighbors: int | None = option(whole(), "knn: how many documents vote.")
    vote: str | None = option(
        one_of("majority", "weighted"), "knn: one vote each, or by similarity and class size. Default: weighted."
    )
    trees: int | None = option(whole(1, 10_000), "forest: how many trees.")

    lr: float | None = option(POSITIVE, "Networks: the highest learning rate.")
    epochs: int | None = option(whole(), "Networks: the most passes over the rows. Default: by corpus size.")
    batch_size: int | None = option(whole(), "Networks: rows in a step. Default: by corpus size and device.")
    optimizer: str | None = option(one_of("sgd", "adam", "rmsprop", "adagrad"), "Networks. Default: adam.")
    hidden: tuple[int, ...] | None = option(
        list_of(whole(1, 8192), "SIZES", "x"), "Networks: the width of each layer, such as 256,128."
    )
    dropout: float | None = option(FRACTION, "Networks: the share of units dropped in training.")
    batch_norm: bool | None = option(SWITCH, "Networks: normalise after each layer.")
    clip: float | None = option(POSITIVE, "Networks: the longest gradient allowed.")
    plain: bool | None = option(
        SWITCH,
        "Networks: turn off every aid (schedule, clipping, early stopping, class weights, informed "
        "initialisation, extra pooling), so that a paper's settings run as given.",
    )
    device: str | None = option(one_of(*devices.CHOICES), "Networks. Default: auto, a GPU if one works.")
    embeddings: str | None = option(PATH, "Networks: start from word vectors in word2vec's text format.")
    freeze_embeddings: bool | None = option(SWITCH, "Networks: hold those vectors fixed.")
    embedding_dim: int | None = option(whole(1, 4096), "Sequence networks: the width of a word's vector.")
    max_length: int | None = option(
        whole(1, LONGEST_READ), "Read only the first N tokens of a document. Default: the whole document."
    )
    window: int | None = option(
        whole(4, LONGEST_READ),
        "Read a long document as separate windows of N tokens. Default: 32 for articles, and 128 for short texts.",
    )
    with_bag: bool | None = option(
        SWITCH,
        "Also give the last layer the document's bag of terms. This hybrid is more accurate, "
        "but most of its answer comes from the bag and not from the sequence layers.",
    )
    pool: str | None = option(
        one_of("last", "mean", "max", "both"), "Sequence networks: how steps become one vector. Default: both."
    )
    bidirectional: bool | None = option(SWITCH, "rnn, lstm, gru: read backwards too.")
    conv: int | None = option(
        whole(1, 8192), "rnn, lstm, gru: first apply N convolution filters and pool, which quarters the steps."
    )

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.model or [DEFAULT_KIND]))

    @property
    def reads_all(self) -> bool:
        """Whether a sequence network is of the default sort, which reads whole documents through its own layers."""
        return not self.plain and not self.with_bag

    def check(self) -> None:
        """Refuse settings that would do nothing, before any input is read."""
        refuse_unused(self.kinds, given(self))
        if self.plain and self.with_bag:
            raise UsageError("--plain runs a network without any aid, and --with-bag adds one. Choose one of the two.")
        if self.freeze_embeddings and not self.embeddings:
            raise UsageError("--freeze-embeddings needs --embeddings FILE.")
