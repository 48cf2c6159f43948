"""The distinct URLs of some requests. Real traffic repeats itself, and each is judged once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.featurizer.parsing.field_set import FieldSet

_BYTES_AT_ONCE = 4 << 20  # of URLs, which bounds the tables of fields and events


class Targets:
    """Each distinct pair of a URL and a host's id, and the `places` of the requests among them."""

    def __init__(self, urls: pa.BinaryArray, hosts: Ids) -> None:
        self.urls, self.hosts, self.places = distinct_on_hosts(urls, hosts)
        self._step = 1 + len(self.urls) * _BYTES_AT_ONCE // (1 + self.urls.nbytes)

    def __len__(self) -> int:
        return len(self.urls)

    def blocks(self) -> Iterator[tuple[slice, FieldSet]]:
        """Yield ranges of the targets, each with its fields."""
        for start in range(0, len(self), self._step):
            some = slice(start, start + self._step)
            yield some, FieldSet.of_urls(self.urls[some]) if start else self._first_fields

    @cached_property
    def _first_fields(self) -> FieldSet:
        # Most batches are one block, which the score and the novelty then share.
        return FieldSet.of_urls(self.urls[: self._step])


def distinct_on_hosts(texts: pa.BinaryArray, hosts: Ids) -> tuple[pa.BinaryArray, Ids, Integers]:
    """Return each distinct pair of a text and a host, and each row's place among the pairs."""
    if len(texts) == 1:
        return texts, hosts, np.zeros(1, np.int64)
    items, places = _distinct(texts)
    their_hosts = np.empty(len(items), np.uint64)
    their_hosts[places] = hosts
    if (their_hosts[places] == hosts).all():
        return items, their_hosts, places
    names, host_places = _distinct(pa.array(hosts))
    pairs, pair_places = _distinct(pa.array(places.astype(np.int64) * len(names) + host_places))
    of_text, of_host = np.divmod(pairs.to_numpy(), len(names))
    return items.take(of_text), names.to_numpy()[of_host], pair_places


def _distinct(texts: pa.Array) -> tuple[pa.Array, Integers]:
    """Return the distinct items, and the place of each of `texts` among them."""
    encoded = texts.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()
