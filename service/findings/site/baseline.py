"""What a site usually answers: which paths it serves to harmless requests, at what sizes, and
since when.
"""

from enum import IntEnum
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.distinct import Distinct, matches
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.columns.packing import pack, unpack
from urlsift.service.findings.site.paths import ASSET, SCRIPT, decoded_paths
from urlsift.service.findings.site.seen import Seen
from urlsift.service.findings.site.software import NO_APPLICATION, applications

NO_SIZE = 0
FAR = 2**12  # a distance in size classes, where there is nothing to compare with
NEVER = 2**63 - 1  # the time at which a path was first served, if it was not

# Size classes are 1% wide, and never narrower than 10 bytes.
_CLASS_WIDTH = 0.01
_CLASS_OFFSET_BYTES = 1000
_MAX_BYTES = 2**42

# A host has shown that it refuses unknown paths once it has refused some of this sort. Servers
# with a catch-all page often still refuse dot files, scripts, assets and whatever is under /api/.
_PLAIN_PATH = r"^/[^/.][^/]*/?$"
_REFUSAL_GROUPS, _REFUSAL_GROUPS_NEEDED = 16, 3  # such paths are hashed into groups

# An entry is one integer. From the top: the path's depth, its host, its hash, a size class.
# A full baseline drops its largest entries, which keeps the shallow paths (the endpoints) over
# the deep ones (articles and uploads), whatever the order in which they came.
_DEPTH_BITS, _HOST_BITS, _PATH_BITS, _SIZE_BITS = 4, 16, 32, 12
_SIZES = np.uint64(2**_SIZE_BITS - 1)
_HOSTS = np.uint64(2**_HOST_BITS - 1 << _PATH_BITS + _SIZE_BITS)
_TIME_BITS = 46  # milliseconds until the year 4199


class Habit(IntEnum):
    """What a host has been seen to do. Each comes with a number that says to what."""

    REFUSES = 0  # a group of unknown paths
    RUNS = 1  # an application
    PUBLISHES = 2  # files with sensitive names, in an area
    IS_MONITORED = 3  # by a program, at a status page


def path_keys(host_ids: Ids, paths: Distinct) -> Ids:
    """Return the key under which each decoded path is filed. `/item/7` is filed with `/item/8`."""

    def without_host(texts: pa.Array) -> Ids:
        depths = np.minimum(pc.count_substring(texts, "/"), 2**_DEPTH_BITS - 1).astype(np.uint64)
        hashes = text_ids(texts, fold_digits=True) >> np.uint64(64 - _PATH_BITS)
        return np.asarray(depths << np.uint64(64 - _DEPTH_BITS) | hashes << np.uint64(_SIZE_BITS))

    return np.asarray(paths.map(without_host) | host_ids & _HOSTS)


def response_bytes(requests: pa.RecordBatch) -> Integers:
    """Return the size of each response, kept to what can be summed. Unknown sizes are 0."""
    return np.asarray(requests["bytes"].fill_null(0)).clip(0, _MAX_BYTES)


def size_classes(requests: pa.RecordBatch) -> Integers:
    """Return the class of each response's size, or `NO_SIZE` where the log does not tell it."""
    classes = _size_class(response_bytes(requests))
    has_body = pc.not_equal(requests["method"], "HEAD").fill_null(True)
    return np.where(pc.and_(requests["bytes"].is_valid(), has_body), classes, NO_SIZE)


class Baseline:
    """Bounded sets of (path, size) pairs and of habits. Learning a batch twice, or in any order,
    is the same. What it tells about an earlier time, later traffic does not change.
    """

    def __init__(self) -> None:
        self._sizes, self._habits = Seen(), Seen()
        self.changed = False

    def learn(self, scored: pa.RecordBatch) -> None:
        statuses = scored["status"].fill_null(0).to_numpy()
        columns = scored.select(["url", "host", "method", "bytes", "time"])
        # 206 is served too, but its size is that of a part.
        served = (statuses // 100 == 2) & (statuses != 206) & ~np.asarray(scored["malicious"])
        if served.any():
            self._learn_served(columns.filter(served))
        if (missing := (statuses == 404) | (statuses == 410)).any():
            self._learn_missing(columns.filter(missing))

    def note(self, habit: Habit, host_ids: Ids, what: NDArray[np.integer], times: Integers) -> None:
        self.changed |= self._habits.add(_habit_ids(habit, host_ids, what), times)

    def forget(self, days: int = 30) -> None:
        """Drop what was not seen on the newest `days` days that hold data, as sites change."""
        if len(kept := np.unique(self._sizes.last_days)[-days:]):
            self.changed |= self._sizes.forget(kept[0]) | self._habits.forget(kept[0])

    def has(self, habit: Habit, host_ids: Ids, what: NDArray[np.integer]) -> Mask:
        return self._habits.holds(_habit_ids(habit, host_ids, what))

    def refuses_unknown_paths(self, host_ids: Ids) -> Mask:
        hosts, of_row = np.unique(host_ids, return_inverse=True)
        groups = np.tile(np.arange(_REFUSAL_GROUPS), len(hosts))
        refused = self.has(Habit.REFUSES, hosts.repeat(_REFUSAL_GROUPS), groups)
        enough = refused.reshape(-1, _REFUSAL_GROUPS).sum(axis=1) >= _REFUSAL_GROUPS_NEEDED
        return np.asarray(enough[of_row])

    def has_sizes(self) -> bool:
        return bool((self._sizes.ids & _SIZES != NO_SIZE).any())

    def serves(self, keys: Ids) -> Mask:
        return self.size_counts(keys) > 0

    def has_room_for(self, keys: Ids) -> Mask:
        """Tell the paths of which the baseline would know, had they been served."""
        return keys < self._sizes.ids[-1] if self._sizes.is_full else np.ones(len(keys), np.bool_)

    def size_counts(self, keys: Ids) -> Integers:
        """Return at how many classes of size each path was served."""
        entries = self._sizes.ids
        return np.searchsorted(entries, keys | _SIZES, "right") - np.searchsorted(entries, keys)

    def first_served(self, keys: Ids) -> Integers:
        """Return when each path was first served, in milliseconds, or `NEVER`."""
        return self._earliest(keys, ~_SIZES)

    def watched_since(self, keys: Ids) -> Integers:
        """Return when each path's host first served anything, or `NEVER`."""
        return self._earliest(keys, _HOSTS)

    def largest_of_path(self, keys: Ids, before: Integers) -> Integers:
        """Return roughly the most bytes that each path served before that time, or 0."""
        return self._largest(keys, before, ~_SIZES)

    def largest_of_host(self, keys: Ids, before: Integers) -> Integers:
        return self._largest(keys, before, _HOSTS)

    def paths_as_large(self, key: np.uint64, before: int, size: int) -> int:
        """Return how many paths of the key's host served so many bytes before that time."""
        entries = self._sizes.ids
        large = (entries & _SIZES >= _size_class(size)) & (entries & _HOSTS == key & _HOSTS)
        return len(np.unique(entries[large & (self._sizes.first_times < before)] & ~_SIZES))

    def distances(self, keys: Ids, sizes: Integers) -> Integers:
        """Return how many classes lie between each size and its path's nearest usual one."""
        distances = np.full(len(keys), FAR)
        if len(self._sizes.ids):
            above = np.searchsorted(self._sizes.ids, keys | sizes.astype(np.uint64))
            for neighbours in (above - 1, above):
                entries = self._sizes.ids.take(neighbours, mode="clip")
                usual = (entries & _SIZES).astype(np.int64)
                known = (entries & ~_SIZES == keys) & (usual != NO_SIZE) & (sizes != NO_SIZE)
                distances = np.minimum(distances, np.where(known, abs(usual - sizes), FAR))
        return distances

    def paths_at_size(self, keys: Ids, sizes: Integers) -> tuple[Integers, Integers]:
        """Return how many paths of each key's host were served at that size, and at any."""
        entries, hosts = self._sizes.ids, keys & _HOSTS
        alike = _occurrences(entries & (_HOSTS | _SIZES), hosts | sizes.astype(np.uint64))
        paths = entries & ~_SIZES
        paths = paths[np.diff(paths, prepend=~paths[:1]) != 0]
        return alike * (sizes != NO_SIZE), _occurrences(paths & _HOSTS, hosts)

    def to_bytes(self) -> bytes:
        self.changed = False
        return pack({"sizes": self._sizes.to_batch(), "habits": self._habits.to_batch()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        tables, baseline = unpack(data, "the record of usual responses"), cls()
        baseline._sizes = Seen.from_batch(tables["sizes"])
        if "habits" in tables:  # since format 2
            baseline._habits = Seen.from_batch(tables["habits"])
        return baseline

    def _learn_served(self, rows: pa.RecordBatch) -> None:
        hosts, paths, times = _places_and_times(rows)
        entries = path_keys(hosts, paths) | size_classes(rows).astype(np.uint64)
        self.changed |= self._sizes.add(entries, times)
        numbers = paths.map(applications)
        known = numbers != NO_APPLICATION
        self.note(Habit.RUNS, hosts[known], numbers[known], times[known])

    def _learn_missing(self, rows: pa.RecordBatch) -> None:
        hosts, paths, times = _places_and_times(rows)
        plain = paths.map(lambda it: matches(it, _PLAIN_PATH) & ~matches(it, f"{ASSET}|{SCRIPT}"))
        groups = paths.map(text_ids) % np.uint64(_REFUSAL_GROUPS)
        self.note(Habit.REFUSES, hosts[plain], groups[plain], times[plain])

    def _earliest(self, keys: Ids, bits: np.uint64) -> Integers:
        if len(keys) == 0 or len(self._sizes.ids) == 0:
            return np.full(len(keys), NEVER)
        names = self._sizes.ids & bits
        groups = Groups(names)
        names = names[groups.first]
        places = np.searchsorted(names, keys & bits).clip(max=len(names) - 1)
        times = groups.min(self._sizes.first_times)[places]
        return np.where(names[places] == keys & bits, times, NEVER)

    def _largest(self, keys: Ids, before: Integers, bits: np.uint64) -> Integers:
        entries = self._sizes.ids
        if len(entries) == 0:
            return np.zeros(len(keys), np.int64)
        # In order of group and time, a running maximum is each group's record at each moment.
        names, numbers = np.unique(entries & bits, return_inverse=True)
        moments = numbers << _TIME_BITS | self._sizes.first_times.clip(0, 2**_TIME_BITS - 1)
        order = np.argsort(moments)
        records = np.maximum.accumulate(
            (numbers << _SIZE_BITS | (entries & _SIZES).astype(np.int64))[order]
        )
        wanted = np.searchsorted(names, keys & bits).clip(max=len(names) - 1)
        places = (
            np.searchsorted(
                moments[order], wanted << _TIME_BITS | before.clip(0, 2**_TIME_BITS - 1)
            )
            - 1
        )
        found = (names[wanted] == keys & bits) & (places >= 0)
        found &= records[places] >> _SIZE_BITS == wanted
        classes = records[places] & int(_SIZES)
        return np.asarray(found * np.expm1(classes * _CLASS_WIDTH) * _CLASS_OFFSET_BYTES, np.int64)


def _size_class(sizes: Integers | int) -> Integers:
    return np.asarray(1 + np.log1p(sizes / _CLASS_OFFSET_BYTES) / _CLASS_WIDTH, np.int64)


def _habit_ids(habit: Habit, host_ids: Ids, what: NDArray[np.integer]) -> Ids:
    return combine(host_ids, np.full(len(host_ids), habit), what)


def _places_and_times(rows: pa.RecordBatch) -> tuple[Ids, Distinct, Integers]:
    times = rows["time"].cast(pa.int64()).fill_null(0).to_numpy()
    return text_ids(rows["host"]), Distinct(rows["url"]).converted(decoded_paths), times


def _occurrences(held: Ids, values: Ids) -> Integers:
    ordered = np.sort(held)
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
