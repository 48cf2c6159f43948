from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.worker import DAY, NOON
from urlsift.service.findings.verdicts import Binding
from urlsift.service.storage.redis.verdicts import Judgement, VerdictStore


@pytest.fixture
def store(redis_client, keys):
    return VerdictStore(redis_client, keys)


def verdict(name, label, *fingerprints, days_later=0):
    later = timedelta(days_later)
    about = {"url": "/", "kind": None, "outcome": "refused", "note": None, "by": "ann"}
    judgement = Judgement(id=name, day=DAY + later, verdict=label, at=NOON + later, **about)
    bindings = [
        Binding(f, "refused", DAY + later, {"url": b"/\xff" + f.encode()}) for f in fingerprints
    ]
    return judgement, bindings


def labels(store):
    return {name: found.label for name, found in store.lookup(["a", "b", "c"]).items()}


def test_the_newest_verdict_counts_and_undo_brings_back_the_one_before(store):
    store.give([verdict("monday", "benign", "a", "b")])
    store.give([verdict("tuesday", "attack", "b", "c", days_later=1)])
    assert labels(store) == {"a": "benign", "b": "attack", "c": "attack"}
    assert store.undo({"tuesday": ["b", "c"]}) == ["tuesday"]
    assert labels(store) == {"a": "benign", "b": "benign"}


def test_a_changed_verdict_replaces_the_old_one(store):
    store.give([verdict("one", "benign", "a")])
    store.give([verdict("one", "attack", "a")])
    assert (store.tally(DAY), store.count(), store.count("benign")) == ((1, 0), 1, 0)
    store.undo({"one": []})
    assert labels(store) == {}


def test_undo_on_an_inherited_verdict_releases_only_that_finding(store):
    store.give([verdict("campaign", "attack", "a", "b")])
    assert store.undo({"heir": ["a"], "stranger": ["c"]}) == ["heir"]
    assert (labels(store), store.count()) == ({"b": "attack"}, 1)
    assert store.undo({"last heir": ["b"]}) == ["last heir"]
    assert (labels(store), store.count()) == ({}, 0)


def test_training_gets_each_request_under_the_verdict_that_counts(store):
    store.give([verdict("monday", "benign", "a", "b")])
    store.give([verdict("tuesday", "attack", "b", days_later=1)])
    assert store.training_requests().select(["url", "verdict"]).to_pylist() == [
        {"url": b"/\xffa", "verdict": "benign"},
        {"url": b"/\xffb", "verdict": "attack"},
    ]


def test_analysts_who_judge_at_once_all_keep_their_verdicts(store, redis_client, keys):
    names = [str(number) for number in range(20)]
    with ThreadPoolExecutor(4) as analysts:
        list(analysts.map(lambda name: store.give([verdict(name, "attack", "a")]), names))
    assert store.tally(DAY) == (20, 0)
    for name in names:
        assert labels(store) == {"a": "attack"}
        store.undo({name: []})
    left = set(redis_client.scan_iter(keys("verdicts*")))
    assert left == {keys("verdicts", name).encode() for name in ("tally", "revision")}
