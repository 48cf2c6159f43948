"""A finding written out in full, for code that only presents them."""


def a_finding(**changes):
    finding = {
        "id": "20300131-00000000000000a1",
        "day": "2030-01-31",
        "type": "payload",
        "url": "/item?id=7%27--&page=2",
        "samples": [],
        "method": "GET",
        "host": "shop.example.com",
        "status": 500,
        "bytes": 120,
        "score": 0.97,
        "novelty": 0.1,
        "suspicious": True,
        "kind": "sqli",
        "kinds": ["sqli"],
        "evidence": {"part": "value", "name": "id", "text": "7'--"},
        "unusual": None,
        "outcome": "server error",
        "count": 1,
        "clients": 1,
        "client_samples": ["192.0.2.10"],
        "first_seen": "2030-01-31T10:00:00Z",
        "last_seen": "2030-01-31T10:00:00Z",
        "new": True,
        "known": False,
        "rule_flagged": False,
        "model": "starter",
        "verdict": None,
        "review": None,
    }
    return finding | changes
