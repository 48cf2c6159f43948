import asyncio

import pytest
import redis

from tests.support.worker import harmless, record, scored_batch
from urlsift.service.core.errors import UserError
from urlsift.service.storage.redis.server.connection import connect_async
from urlsift.service.storage.redis.traffic import stream
from urlsift.service.storage.redis.traffic.lease import FencedError, Lease, Transaction
from urlsift.service.storage.redis.traffic.progress import note_folded, read_progress_blocking
from urlsift.service.storage.redis.traffic.stream import (
    StreamFullError,
    StreamWriter,
    claim_entries,
    drop_entries,
)


@pytest.fixture
def begin(redis_client, keys):
    lease = Lease(redis_client, keys)
    return lambda: Transaction(redis_client, keys, lease)


@pytest.fixture
def claim(redis_client, keys, begin):
    return lambda size=2**30: claim_entries(redis_client, keys, begin(), max_bytes=size)


def urls_of(entries):
    return [url.decode() for entry in entries for url in entry.decode()["url"].to_pylist()]


def with_writer(settings, keys, use):
    async def run():
        async with connect_async(settings) as client:
            return await use(StreamWriter(client, keys, max_bytes=2**30), client)

    return asyncio.run(run())


def test_a_large_batch_comes_back_as_it_was_appended(settings, claim):
    requests = [harmless(f"/page/{n}") | {"user_agent": b"\xff\x00"} for n in range(3000)]
    record(settings, *requests)
    (entry,) = claim()
    assert entry.decode().equals(scored_batch(*requests))


def test_concurrent_appends_share_one_entry(settings, keys, claim):
    urls = [f"/{n}" for n in range(50)]
    batches = [scored_batch(harmless(url)) for url in urls]
    stored = with_writer(settings, keys, lambda w, _: asyncio.gather(*map(w.append, batches)))
    assert stored == [True] * 50
    assert [urls_of([entry]) for entry in claim()] == [urls]


def test_a_caller_that_gives_up_does_not_fail_the_others(settings, keys):
    async def use(writer, _):
        batch = scored_batch(harmless("/a"))
        leaving, staying = (asyncio.create_task(writer.append(batch)) for _ in range(2))
        await asyncio.sleep(0)
        leaving.cancel()
        return await staying

    assert with_writer(settings, keys, use)


def test_a_call_that_the_client_repeats_is_stored_once(settings, keys, claim):
    async def use(writer, client):
        send = client.evalsha

        async def send_twice(*arguments):
            await send(*arguments)
            return await send(*arguments)

        client.evalsha = send_twice
        return [await writer.append(scored_batch(harmless(url))) for url in ("/a", "/a", "/b")]

    assert with_writer(settings, keys, use) == [True] * 3
    assert urls_of(claim()) == ["/a", "/a", "/b"]


def test_a_batch_id_is_stored_once_even_from_another_scorer(settings, claim):
    assert record(settings, harmless("/a"), batch_id="one")
    assert not record(settings, harmless("/a", score=0.2), batch_id="one")
    assert record(settings, harmless("/a"), batch_id="two")
    assert urls_of(claim()) == ["/a", "/a"]


def test_a_batch_id_reused_for_other_urls_loses_nothing(settings, claim):
    assert record(settings, harmless("/a"), harmless("/b"), batch_id="fixed")
    assert record(settings, harmless("/a/b"), batch_id="fixed")
    assert urls_of(claim()) == ["/a", "/b", "/a/b"]


def test_only_so_many_batch_ids_are_remembered(settings, redis_client, keys, monkeypatch):
    monkeypatch.setattr(stream, "MAX_BATCH_IDS", 3)
    for number in range(6):
        record(settings, harmless("/a"), batch_id=str(number))
    assert redis_client.zcard(keys("stream", "batches")) == 3


@pytest.mark.parametrize("settings_overrides", [{"stream_max_bytes": 1}])
def test_a_full_stream_refuses_until_it_is_folded(settings, redis_client, keys, begin, claim):
    assert record(settings, harmless("/a"), batch_id="first")
    with pytest.raises(StreamFullError):
        record(settings, harmless("/b"), batch_id="second")
    assert not record(settings, harmless("/a"), batch_id="first")

    entries, transaction = claim(), begin()
    drop_entries(keys, transaction, entries)
    note_folded(keys, transaction, 1)
    transaction.commit()
    progress = read_progress_blocking(redis_client, keys)
    assert (progress.lag_requests, progress.lag_bytes, progress.lag_seconds) == (0, 0, 0)
    assert record(settings, harmless("/b"), batch_id="second")


def test_a_claim_stays_the_same_until_it_is_folded(settings, claim):
    for number in range(30):
        record(settings, harmless(f"/{number}"))
    first = claim(size=30_000)
    record(settings, harmless("/later"))
    assert 4 < len(first) < 30
    assert claim(size=1) == claim() == first


def test_an_entry_of_a_newer_format_is_refused_and_kept(settings, claim, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(stream, "FORMAT_VERSION", 2)
        record(settings, harmless("/a"))
    with pytest.raises(UserError, match="upgrade the worker"):
        claim()


def test_appends_fail_together_when_redis_is_away(settings, keys, tmp_path):
    away = type(settings)(redis_url=f"unix://{tmp_path}/none")
    with pytest.raises(redis.ConnectionError):
        record(away, harmless("/a"))


def test_only_one_worker_holds_the_lease(redis_client, keys):
    first, second = Lease(redis_client, keys), Lease(redis_client, keys)
    assert first.hold()
    assert not second.hold()
    second.release()
    assert not second.hold()
    first.release()
    assert second.hold()


def test_a_worker_that_lost_the_lease_cannot_commit(redis_client, keys, begin):
    stalled = begin()
    stalled.add("SET", keys("proof"), "1")
    assert Lease(redis_client, keys).hold()
    with pytest.raises(FencedError):
        stalled.commit()
    assert not redis_client.exists(keys("proof"))


def test_a_commit_from_an_outdated_reading_is_refused(redis_client, keys, begin):
    stalled, prompt = begin(), begin()
    for transaction in (stalled, prompt):
        transaction.add("INCR", keys("count"))
    prompt.commit()
    with pytest.raises(FencedError):
        stalled.commit()
    assert redis_client.get(keys("count")) == b"1"
