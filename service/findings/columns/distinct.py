"""A column of texts that repeat, so that each is hashed or searched only once."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Mask


class Distinct:
    def __init__(self, texts: pa.Array) -> None:
        encoded = texts.dictionary_encode(null_encoding="encode")
        self.texts: pa.Array = encoded.dictionary
        self._of_row = encoded.indices.to_numpy()

    def map(self, function: Callable[[pa.Array], NDArray[Any]]) -> NDArray[Any]:
        """Return what `function` makes of each row's text."""
        return np.asarray(function(self.texts).take(self._of_row))

    def converted(self, function: Callable[[pa.Array], pa.Array]) -> Self:
        """Return the column of the texts that `function` makes of these."""
        other = type(self)(function(self.texts))
        other._of_row = other._of_row.take(self._of_row)
        return other

    def at(self, rows: NDArray[Any]) -> pa.Array:
        """Return the texts of these rows, given as numbers or as a mask."""
        return self.texts.take(self._of_row[rows])

    def match(self, pattern: str) -> Mask:
        return self.map(lambda texts: matches(texts, pattern))


def matches(texts: pa.Array, pattern: str) -> Mask:
    """Tell the texts in which the regular expression is found. A null has no match."""
    if texts.null_count == len(texts):  # compiling costs more than a small batch does
        return np.zeros(len(texts), np.bool_)
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))
