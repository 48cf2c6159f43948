"""Names of Redis keys. One prefix covers them all, so installations can share a server."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    """`Keys("urlsift")("day", "2030-01-31")` is `"urlsift:day:2030-01-31"`."""

    prefix: str

    def __call__(self, *parts: object) -> str:
        return ":".join([self.prefix, *map(str, parts)])
