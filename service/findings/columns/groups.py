"""Rows grouped by an id and ordered within their group, on NumPy arrays."""

from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Integers

T = TypeVar("T", bound=np.generic)


class Groups:
    """The groups that `ids` form, in order of id, each sorted by the `order` columns, ascending."""

    def __init__(self, ids: Ids, *order: NDArray[np.generic]) -> None:
        self.rows: Integers = np.lexsort((*order[::-1], ids)) if order else np.argsort(ids)
        opens = _opens_run(ids[self.rows])
        self.starts: Integers = np.flatnonzero(opens)
        self.first: Integers = self.rows[self.starts]
        self.of_row: Integers = np.empty(len(ids), np.int64)
        self.of_row[self.rows] = np.cumsum(opens) - 1

    def __len__(self) -> int:
        return len(self.starts)

    def rows_of(self, number: int | np.integer) -> Integers:
        """Return the rows of one group, in their order."""
        end = self.starts[number + 1] if number + 1 < len(self) else len(self.rows)
        return self.rows[self.starts[number] : end]

    def ranks(self) -> Integers:
        """Return each row's place in its group, from 0."""
        places = np.empty(len(self.rows), np.int64)
        places[self.rows] = np.arange(len(self.rows))
        return places - self.starts[self.of_row]

    def best(self, *order: NDArray[Any]) -> Integers:
        """Return the row that would lead each group in this order, at less cost than a sort."""
        rows = self.rows
        for column in order:
            if len(rows) > len(self):
                groups, values = self.of_row[rows], column[rows]
                lowest = np.minimum.reduceat(values, np.flatnonzero(_opens_run(groups)))
                rows = rows[values == lowest[groups]]
        return rows[_opens_run(self.of_row[rows])]

    def sum(self, values: NDArray[T]) -> NDArray[T]:
        return np.add.reduceat(values[self.rows], self.starts)

    def min(self, values: NDArray[T]) -> NDArray[T]:
        return np.minimum.reduceat(values[self.rows], self.starts)

    def max(self, values: NDArray[T]) -> NDArray[T]:
        return np.maximum.reduceat(values[self.rows], self.starts)

    def count_distinct(self, values: Ids, where: Mask) -> Integers:
        """Return how many different values each group holds in the rows `where` is true."""
        groups = self.of_row[where]
        pairs = combine(groups, values[where])
        order = np.argsort(pairs)
        return np.bincount(groups[order[_opens_run(pairs[order])]], minlength=len(self))

    def samples(self, values: pa.Array, ids: Ids, limit: int) -> pa.ListArray:
        """Return each group's first `limit` different values, which `ids` tell apart."""
        # Copied, since numba would compile the kernel again for Arrow's read-only arrays.
        valid = np.array(values.is_valid())
        offsets, rows = _first_distinct(self.rows, self.starts, ids.copy(), valid, limit)
        return pa.ListArray.from_arrays(offsets.astype(np.int32), values.take(rows))


def dense_ranks(groups: Ids, members: Ids, *order: NDArray[np.generic]) -> Integers:
    """Rank the different members of each group from 0, each by its best row, then by its id."""
    same = Groups(combine(groups, members))
    best = same.best(*order)
    among = Groups(groups[best], *(column[best] for column in order), members[best])
    return among.ranks()[same.of_row]


def _opens_run(ordered: Ids | Integers) -> Mask:
    opens = np.ones(len(ordered), np.bool_)
    opens[1:] = ordered[1:] != ordered[:-1]
    return opens


@kernel
def _first_distinct(
    rows: Integers, starts: Integers, ids: Ids, valid: Mask, limit: int
) -> tuple[Integers, Integers]:
    offsets, chosen, size = np.zeros(len(starts) + 1, np.int64), np.empty_like(rows), 0
    for group, start in enumerate(starts):
        for row in rows[start : starts[group + 1] if group + 1 < len(starts) else len(rows)]:
            earlier = offsets[group]
            while earlier < size and ids[chosen[earlier]] != ids[row]:
                earlier += 1
            if valid[row] and earlier == size:
                chosen[size] = row
                size += 1
            if size - offsets[group] == limit:
                break
        offsets[group + 1] = size
    return offsets, chosen[:size]
