"""What ends up in Redis and the archive: the same from any number of scorers, and no secret."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.service import running_api
from tests.support.waiting import wait_until
from tests.support.worker import running_worker
from urlsift.service.findings.columns.packing import unpack
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.verdicts import VerdictStore
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.traffic.stream import CODEC

DAY = "2024-05-06"
SECRET = "demoSecret91"
SHAPES = [
    "/item?id={n}",
    "/blog/{n}/comments",
    "/item?id={n}%20union%20select%20{n}--",
    "/search?q=%3Cscript%3Ealert({n})%3C/script%3E",
    "/view?f=../../../etc/passwd",
    "/old/{n}/setup.php",
    "/.env",
]


def mixed_traffic(count):
    chance = random.Random(0)
    return [
        {
            "url": shape.format(n=chance.randrange(50)),
            "client": f"192.0.2.{chance.randrange(200)}",
            "time": f"{DAY}T12:{chance.randrange(60):02}:00Z",
            "status": 404 if "php" in shape else chance.choice([200, 200, 403, 500]),
            "bytes": chance.choice([500, 9000]),
        }
        for shape in chance.choices(SHAPES, [30, 30, 2, 2, 1, 2, 1], k=count)
    ]


def settled(api, path, **params):
    def current():
        answer = api.get(path, params={"day": DAY, **params}).raise_for_status().json()
        answer.pop("as_of", None)  # the time of the reading
        return answer.pop("lag")["requests"] == 0 and answer

    return wait_until(current)


def queue_from(settings, scorers, batches):
    def send(api, batch):
        api.post("/score", json={"urls": batch}).raise_for_status()
        api.get("/scores/daily")  # so that the folds, too, fall differently

    name = f"{settings.key_prefix}-{scorers}"
    settings = settings.model_copy(
        update={"key_prefix": name, "data_dir": settings.data_dir / name}
    )
    with ExitStack() as stack:
        # Ids and ties follow the fingerprint key, which each installation draws at random.
        stack.enter_context(connect(settings)).hset(Keys(name)("meta"), "fingerprint_key", "same")
        apis = [stack.enter_context(running_api(settings)) for _ in range(scorers)]
        stack.enter_context(running_worker(settings))
        list(stack.enter_context(ThreadPoolExecutor(scorers)).map(send, cycle(apis), batches))
        return [
            settled(apis[0], "/scores/daily"),
            settled(apis[0], "/review/top-k"),
            settled(apis[0], "/review/top-k", by="score", group=False),
        ]


def test_several_scorers_give_the_same_queue_as_one(settings):
    requests = mixed_traffic(3000)
    alone = queue_from(settings, 1, [requests])
    together = queue_from(settings, 3, [requests[start::20] for start in range(20)])
    assert alone[0]["requests"] == 3000
    assert alone[1]["items"][0]["suspicious"]
    assert together == alone


def test_no_secret_reaches_redis_or_the_archive(api, settings, redis_client, keys):
    urls = [
        f"/login?user=ann&password={SECRET}&next=%3Cscript%3Ealert(1)%3C/script%3E",
        f"/login?password={SECRET}'%20or%201=1--",
        f"/go?to=https%3A%2F%2Fexample.com%2F%3Ftoken%3D{SECRET}",
        f"/api?data=%7B%22api_key%22%3A%22{SECRET}%22%7D",
        f"https://ann:{SECRET}@example.com/",
    ]
    requests = [{"url": url, "referer": url, "time": f"{DAY}T12:00:00Z"} for url in urls]
    api.post("/score", json={"urls": requests}, headers={"Idempotency-Key": SECRET})
    stored = everything_in(redis_client, keys)  # while they are still in the stream

    with running_worker(settings):
        findings = settled(api, "/review/top-k")["items"]
        ids = [finding["id"] for finding in findings]
        api.post("/review/verdicts", json={"ids": ids, "verdict": "attack"}).raise_for_status()
    assert {f["evidence"]["name"] for f in findings if f["kind"]} >= {"next", "password"}

    files = list(settings.data_dir.rglob("*.parquet"))
    archived = repr([pq.read_table(file).to_pylist() for file in files])
    trained = repr(VerdictStore(redis_client, keys).training_requests().to_pylist())
    for place in (stored, everything_in(redis_client, keys), archived, trained, repr(findings)):
        assert "user=ann" in place
        assert SECRET not in place


def everything_in(client, keys):
    """Return every key and value as text, with the compressed ones unpacked."""
    readers = {
        b"string": client.get,
        b"set": client.smembers,
        b"hash": client.hgetall,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"list": lambda key: client.lrange(key, 0, -1),
        b"stream": lambda key: [
            pa.decompress(fields[b"data"], int(fields[b"size"]), CODEC, asbytes=True)
            for _, fields in client.xrange(key)
        ],
    }
    values = {key: readers[client.type(key)](key) for key in client.scan_iter(keys("*"))}
    queue = client.hget(keys("day", DAY), "queue")
    tables = unpack(queue, "the queue").values() if queue else []
    return repr((values, [table.to_pylist() for table in tables]))
