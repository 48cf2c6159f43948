"""What is routine on a site: where an application takes text that looks like an attack."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.features.group_ids import WIDE
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.kernels.hashing import Ids, Mask


@dataclass(frozen=True, eq=False)
class Routines:
    """For some groups and some single texts, the margin of each kind that is excused there."""

    ids: Hashes
    allowances: NDArray[np.float32]  # shape (routines, kinds)

    def __post_init__(self) -> None:
        if self.allowances.ndim != 2 or len(self.allowances) != len(self.ids):
            raise ValueError("the routines' tables do not match")

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: Self) -> Self:
        ids, places = np.unique(np.append(self.ids, other.ids), return_inverse=True)
        allowances = np.zeros((len(ids), self.allowances.shape[1]), np.float32)
        np.maximum.at(allowances, places, np.vstack([self.allowances, other.allowances]))
        return type(self)(ids, allowances)

    def widened(self, kinds: int) -> Self:
        """Return the routines for a model with kinds that labels taught, which never apply here."""
        added = ((0, 0), (0, kinds - self.allowances.shape[1]))
        return type(self)(self.ids, np.pad(self.allowances, added, constant_values=np.inf))

    def find(self, ids: Ids, is_strict: Mask) -> tuple[Mask, NDArray[np.float32]]:
        """Return which rows of `group_ids` have a routine, and the allowances of those.

        What is routine for a key on other paths does not reach a group that is known to be strict.
        """
        places = find_all(self._index, ids.ravel()).reshape(ids.shape)
        places[is_strict, WIDE] = 0
        has_routine = places.max(axis=1) > 0
        return has_routine, self._rows[places[has_routine]].max(axis=1)

    @cached_property
    def _index(self) -> Hashes:
        return build_index(self.ids)

    @cached_property
    def _rows(self) -> NDArray[np.float32]:
        return np.pad(self.allowances, ((1, 0), (0, 0)))
