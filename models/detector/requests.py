"""The parts of a request that the detector looks at."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Integers, Texts, as_binary
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.secrets import mask_secrets

Frame: TypeAlias = Any  # of Arrow, pandas or polars, or a dict of columns

_COLUMNS = ("url", "user_agent", "referer", "host")


@dataclass(frozen=True)
class Requests:
    """Four columns of bytes. A missing header or host is null."""

    urls: pa.BinaryArray
    user_agents: pa.BinaryArray
    referers: pa.BinaryArray
    hosts: pa.BinaryArray

    @classmethod
    def of(
        cls,
        urls: Texts | Frame,
        user_agents: Texts | None = None,
        referers: Texts | None = None,
        hosts: Texts | None = None,
    ) -> Self:
        """Take columns, or a frame with `url` and maybe `user_agent`, `referer` and `host`."""
        given = [urls, user_agents, referers, hosts]
        if (framed := _columns_of(urls)) is not None:
            given[0] = None
            given = [
                own if own is not None else other for own, other in zip(given, framed, strict=True)
            ]
        targets = _as_column(given[0])
        nothing = pa.nulls(len(targets), targets.type)
        others = [nothing if texts is None else _as_column(texts) for texts in given[1:]]
        if any(len(column) != len(targets) for column in others):
            raise ValueError("user_agents, referers and hosts need one item for each URL")
        return cls(targets, *others)

    def __len__(self) -> int:
        return len(self.urls)

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(pa.concat_arrays(list(pair)) for pair in pairs))

    def filter(self, chosen: NDArray[np.bool_]) -> Self:
        """Return the chosen requests."""
        mask = pa.array(chosen, pa.bool_())
        return type(self)(*(column.filter(mask) for column in vars(self).values()))

    def take(self, rows: Integers) -> Self:
        """Return the requests in these rows."""
        return type(self)(*(column.take(rows) for column in vars(self).values()))

    def fields(self) -> FieldSet:
        """Return all their fields."""
        return FieldSet.of_requests(self.urls, self.user_agents, self.referers)

    def masked(self) -> Self:
        """Return the requests without their secrets. They have the same fields, row for row."""
        urls, agents, referers = map(mask_secrets, (self.urls, self.user_agents, self.referers))
        return replace(self, urls=urls, user_agents=agents, referers=referers)


def _columns_of(source: Texts | Frame) -> list[Texts | None] | None:
    """Return a frame's columns in the order of `Requests`, or None for anything else."""
    frame: Frame = source
    if isinstance(frame, Mapping):
        names = list(frame)
    elif hasattr(frame, "column_names"):
        names = frame.column_names
    elif hasattr(type(frame), "columns"):
        names = list(frame.columns)
    else:
        return None
    if "url" not in names:
        found = ", ".join(map(str, names)) or "none"
        raise ValueError(f"a frame needs a column named url, but its columns are: {found}")
    return [frame[name] if name in names else None for name in _COLUMNS]


def _as_column(texts: Frame) -> pa.BinaryArray:
    """Return a column as bytes. NaN, which is how pandas writes a missing text, becomes null."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return as_binary(texts)
    if hasattr(texts, "to_arrow"):  # polars
        return as_binary(texts.to_arrow())
    if hasattr(texts, "isna"):  # pandas
        texts = texts.to_numpy(object, na_value=None)
    try:
        return as_binary(texts)
    except pa.ArrowException:
        items = [None if isinstance(item, float) and np.isnan(item) else item for item in texts]
        for item in items:
            if not isinstance(item, str | bytes | None):
                raise TypeError(f"expected text or bytes, not {type(item).__name__}") from None
        return as_binary(items)
