"""A fitted text model: weights for hashed n-grams, one column for each kind of attack."""

import tomllib
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import resources
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.features.ngrams import window_texts
from urlsift.featurizer.features.tokens import Lexicon, build_lexicon, hash_lexicon
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.kernels.lanes import LANES
from urlsift.featurizer.kernels.memory import empty
from urlsift.featurizer.kernels.texts import Floats, Integers, from_buffers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.text.sums import Weights
from urlsift.models.text.windows import KIND, PLAIN, worst_windows


@dataclass(frozen=True, eq=False)
class TextModel:
    """Scores fields. A margin above 0 means an attack.

    The model keeps the lexicon that it was trained with, so a later one cannot change its scores.
    """

    kinds: NDArray[np.str_]
    words: Hashes
    word_classes: Integers
    ngrams: Hashes
    weights: NDArray[np.float16]  # shape (n-grams, kinds)

    def __post_init__(self) -> None:
        # The kernels do not check bounds, and these arrays may come from a file.
        if self.weights.shape != (len(self.ngrams), len(self.kinds)):
            raise ValueError("the text model's weights do not match its n-grams")
        if not 0 < len(self.kinds) <= LANES or len(self.words) != len(self.word_classes):
            raise ValueError("the text model's kinds or words are incomplete")

    @classmethod
    def untrained(cls, kinds: list[str]) -> Self:
        """Return a model that knows the built-in lexicon and nothing else."""
        lexicon = tomllib.loads((resources.files(__package__) / "lexicon.toml").read_text("utf-8"))
        words, classes = hash_lexicon({name: text.split() for name, text in lexicon.items()})
        no_ngrams, no_weights = np.zeros(0, np.uint64), np.zeros((0, len(kinds)), np.float16)
        return cls(np.array(kinds), words, classes, no_ngrams, no_weights)

    def blank(self) -> Self:
        """Return this model without its weights. Its worst window is always the first."""
        return replace(self, ngrams=self.ngrams[:0], weights=self.weights[:0])

    def beside(self, other: Self) -> Self:
        """Return the model with the kinds of both, whose margin is the higher of theirs."""
        added = other.ngrams[~np.isin(other.ngrams, self.ngrams)]
        ngrams, kinds = np.append(self.ngrams, added), np.append(self.kinds, other.kinds)
        weights = np.pad(self.weights, ((0, len(added)), (0, len(other.kinds))))
        weights[find_all(build_index(ngrams), other.ngrams) - 1, len(self.kinds) :] = other.weights
        return replace(self, kinds=kinds, ngrams=ngrams, weights=weights)

    def worst_windows(self, fields: FieldSet) -> tuple[Floats, Integers]:
        """Return each field's margin, and the window and kind that have it."""
        return worst_windows(fields, self.lexicon, self._index, self._lanes)

    def judge(self, fields: FieldSet) -> tuple[Floats, Integers]:
        """Return each field's margin and kind."""
        margins, windows = self.worst_windows(fields)
        return margins, windows[:, KIND]

    def kind_margins(self, fields: FieldSet) -> Weights:
        """Return each field's margin for each kind, in whichever window that is highest."""
        peaks = np.full((len(fields), LANES), PLAIN, np.float32)
        worst_windows(fields, self.lexicon, self._index, self._lanes, peaks)
        return peaks[:, : len(self.kinds)]

    def decoded(self, fields: FieldSet, limit: int) -> pa.BinaryArray:
        """Return up to `limit` bytes of decoded text around each field's worst window."""
        _, windows = self.worst_windows(fields)
        return from_buffers(*window_texts(fields.data, fields.table, windows, self.lexicon, limit))

    @cached_property
    def starter_kinds(self) -> int:
        """How many kinds the examples taught. One that labels taught follows, under a used name."""
        return len(set(self.kinds.tolist()))

    @cached_property
    def lexicon(self) -> Lexicon:
        """The classes of words, ready for the kernels."""
        return build_lexicon(self.words, self.word_classes)

    @cached_property
    def _index(self) -> Hashes:
        return build_index(self.ngrams)

    @cached_property
    def _lanes(self) -> Weights:
        lanes = empty(np.float32, len(self.ngrams) + 1, LANES)
        lanes[0] = 0
        # Spare lanes repeat the last kind, and so never beat it.
        lanes[1:] = np.pad(self.weights, ((0, 0), (0, LANES - len(self.kinds))), mode="edge")
        return lanes
