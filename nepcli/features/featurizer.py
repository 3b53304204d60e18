"""The featurizer holds the views that were fitted on a corpus. Inputs are their values for some rows."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any, cast

import msgspec
import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse
from nepcli.errors import NepError
from nepcli.features.columns import Column
from nepcli.features.corpus import Corpus, CorpusBuilder
from nepcli.features.settings import FeatureSettings
from nepcli.features.views import BASIC_VIEWS, VIEWS, View, view_class
from nepcli.features.views.columns import ColumnView
from nepcli.features.views.sequences import Words
from nepcli.features.views.terms import TermView
from nepcli.features.vocabulary import Vocabulary
from nepcli.options import spell
from nepcli.streams.archives import Arrays
from nepcli.text.recipe import Recipe
from nepcli.text.stages import RecipeFollower
from nepcli.text.tokens import Tokens


@dataclass(frozen=True)
class Featurizer:
    recipe: Recipe
    views: Mapping[str, View]

    @property
    def terms(self) -> TermView:
        return cast(TermView, self.views["terms"])

    @property
    def settings(self) -> FeatureSettings:
        return self.terms.settings

    @property
    def vocabulary(self) -> Vocabulary:
        return self.terms.vocabulary

    @property
    def columns(self) -> list[Column]:
        return cast(ColumnView, self.views["columns"]).columns

    @property
    def width(self) -> int:
        """The number of columns in the feature matrix, which holds the terms and then the encoded columns."""
        return len(self.vocabulary) + sum(len(column.names) for column in self.columns)

    def names(self) -> list[str]:
        return [*self.vocabulary.names(), *(name for column in self.columns for name in column.names)]

    def __str__(self) -> str:
        settings, parts = self.settings, []
        if self.terms.saw_text:
            parts.append(
                f"{len(self.vocabulary):,} terms (--features {spell(settings.features)} "
                f"--weighting {settings.weighting} --min-df {settings.min_df})"
            )
        if self.columns:
            kinds = (f"{c.name} ({len(c.categories)} categories)" if c.categories else c.name for c in self.columns)
            parts.append(f"columns {', '.join(kinds)}")
        return " and ".join(parts)

    @property
    def fingerprint(self) -> int:
        """A checksum that tells this vocabulary from nearly all others. It is short, so it reveals no term."""
        arrays = self.terms.arrays().values()
        return reduce(lambda checksum, array: zlib.crc32(array.data, checksum), arrays, 0) % 1_000

    def with_view(self, name: str, view: View) -> "Featurizer":
        return replace(self, views={**self.views, name: view})

    def builder(self, owner: str, labelled: bool) -> CorpusBuilder:
        """A builder that reads new records in the same way as the training records. Errors name `owner`."""
        return CorpusBuilder(RecipeFollower(self.recipe, owner, not self.columns), self.columns, labelled)

    def transform(self, corpus: Corpus, names: Iterable[str] = ()) -> "Inputs":
        """The inputs for a corpus. The views in `names` are computed now, and the others when they are first used."""
        inputs = Inputs(self, len(corpus), lambda: corpus)
        for name in names:
            inputs[name]
        return inputs

    def save(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The entries for a file's JSON description, and the arrays to save."""
        description: dict[str, Any] = {"recipe": self.recipe, "views": list(self.views)}
        arrays: dict[str, Array] = {}
        for view in self.views.values():
            entries, own = view.save()
            description |= entries
            arrays |= own
        return description, arrays

    @classmethod
    def load(cls, description: Any, arrays: Arrays) -> "Featurizer":
        names = dict.fromkeys([*BASIC_VIEWS, *msgspec.convert(description.get("views", []), list[str])])
        for name in names.keys() - VIEWS.keys():
            raise NepError(f'the file needs the view "{name}", which this nep does not have. Upgrade nep.')
        views = {name: view_class(name).load(description, arrays) for name in names}
        return cls(Recipe.from_json(description["recipe"]), views)


class Inputs:
    """The features of some rows. `inputs[name]` computes the values of a view on first use, and caches them."""

    def __init__(
        self,
        featurizer: Featurizer,
        rows: int,
        find_corpus: Callable[[], Corpus],
        made: Mapping[str, Any] | None = None,
    ) -> None:
        """`made` holds values that are computed already. The corpus is fetched only if another view needs it."""
        self.featurizer = featurizer
        self._rows = rows
        self._find_corpus = find_corpus
        self._made = dict(made or {})

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, name: str) -> Any:
        if name not in self._made:
            self._made[name] = self.featurizer.views[name].transform(self)
        return self._made[name]

    @property
    def corpus(self) -> Corpus:
        return self._find_corpus()

    @property
    def bag(self) -> Sparse:
        """The bag of words: a matrix of documents by weighted terms."""
        return cast(Sparse, self["terms"])

    @property
    def words(self) -> Words:
        return cast(Words, self["sequences"])

    @property
    def columns(self) -> Array:
        return cast(Array, self["columns"])

    @property
    def matrix(self) -> Sparse:
        """The feature matrix, which holds the terms and then the encoded columns."""
        return sp.hstack([self.bag, sp.csr_array(self.columns)], format="csr") if self.featurizer.columns else self.bag

    def known_share(self, names: Iterable[str]) -> Array:
        """How much of each row the model knows, from 0 to 1. The highest value among these views counts."""
        levels = [self.featurizer.views[name].known_share(self) for name in names]
        return cast(Array, reduce(np.maximum, levels, np.zeros(len(self))))

    def with_view(self, name: str, view: View, made: Mapping[str, Any]) -> "Inputs":
        """A copy with one view added or replaced. The values in `made` replace any earlier ones."""
        return Inputs(self.featurizer.with_view(name, view), len(self), self._find_corpus, {**self._made, **made})

    def with_views(self, names: Iterable[str], settings: FeatureSettings) -> "Inputs":
        """A copy that has these views. Those that the featurizer lacks are fitted on these rows."""
        inputs = self
        for name in names:
            if name not in inputs.featurizer.views:
                inputs = inputs.with_view(name, *view_class(name).fit(inputs, settings))
            inputs[name]
        return inputs

    def take(self, rows: Array) -> "Inputs":
        made = {name: values[rows] for name, values in self._made.items()}
        return Inputs(self.featurizer, len(rows), cache(lambda: self.corpus.take(rows)), made)

    def rewritten(self, rows: Array, tokens: Tokens) -> "Inputs":
        """These rows with their tokens replaced. The new tokens must use the same table of words."""
        made = {"sequences": replace(self.words, tokens=tokens), "columns": self.columns[rows]}
        return Inputs(self.featurizer, len(rows), cache(lambda: self.corpus.take(rows).with_tokens(tokens)), made)


def fit_transform(corpus: Corpus, settings: FeatureSettings) -> Inputs:
    """Fit the basic views on a corpus. The result is that corpus's inputs, which carry the featurizer."""
    inputs = Featurizer(corpus.recipe, {}).transform(corpus).with_views(BASIC_VIEWS, settings)
    if not inputs.featurizer.width:
        raise NepError(
            "no term is left to learn from. Lower --min-df, --min-count or --drop-commonest."
            if len(corpus.tokens.ids)
            else "every text is empty, and no column varies. Check that the right fields were imported."
        )
    return inputs
