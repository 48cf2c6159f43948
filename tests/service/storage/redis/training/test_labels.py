import pytest

from urlsift.service.core.records import request_batch
from urlsift.service.findings.review.reported import label_id
from urlsift.service.storage.redis.training import labels
from urlsift.service.storage.redis.training.labels import LabelStore


@pytest.fixture
def store(redis_client, keys):
    return LabelStore(redis_client, keys)


def add(store, *urls):
    return store.add(request_batch({"url": list(urls)}), by="waf")


def test_any_bytes_come_back_unchanged(store):
    row = {"url": b"/a?\xff\x00=%", "host": "a", "user_agent": b"\x80${jndi}", "referer": None}
    store.add(request_batch({name: [value] for name, value in row.items()}), by="waf")

    assert store.table().to_pylist() == [row]


def test_a_url_is_one_label_with_or_without_its_origin(store):
    assert add(store, b"/a?x='", b"/a?x='", b"HTTPS://shop.example.com:8443/a?x='") == 1
    assert store.contains([b"http://shop.example.com/a?x='", b"/b"]) == [True, False]


def test_blanks_around_a_reported_url_do_not_hide_it(store):
    add(store, b"/a?x=' ", b"\t/b?x='")

    assert store.contains([b"/a?x='", b"/b?x='", b"/b?x=' "]) == [True, True, True]


def test_a_label_is_removed_by_the_id_under_which_it_was_stored(store, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(labels, "label_id", lambda url: "0123")
        add(store, b"/a ")

    assert store.remove([label.id for label in store.newest_first()]) == 1


def test_removal_counts_only_what_was_there(store):
    add(store, b"/a", b"/b")

    assert store.remove([label_id(b"/a"), "unknown"]) == 1
    assert store.contains([b"/a", b"/b"]) == [False, True]


def test_the_labels_reported_longest_ago_make_room(store, monkeypatch):
    monkeypatch.setattr(labels, "MAX_LABELS", 3)
    for url in (b"/1", b"/2", b"/3", b"/1", b"/4"):
        add(store, url)

    assert [label.url for label in store.newest_first()] == [b"/4", b"/1", b"/3"]


def test_long_labels_are_bounded_by_their_size(store, monkeypatch):
    monkeypatch.setattr(labels, "MAX_BYTES", 10_000)
    for letter in b"abcdefgh":
        add(store, bytes([letter]) * 3000)

    assert [label.url[:1] for label in store.newest_first()] == [b"h", b"g"]


def test_repeats_and_removals_use_up_no_room(store, monkeypatch):
    monkeypatch.setattr(labels, "MAX_BYTES", 1000)
    add(store, b"/kept")
    for _ in range(50):
        add(store, b"/again", b"/again")
        store.remove([label_id(b"/again")])

    assert store.contains([b"/kept"]) == [True]


def test_a_batch_larger_than_one_call_is_stored_whole_and_cleared_whole(store, redis_client, keys):
    assert add(store, *(b"/%d" % n for n in range(2500))) == len(store.table()) == 2500
    assert store.clear() == 2500
    assert redis_client.keys(keys("*")) == [keys("labels", "revision").encode()]


def test_every_change_gives_a_new_revision(store):
    revisions = [store.revision()]
    for change in (lambda: add(store, b"/a"), lambda: store.remove([label_id(b"/a")]), store.clear):
        change()
        revisions.append(store.revision())

    assert len(set(revisions)) == 4
