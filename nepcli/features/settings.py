"""The options of `vectorize` and `embed`."""

from dataclasses import dataclass

from nepcli.options import NAME, list_of, one_of, option, whole

HEADING = "Features"


@dataclass(frozen=True)
class FeatureSettings:
    features: tuple[str, ...] | None = option(
        list_of(one_of("word", "prefix", "bigram", "char"), "KINDS", "+"),
        "The kinds of terms to count: word, prefix (a word's first 3 and first 5 characters), bigram (two tokens in a "
        "row) and char (character n-grams of length 1 to 5). For example, --features word,bigram. "
        "The default depends on the size of the corpus.",
        heading=HEADING,
    )
    weighting: str | None = option(
        one_of("binary", "count", "tfidf"),
        "The value that a term gets in a document: 1 if it occurs (binary), how often it occurs (count), or its "
        "TF-IDF. Default: tfidf.",
        heading=HEADING,
    )
    min_df: int | None = option(
        whole(),
        "Keep only terms that occur in at least N documents. Default: 1 to 3, depending on the size of the corpus.",
        heading=HEADING,
    )
    min_count: int | None = option(
        whole(), "Keep only terms that occur at least N times in the whole corpus. Default: 1.", heading=HEADING
    )
    max_features: int | None = option(
        whole(), "Keep only the N terms that occur in the most documents. Default: 1,000,000.", heading=HEADING
    )
    drop_commonest: int | None = option(
        whole(0), "Treat the N most common tokens of the corpus as stop words, and remove them.", heading=HEADING
    )
    columns: tuple[str, ...] | None = option(
        list_of(NAME, "FIELDS"),
        "Also learn from these fields, which hold numbers or categories, such as an age or a city. "
        "They can be used with the text or without it.",
        heading=HEADING,
    )


@dataclass(frozen=True)
class EmbedSettings:
    method: str | None = option(
        one_of("subword", "word2vec"),
        "'subword' builds a word's vector from its character n-grams, as fastText does. This suits languages whose "
        "words have many endings. 'word2vec' learns each word as a whole. Default: subword.",
    )
    dim: int | None = option(whole(1, 4096), "The number of dimensions of each vector. Default: 64.")
    window: int | None = option(whole(1, 100), "How many words on each side of a word are its context. Default: 5.")
    min_count: int | None = option(
        whole(), "Leave out words that occur fewer than N times. Default: 3, or 1 for a corpus under 50,000 tokens."
    )
    epochs: int | None = option(whole(), "The number of passes over the text. Default: 3 to 30, depending on its size.")
    seed: int | None = option(whole(0), "The random seed for training. Default: 0.")
