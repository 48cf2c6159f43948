"""All the fields of some requests, their headers included."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import (
    Bytes,
    Floats,
    Integers,
    Texts,
    as_binary,
    as_buffers,
    from_buffers,
)
from urlsift.featurizer.parsing.fields import (
    END,
    PART,
    REFERER,
    ROW,
    START,
    USER_AGENT,
    Fields,
    gather,
    split_urls,
    whole_texts,
)


@dataclass(frozen=True)
class FieldSet:
    """A table of fields, with the bytes that it points into."""

    data: Bytes
    table: Fields

    @classmethod
    def of_urls(cls, urls: Texts) -> Self:
        """Split URLs."""
        offsets, data = as_buffers(urls)
        return cls(data, split_urls(offsets, data))

    @classmethod
    def of_texts(cls, texts: Texts, part: int | Integers) -> Self:
        """Take each text as one field."""
        offsets, data = as_buffers(texts)
        return cls(data, whole_texts(offsets, part))

    @classmethod
    def of_requests(cls, urls: Texts, user_agents: Texts, referers: Texts) -> Self:
        """Split URLs, and add each request's two headers as its last fields."""
        columns = [as_binary(column) for column in (urls, user_agents, referers)]
        offsets, data = as_buffers(pa.concat_arrays(columns))
        rows = len(columns[0])
        table = np.vstack(
            [
                split_urls(offsets[: rows + 1], data),
                whole_texts(offsets[rows : 2 * rows + 1], USER_AGENT),
                whole_texts(offsets[2 * rows :], REFERER),
            ]
        )
        return cls(data, table[np.argsort(table[:, ROW], kind="stable")])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, chosen: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.data, self.table[chosen])

    @property
    def rows(self) -> Integers:
        """The request that each field belongs to."""
        return self.table[:, ROW]

    @property
    def parts(self) -> Integers:
        """The part of its request that each field is."""
        return self.table[:, PART]

    def texts(self, start: int = START, end: int = END) -> pa.BinaryArray:
        """Return the fields' bytes as they were sent, or those between two other columns."""
        starts, ends = (self.table[:, column].copy() for column in (start, end))
        return from_buffers(*gather(self.data, starts, ends))

    def first_of_each_row(self) -> Integers:
        """Return the index of each request's first field."""
        return _highest_of_each_row(self.table, np.zeros(len(self)))

    def highest_of_each_row(self, values: Floats) -> Integers:
        """Return the index of each request's field with the highest value, the first if tied."""
        return _highest_of_each_row(self.table, values)


@kernel
def _highest_of_each_row(fields: Fields, values: Floats) -> Integers:
    highest = np.full(fields[-1, ROW] + 1 if len(fields) else 0, -1)
    for field in range(len(fields)):
        row = fields[field, ROW]
        if highest[row] < 0 or values[field] > values[highest[row]]:
            highest[row] = field
    return highest
