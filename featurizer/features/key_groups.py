"""The paper's URL features: eight statistics for each of N top keys, and for all other keys."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.features.statistics import character_statistics
from urlsift.featurizer.kernels.texts import Integers, Texts, as_buffers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import FRAGMENT, NAME_END, NAME_START, VALUE


def top_keys(urls: Texts, count: int) -> list[bytes]:
    """Return the `count` keys that most of `urls` have, most frequent first."""
    values = _values(urls)
    keys = pa.table({"key": values.texts(NAME_START, NAME_END), "url": values.rows})
    counted = keys.group_by("key").aggregate([("url", "count_distinct")])
    ranked = counted.sort_by([("url_count_distinct", "descending"), ("key", "ascending")])
    return [key for key in ranked["key"][: count + 1].to_pylist() if key][:count]


def group_statistics(
    urls: Texts, keys: list[bytes], other_group: int
) -> tuple[Integers, Integers, Integers]:
    """Return the URL, the group and the statistics of each group that a URL has values in.

    A key's group is its place in `keys`. The values of one group count as one text.
    """
    values = _values(urls)
    names = values.texts(NAME_START, NAME_END)
    groups = pc.index_in(names, pa.array(keys, pa.binary())).fill_null(other_group).to_numpy()
    cells = values.rows * (other_group + 1) + groups
    order = np.argsort(cells, kind="stable")
    offsets, data = as_buffers(values[order].texts())
    firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    statistics = character_statistics(np.append(offsets[firsts], offsets[-1]), data)
    rows, groups = np.divmod(cells[order][firsts], other_group + 1)
    return rows, groups, statistics


def _values(urls: Texts) -> FieldSet:
    fields = FieldSet.of_urls(urls)
    return fields[np.isin(fields.parts, (VALUE, FRAGMENT))]
