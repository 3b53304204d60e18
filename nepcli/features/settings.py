"""The options of `vectorize` and `embed`."""

from dataclasses import dataclass

from nepcli.options import NAME, list_of, one_of, option, whole


@dataclass(frozen=True)
class FeatureSettings:
    features: tuple[str, ...] | None = option(
        list_of(one_of("word", "prefix", "bigram", "char"), "KINDS", "+"),
        "Any of word, prefix (a word's first 3 and 5 characters), bigram and char (1-5-grams). "
        "By default they follow the size of the corpus.",
    )
    weighting: str | None = option(one_of("binary", "count", "tfidf"), "How terms are weighed. Default: tfidf.")
    min_df: int | None = option(whole(), "Keep terms found in N documents or more. Default: 1 to 3, by size.")
    min_count: int | None = option(whole(), "Keep terms seen N times or more. Default: 1.")
    max_features: int | None = option(whole(), "Keep the N terms found in most documents. Default: 1,000,000.")
    drop_commonest: int | None = option(whole(0), "Drop the N commonest tokens, as the corpus's own stop list.")
    columns: tuple[str, ...] | None = option(
        list_of(NAME, "FIELDS"), "Numeric and categorical fields to use, beside the text or without it."
    )


@dataclass(frozen=True)
class EmbedSettings:
    method: str | None = option(
        one_of("subword", "word2vec"),
        "subword, the default, builds each word from its character n-grams, which suits inflected languages.",
    )
    dim: int | None = option(whole(1, 4096), "The width of a vector. Default: 64.")
    window: int | None = option(whole(1, 100), "How many words on each side are context. Default: 5.")
    min_count: int | None = option(whole(), "Leave out rarer words. Default: 3, or 1 for a tiny corpus.")
    epochs: int | None = option(whole(), "Passes over the text. Default: 3 to 30, by its size.")
    seed: int | None = option(whole(0), "Seeds the training. Default: 0.")
