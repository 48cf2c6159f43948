"""What a site usually answers: which paths it serves to harmless requests, and at what sizes."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.packing import pack, unpack
from urlsift.service.findings.site.paths import decoded_paths

MAX_ENTRIES = 2**17  # pairs of a path and a size
NO_SIZE = 0
FAR = 2**12  # a distance in size classes, where there is nothing to compare with

# Size classes are 1% wide, and never narrower than 10 bytes.
_CLASS_WIDTH = 0.01
_MAX_BYTES = 2**42
_CLASS_OFFSET_BYTES = 1000
# A size that this many paths share, and this share of a host's paths, is its catch-all page.
_CATCH_ALL_PATHS = 3
_CATCH_ALL_SHARE = 0.2

# An entry is one integer. From the top: the path's depth, its host, its hash, a size class.
# A full baseline drops its largest entries, which keeps the shallow paths (the endpoints) over
# the deep ones (articles and uploads), whatever the order in which they came.
_DEPTH_BITS, _HOST_BITS, _PATH_BITS, _SIZE_BITS = 4, 16, 32, 12
_SIZES = np.uint64(2**_SIZE_BITS - 1)
_HOSTS = np.uint64(2**_HOST_BITS - 1 << _PATH_BITS + _SIZE_BITS)
_MILLISECONDS_PER_DAY = 86_400_000


def path_keys(hosts: pa.Array, paths: pa.Array) -> Ids:
    """Return the key under which each decoded path is filed. `/item/7` is filed with `/item/8`."""
    depths = np.minimum(pc.count_substring(paths, "/"), 2**_DEPTH_BITS - 1).astype(np.uint64)
    hashes = text_ids(paths, fold_digits=True) >> np.uint64(64 - _PATH_BITS)
    keys: Ids = depths << np.uint64(64 - _DEPTH_BITS) | hashes << np.uint64(_SIZE_BITS)
    return keys | text_ids(hosts) & _HOSTS


def response_bytes(requests: pa.RecordBatch) -> Integers:
    """Return the size of each response, kept to what can be summed. Unknown sizes are 0."""
    return np.asarray(requests["bytes"].fill_null(0)).clip(0, _MAX_BYTES)


def size_classes(requests: pa.RecordBatch) -> Integers:
    """Return the class of each response's size, or `NO_SIZE` where the log does not tell it."""
    sizes = response_bytes(requests)
    classes = 1 + (np.log1p(sizes / _CLASS_OFFSET_BYTES) / _CLASS_WIDTH).astype(np.int64)
    has_body = pc.not_equal(requests["method"], "HEAD").fill_null(True)
    return np.where(pc.and_(requests["bytes"].is_valid(), has_body), classes, NO_SIZE)


class Baseline:
    """A bounded set of (path, size) pairs. Learning a batch twice, or in any order, is the same."""

    def __init__(self) -> None:
        self._entries: Ids = np.zeros(0, np.uint64)  # sorted
        self._last_days: Integers = np.zeros(0, np.int64)
        self._by_host: tuple[Ids, Ids] | None = None  # sizes and paths, sorted when first needed
        self.changed = False

    def learn(self, scored: pa.RecordBatch) -> None:
        statuses = scored["status"].fill_null(0).to_numpy()
        # 206 is served too, but its size is that of a part.
        served = (statuses // 100 == 2) & (statuses != 206) & ~np.asarray(scored["malicious"])
        if not served.any():
            return
        rows = scored.select(["url", "host", "method", "bytes", "time"]).filter(served)
        keys = path_keys(rows["host"], decoded_paths(rows["url"]))
        days = rows["time"].cast(pa.int64()).fill_null(0).to_numpy() // _MILLISECONDS_PER_DAY
        seen = pa.table({"entry": keys | size_classes(rows).astype(np.uint64), "day": days})
        seen = seen.group_by("entry", use_threads=False).aggregate([("day", "max")])
        seen = seen.sort_by("entry")
        self._add(seen["entry"].to_numpy(), seen["day_max"].to_numpy())

    def forget(self, days: int = 30) -> None:
        """Drop what was not seen on the newest `days` days that hold data, as sites change."""
        kept = np.isin(self._last_days, np.unique(self._last_days)[-days:])
        self._entries, self._last_days = self._entries[kept], self._last_days[kept]
        self._by_host = None
        self.changed |= not kept.all()

    def has_sizes(self) -> bool:
        return bool((self._entries & _SIZES != NO_SIZE).any())

    def serves(self, keys: Ids) -> Mask:
        starts = np.searchsorted(self._entries, keys)
        return np.asarray(np.searchsorted(self._entries, keys | _SIZES, "right") > starts)

    def distances(self, keys: Ids, sizes: Integers) -> Integers:
        """Return how many classes lie between each size and its path's nearest usual one."""
        distances = np.full(len(keys), FAR)
        if len(self._entries):
            above = np.searchsorted(self._entries, keys | sizes.astype(np.uint64))
            for neighbours in (above - 1, above):
                entries = self._entries.take(neighbours, mode="clip")
                usual = (entries & _SIZES).astype(np.int64)
                known = (entries & ~_SIZES == keys) & (usual != NO_SIZE) & (sizes != NO_SIZE)
                distances = np.minimum(distances, np.where(known, abs(usual - sizes), FAR))
        return distances

    def is_catch_all(self, hosts: pa.Array, sizes: Integers) -> Mask:
        """Tell the sizes of the page that a host gives for any path: its home, or a common one."""
        homes = path_keys(hosts, pa.repeat(b"/", len(hosts)))
        wanted = homes & _HOSTS | sizes.astype(np.uint64)
        if self._by_host is None:
            distinct_paths = np.unique(self._entries & ~_SIZES)
            self._by_host = (
                np.sort(self._entries & (_HOSTS | _SIZES)),
                np.sort(distinct_paths & _HOSTS),
            )
        all_sizes, all_paths = self._by_host
        alike = _occurrences(all_sizes, wanted)
        paths = _occurrences(all_paths, homes & _HOSTS)
        common = (alike >= _CATCH_ALL_PATHS) & (alike >= _CATCH_ALL_SHARE * paths)
        return np.asarray((self.distances(homes, sizes) <= 1) | common & (sizes != NO_SIZE))

    def to_bytes(self) -> bytes:
        self.changed = False
        return pack({"sizes": pa.record_batch({"entry": self._entries, "day": self._last_days})})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        sizes = unpack(data, "the record of usual responses")["sizes"]
        baseline = cls()
        baseline._entries, baseline._last_days = np.array(sizes["entry"]), np.array(sizes["day"])
        return baseline

    def _add(self, entries: Ids, days: Integers) -> None:
        places = np.searchsorted(self._entries, entries)
        held = np.searchsorted(self._entries, entries, "right") > places
        later = np.flatnonzero(held)[days[held] > self._last_days[places[held]]]
        self._last_days[places[later]] = days[later]
        new = ~held & (places < MAX_ENTRIES)
        if new.any():
            self._entries = np.insert(self._entries, places[new], entries[new])[:MAX_ENTRIES]
            self._last_days = np.insert(self._last_days, places[new], days[new])[:MAX_ENTRIES]
            self._by_host = None
        self.changed |= bool(len(later) or new.any())


def _occurrences(ordered: Ids, values: Ids) -> Integers:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
