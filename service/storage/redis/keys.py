"""Names of Redis keys. One prefix covers them all, so installations can share a server.

Each family of keys has one module, which says what its keys hold:

    meta                                  connection.py: the format version and the fingerprint key
    stream, stream:*                      stream.py, progress.py, backlog.py
    worker:*                              lease.py, progress.py
    day:*, days, days:*, baseline, seen   days.py
    retention                             retention.py
    verdicts:*                            verdicts.py, hits.py
    rules, rules:*                        rules.py, hits.py
    labels, labels:*                      labels.py: known attacks
    models, models:*, training            models.py, trainings.py
    alerts:*                              alerts.py
    feed:*                                feed.py
    sources, sources:*                    sources.py
    tokens, session:*, login:*            tokens.py
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    """`Keys("urlsift")("day", "2030-01-31")` is `"urlsift:day:2030-01-31"`."""

    prefix: str

    def __call__(self, *parts: object) -> str:
        return ":".join([self.prefix, *map(str, parts)])
