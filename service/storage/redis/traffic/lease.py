"""The lease that picks one worker of many, and the fenced commits that only it can make.

The lease keeps workers from doing the same job twice. Safety rests on the fence: a commit names the
revision that it was computed from, so a worker that was paused or cut off changes nothing.
"""

import secrets
from typing import TypeAlias, cast

import redis

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.scripts import lua_source

LEASE_SECONDS = 5  # how long folding pauses after a worker is killed

Word: TypeAlias = str | bytes | int | float


class FencedError(Exception):
    """Another worker got there first. Nothing was changed."""


class Lease:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self.token = secrets.token_hex(8)
        self._key = keys("worker", "lease")
        self._script = client.register_script(lua_source("lease"))

    def hold(self) -> bool:
        """Take or renew the lease, and return False if another worker has it."""
        return bool(self._script([self._key], [self.token, LEASE_SECONDS * 1000]))

    def release(self) -> None:
        self._script([self._key], [self.token, 0])


class Transaction:
    """Commands to apply together. Open it before reading what they are computed from."""

    def __init__(self, client: redis.Redis, keys: Keys, lease: Lease) -> None:
        self._script = client.register_script(lua_source("commit"))
        self._keys = [keys("worker", "lease"), keys("stream", "state"), keys("stream")]
        self._token = lease.token
        self._revision = read_revision(client, keys)
        self._words: list[Word] = []

    def add(self, *command: Word) -> None:
        self._words += [len(command), *command]

    def commit(self) -> None:
        """Apply what was added. The transaction then carries on from its own commit."""
        revision = secrets.token_hex(8).encode()
        if not self._script(self._keys, [self._token, self._revision, revision, *self._words]):
            raise FencedError
        self._revision, self._words = revision, []


def read_revision(client: redis.Redis, keys: Keys) -> bytes:
    """Return a value that changes with every commit of a worker."""
    return cast("bytes | None", client.hget(keys("stream", "state"), "revision")) or b""
