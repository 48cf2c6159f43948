"""Writing log lines, and seeing what became of them."""

from urlsift.service.storage.redis.traffic.stream import Entry

ATTACK = "/download?file=../../../../etc/passwd"


def combined(url, client="192.0.2.10", time="04/Mar/2026:10:20:30 +0000", agent="demo/1.0"):
    return f'{client} - - [{time}] "GET {url} HTTP/1.1" 200 512 "-" "{agent}"\n'


def log_of(*urls):
    return "".join(map(combined, urls)).encode()


def recorded_requests(redis_client, keys):
    """Return what the API has recorded, while no worker takes it off the stream."""
    return [
        request
        for entry_id, fields in redis_client.xrange(keys("stream"))
        for request in Entry(entry_id, int(fields[b"size"]), fields[b"data"]).decode().to_pylist()
    ]
