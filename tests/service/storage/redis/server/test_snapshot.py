import redis

from urlsift.service.storage.redis.server.snapshot import RedisSnapshot


def test_a_user_who_may_not_run_keys_can_take_a_snapshot(redis_client, redis_url, keys):
    redis_client.set(keys("a"), 1)
    redis_client.execute_command(
        "ACL", "SETUSER", keys.prefix, "on", ">secret", "~*", "+@all", "-keys"
    )
    with redis.Redis.from_url(redis_url, username=keys.prefix, password="secret") as client:
        assert [row.key for row in RedisSnapshot.take(client, keys).rows] == ["a"]


def test_keys_that_appear_just_after_the_scan_are_not_missed(redis_client, keys, monkeypatch):
    scan = redis_client.scan_iter
    days = iter(range(1, 29))

    def scan_during_a_back_fill(*arguments, **options):
        yield from scan(*arguments, **options)
        day = f"2030-01-{next(days):02}"
        redis_client.set(keys("model"), "new")
        redis_client.hset(keys("day", day), "queue", "new")
        redis_client.zadd(keys("days"), {day: 1})

    monkeypatch.setattr(redis_client, "scan_iter", scan_during_a_back_fill)
    rows = {row.key: row for row in RedisSnapshot.take(redis_client, keys).rows}
    listed = {f"day:{day.decode()}" for day in rows["days"].items[::2]}
    assert set(rows) == {"model", "days", *listed}
