"""Names of Redis keys. One prefix covers them all, so installations can share a server.

Each family of keys has one module, which says what its keys hold:

    meta                           server/connection.py
    stream, stream:*, worker:*     traffic/stream.py, progress.py, backlog.py, lease.py
    day:*, days*, baseline, seen   traffic/days.py
    retention                      traffic/retention.py
    sources*                       traffic/sources.py
    labels*                        training/labels.py
    models*, training              training/models.py, routines.py, trainings.py
    verdicts:*, rules*             review/verdicts.py, rules.py, hits.py
    feed:*, alerts:*               review/feed.py, alerts.py
    tokens, session:*, login:*     tokens.py
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    """`Keys("urlsift")("day", "2030-01-31")` is `"urlsift:day:2030-01-31"`."""

    prefix: str

    def __call__(self, *parts: object) -> str:
        return ":".join([self.prefix, *map(str, parts)])
