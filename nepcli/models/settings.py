"""The options of `train`."""

from dataclasses import dataclass

from nepcli.errors import UsageError
from nepcli.models.neural import devices
from nepcli.models.registry import DEFAULT_KIND, KINDS, refuse_unused
from nepcli.options import FRACTION, PATH, POSITIVE, SWITCH, given, list_of, one_of, option, whole

SEED = whole(0)
LONGEST_READ = 100_000  # tokens of one document

# The headings in the help.
GENERAL = "Model and training"
CLASSICAL = "Linear models, nearest neighbours and forests"
NETWORK_TRAINING = "Training a network (mlp, rnn, lstm, gru, cnn, transformer)"
NETWORK_LAYERS = "Layers of a network"
SEQUENCE = "Sequence networks (all networks except mlp)"


@dataclass(frozen=True)
class TrainSettings:
    model: tuple[str, ...] | None = option(
        list_of(one_of(*KINDS), "KIND", "+"),
        f"The kind of model: {', '.join(KINDS)}. Given several times, it trains each kind and blends their "
        "probabilities. Default: linear.",
        short="-m",
        heading=GENERAL,
    )
    seed: int | None = option(
        SEED, "The random seed for training, and for choosing the validation rows. Default: 0.", heading=GENERAL
    )
    validation_size: float | None = option(
        FRACTION,
        "The share of rows that is held out to calibrate and score the model, and to stop a network early. "
        "Default: 0.1. On a small corpus, the quick models use five-fold cross-validation instead.",
        heading=GENERAL,
    )
    class_weight: str | None = option(
        one_of("none", "soft", "balanced"),
        "How much rare labels count, in training and when an answer is chosen. 'none' aims only at accuracy, "
        "'soft' aims at both accuracy and macro-F1, and 'balanced' makes all labels equally important. Default: soft.",
        heading=GENERAL,
    )
    max_time: float | None = option(
        POSITIVE,
        "Stop training after X seconds, and keep the best model so far. This is for linear and the networks.",
        heading=GENERAL,
    )

    cost: float | None = option(
        POSITIVE,
        "The parameter C of linear, svm and logreg. A higher value means less regularisation, so the model fits "
        "the training data more closely.",
        heading=CLASSICAL,
    )
    neighbors: int | None = option(
        whole(),
        "How many of the nearest documents vote in knn. Default: 3 to 30, depending on the size of the labels.",
        heading=CLASSICAL,
    )
    vote: str | None = option(
        one_of("majority", "weighted"),
        "How the neighbours vote in knn. With 'majority', each has one vote. With 'weighted', a neighbour counts more "
        "if it is more similar or its label is rarer. Default: weighted.",
        heading=CLASSICAL,
    )
    trees: int | None = option(whole(1, 10_000), "The number of trees in a forest. Default: 200.", heading=CLASSICAL)

    lr: float | None = option(
        POSITIVE,
        "A network's learning rate, at the highest point of its schedule. The default depends on the optimizer.",
        heading=NETWORK_TRAINING,
    )
    epochs: int | None = option(
        whole(),
        "Train a network for at most N passes over the training rows. The default depends on the size of the corpus.",
        heading=NETWORK_TRAINING,
    )
    batch_size: int | None = option(
        whole(),
        "How many rows a network learns from in one step. The default depends on the corpus and the device.",
        heading=NETWORK_TRAINING,
    )
    optimizer: str | None = option(
        one_of("sgd", "adam", "rmsprop", "adagrad"),
        "The method that updates a network's weights. Default: adam.",
        heading=NETWORK_TRAINING,
    )
    hidden: tuple[int, ...] | None = option(
        list_of(whole(1, 8192), "SIZES", "x"),
        "The number of units in each hidden layer of a network. For example, --hidden 256,128 gives two layers.",
        heading=NETWORK_LAYERS,
    )
    dropout: float | None = option(
        FRACTION,
        "The share of a network's units that is switched off at random in each training step, to reduce overfitting.",
        heading=NETWORK_TRAINING,
    )
    batch_norm: bool | None = option(
        SWITCH, "Add batch normalisation after each hidden layer of a network.", heading=NETWORK_LAYERS
    )
    clip: float | None = option(
        POSITIVE,
        "Scale a network's gradient down when its norm is above this value (gradient clipping).",
        heading=NETWORK_TRAINING,
    )
    plain: bool | None = option(
        SWITCH,
        "Train a textbook network, for example to repeat a paper's experiment. It starts from random weights, and has "
        "no learning rate schedule, early stopping or extra pooling. It uses dropout, gradient clipping and class "
        "weights only if you ask for them.",
        heading=NETWORK_TRAINING,
    )
    device: str | None = option(
        one_of(*devices.CHOICES),
        "Where a network is trained. The default, auto, uses a GPU if there is one that works.",
        heading=NETWORK_TRAINING,
    )
    embeddings: str | None = option(
        PATH,
        "Start a network from the pretrained word vectors in FILE, which must have word2vec's text format.",
        heading=NETWORK_LAYERS,
    )
    freeze_embeddings: bool | None = option(
        SWITCH, "Do not change the pretrained word vectors during training.", heading=NETWORK_LAYERS
    )
    embedding_dim: int | None = option(
        whole(1, 4096), "The number of dimensions of each word vector in a sequence network.", heading=SEQUENCE
    )
    max_length: int | None = option(
        whole(1, LONGEST_READ),
        "A sequence network reads only the first N tokens of a document in order. By default it reads the whole "
        "document, but with --plain or --with-bag it reads only the opening.",
        heading=SEQUENCE,
    )
    window: int | None = option(
        whole(4, LONGEST_READ),
        "A sequence network reads a long document as separate windows of N tokens. "
        "Default: 32 for articles, and 128 for short texts.",
        heading=SEQUENCE,
    )
    with_bag: bool | None = option(
        SWITCH,
        "Also give the document's bag of terms to the last layer of a sequence network. This hybrid is more accurate, "
        "but most of its answer comes from the bag and not from the sequence layers.",
        heading=SEQUENCE,
    )
    pool: str | None = option(
        one_of("last", "mean", "max", "both"),
        "How a sequence network combines its outputs for all the tokens into one vector. It can take the last output, "
        "the mean, the maximum, or both the mean and the maximum. Default: both.",
        heading=SEQUENCE,
    )
    bidirectional: bool | None = option(
        SWITCH, "Make an rnn, lstm or gru read the text backwards as well as forwards.", heading=SEQUENCE
    )
    conv: int | None = option(
        whole(1, 8192),
        "Put a convolution layer with N filters before an rnn, lstm or gru. Its pooling makes the sequence four times "
        "shorter.",
        heading=SEQUENCE,
    )

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.model or [DEFAULT_KIND]))

    @property
    def reads_all(self) -> bool:
        """Whether a sequence network has the default form, which reads whole documents through its own layers."""
        return not self.plain and not self.with_bag

    def check(self) -> None:
        """Refuse settings that would do nothing, before any input is read."""
        refuse_unused(self.kinds, given(self))
        if self.plain and self.with_bag:
            raise UsageError("--plain gives a textbook network, and --with-bag gives a hybrid. Choose one of the two.")
        if self.freeze_embeddings and not self.embeddings:
            raise UsageError("--freeze-embeddings needs --embeddings FILE.")
