"""Fields as the fits see them: each with its groups, its margin and who sent it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from urlsift.featurizer.features.group_ids import group_ids
from urlsift.featurizer.features.shapes import Shapes, shapes_of
from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.text.model import TextModel


@dataclass(frozen=True)
class Sent:
    """Some fields of some requests. `fields.rows` says which request each belongs to."""

    fields: FieldSet
    ids: Ids  # as `group_ids` gives them
    margins: Floats
    kinds: Integers
    clients: Ids
    places: Integers  # among the fields of its request

    @classmethod
    def of(cls, text: TextModel, fields: FieldSet, hosts: Ids, clients: Ids) -> Self:
        """Take all the fields of requests, with a host and a client for each request."""
        margins, kinds = text.judge(fields)
        ids = group_ids(fields, np.arange(len(fields)), hosts)
        places = np.arange(len(fields)) - fields.first_of_each_row()[fields.rows]
        return cls(fields, ids, margins, kinds, clients[fields.rows], places)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, chosen: Mask | Integers) -> Self:
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        columns = (self.fields, self.ids, self.margins, self.kinds, self.clients, self.places)
        return type(self)(*(column[chosen] for column in columns))  # type: ignore[arg-type]

    def origin(self, field: int) -> tuple[int, int, int]:
        """Return a field's part, its request, and its place there."""
        return int(self.fields.parts[field]), int(self.fields.rows[field]), int(self.places[field])

    @cached_property
    def shapes(self) -> Shapes:
        """The statistics and symbols of each field."""
        return shapes_of(self.fields, np.arange(len(self)))


def numbered(ids: Ids) -> tuple[Ids, Integers]:
    """Return the distinct ids in the order of their first use, and each one's place among them."""
    encoded = pa.array(ids).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.int64)


def votes(groups: Ids | Integers, clients: Ids) -> Floats:
    """Return a weight for each row, such that a client's rows in one group add up to 1."""
    _, voters = numbered(combine(groups, clients))
    return np.asarray(1 / np.bincount(voters)[voters])
