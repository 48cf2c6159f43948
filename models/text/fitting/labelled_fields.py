"""The fields that the text model learns from, and what is known about each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Floats, Integers, Texts, as_binary
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import PATH
from urlsift.featurizer.secrets import MASK

HARMLESS = -1  # any other label is the place of the attack's kind in the model's list of kinds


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
        chosen[np.unique(outlines(self.fields), return_index=True)[1]] = True
        return self[chosen & ~holds_mask(self.texts)]

    def without(self, others: Self) -> Self:
        """Return the fields that are not among `others`, whatever numbers they hold."""
        return self[~np.isin(outlines(self.fields), outlines(others.fields))]

    @cached_property
    def fields(self) -> FieldSet:
        """The same fields, for the kernels."""
        return FieldSet.of_texts(self.texts, self.parts)


def outlines(fields: FieldSet) -> Ids:
    """Return an id for each field as the text model sees it: whatever numbers it holds."""
    return combine(text_ids(fields.texts(), fold_digits=True), fields.parts == PATH)


def holds_mask(texts: pa.BinaryArray) -> Mask:
    """Tell which texts have had a secret masked."""
    return np.asarray(pc.match_substring(texts, MASK))
