"""The parts of a request that the detector looks at."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Integers, Texts, as_binary
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.secrets import mask_secrets


@dataclass(frozen=True)
class Requests:
    """Three columns of bytes. A missing header is null."""

    urls: pa.BinaryArray
    user_agents: pa.BinaryArray
    referers: pa.BinaryArray

    @classmethod
    def of(cls, urls: Texts, user_agents: Texts | None, referers: Texts | None) -> Self:
        """Take lists or Arrow arrays."""
        targets = as_binary(urls)
        headers = [
            pa.nulls(len(targets), pa.binary()) if texts is None else as_binary(texts)
            for texts in (user_agents, referers)
        ]
        if any(len(header) != len(targets) for header in headers):
            raise ValueError("user_agents and referers need one item for each URL")
        return cls(targets, *headers)

    @classmethod
    def of_table(cls, source: pa.Table | pa.RecordBatch | Texts) -> Self:
        """Take a table with `url` and maybe `user_agent` and `referer`, or just URLs."""
        if not isinstance(source, pa.Table | pa.RecordBatch):
            return cls.of(source, None, None)
        columns = dict(zip(source.column_names, source.columns, strict=True))
        return cls.of(columns["url"], columns.get("user_agent"), columns.get("referer"))

    def __len__(self) -> int:
        return len(self.urls)

    @property
    def columns(self) -> tuple[pa.BinaryArray, pa.BinaryArray, pa.BinaryArray]:
        """The URLs, the user agents and the referers."""
        return self.urls, self.user_agents, self.referers

    def filter(self, chosen: NDArray[np.bool_]) -> Self:
        """Return the chosen requests."""
        mask = pa.array(chosen, pa.bool_())
        return type(self)(*(column.filter(mask) for column in self.columns))

    def fields(self) -> FieldSet:
        """Return all their fields."""
        return FieldSet.of_requests(*self.columns)

    def masked(self) -> Self:
        """Return the requests without their secrets. They have the same fields, row for row."""
        return type(self)(*map(mask_secrets, self.columns))


def distinct(texts: pa.BinaryArray) -> tuple[pa.BinaryArray, Integers]:
    """Return the distinct texts, and the place of each of `texts` among them."""
    encoded = texts.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()
