"""The fields that the attack model learns from, and what is known about each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from urlsift.featurizer.kernels.texts import Floats, Integers, Texts, as_binary
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.text.fitting.samples import field_ranks, holds_mask

# A label is one of these, or the place of the attack's kind in the model's list of kinds.
HARMLESS, UNLABELLED = -1, -2


@dataclass(frozen=True)
class LabelledFields:
    """Fields as they were sent, each with its part, label and weight."""

    texts: pa.BinaryArray
    parts: Integers
    labels: Integers
    weights: Floats

    @classmethod
    def of(cls, texts: Texts, parts: ArrayLike, labels: ArrayLike, weights: ArrayLike = 1) -> Self:
        """Take one part, label and weight for each text, or one for all."""
        column = as_binary(texts)
        return cls(
            column,
            np.broadcast_to(np.asarray(parts, np.int64), len(column)),
            np.broadcast_to(np.asarray(labels, np.int64), len(column)),
            np.broadcast_to(np.asarray(weights, np.float64), len(column)),
        )

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            pa.concat_arrays([self.texts, other.texts]),
            np.concatenate([self.parts, other.parts]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Self:
        texts = self.texts.filter(chosen)
        return type(self)(texts, self.parts[chosen], self.labels[chosen], self.weights[chosen])

    def usable(self) -> Self:
        """Return one of each field, less those that masking has made meaningless."""
        chosen = np.zeros(len(self), np.bool_)
        chosen[np.unique(field_ranks(self.fields), return_index=True)[1]] = True
        return self[chosen & ~holds_mask(self.texts)]

    def without(self, others: Self) -> Self:
        """Return the fields that are not among `others`, whatever numbers they hold."""
        return self[~np.isin(field_ranks(self.fields), field_ranks(others.fields))]

    @cached_property
    def fields(self) -> FieldSet:
        """The same fields, for the kernels."""
        return FieldSet.of_texts(self.texts, self.parts)
