import os
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.worker import DAY
from urlsift.service.core.errors import UserError
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.archive.storage import LocalStorage, open_storage
from urlsift.service.storage.archive.upkeep import MAX_MERGED_BYTES, plan_merges
from urlsift.service.storage.redis.traffic.stream import EntryId

seconds = st.integers(0, 8000)
arrivals = st.dictionaries(seconds, st.integers(1, MAX_MERGED_BYTES // 3))


def parts_of(sizes):
    ids = {EntryId(second * 1000, 0): size for second, size in sorted(sizes.items())}
    return [Part(DAY, entry, entry, size) for entry, size in ids.items()]


@given(arrivals, seconds, seconds)
def test_the_merges_of_rival_workers_never_overlap_partly(sizes, one_time, other_time):
    def planned_at(now):
        listed = [part for part in parts_of(sizes) if part.first.seconds <= now]
        return [set(group) for group in plan_merges(listed, now)]

    for one, other in product(planned_at(one_time), planned_at(other_time)):
        assert one <= other or other <= one or not one & other


@given(arrivals)
def test_a_merge_joins_neighbours_into_a_file_of_modest_size(sizes):
    parts = parts_of(sizes)
    for group in plan_merges(parts, 10**9):
        assert len(group) > 1
        assert group == parts[parts.index(group[0]) :][: len(group)]
        assert sum(part.size for part in group) <= MAX_MERGED_BYTES


def test_a_killed_writers_file_is_removed_but_not_a_living_ones(tmp_path):
    (tmp_path / "day").mkdir()
    abandoned, growing = tmp_path / "day/.a.tmp", tmp_path / "day/.b.tmp"
    abandoned.touch()
    growing.touch()
    os.utime(abandoned, (0, 0))
    LocalStorage(tmp_path).sweep("day")
    assert list(growing.parent.iterdir()) == [growing]


def test_a_bad_address_is_refused_without_repeating_its_password():
    with pytest.raises(UserError, match="URLSIFT_ARCHIVE_URL") as refusal:
        open_storage("nonsense://ann:demoSecret91@127.0.0.1/archive")
    assert "demoSecret91" not in str(refusal.value)
