"""Access tokens, the page's sessions and login codes. Only their hashes are stored.

tokens          hash    token name -> `Token` as JSON
session:DIGEST  string  digest of the token that logged in; expires
login:DIGEST    string  digest of the token that a one-time login code stands for; expires
"""

import hashlib
import hmac
from datetime import UTC, datetime
from typing import cast

from pydantic import BaseModel
from redis.asyncio import Redis

from urlsift.service.core.datafolder import new_secret
from urlsift.service.core.roles import Role
from urlsift.service.storage.redis.keys import Keys

FIRST_TOKEN_NAME = "admin"  # of URLSIFT_TOKEN, or of the data folder's token
SESSION_SECONDS = 7 * 24 * 3600
LOGIN_CODE_SECONDS = 3600


class Token(BaseModel, frozen=True):
    name: str
    role: Role
    digest: str
    created: datetime | None = None


def digest_of(secret: str) -> str:
    # The secrets that we issue have 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class Tokens:
    """The tokens in Redis, with a copy in memory so that checking one costs no round trip."""

    def __init__(self, redis: Redis, keys: Keys, first_secret: str | None) -> None:
        self._redis = redis
        self._keys = keys
        self._first = [
            Token(name=FIRST_TOKEN_NAME, role=Role.ADMIN, digest=digest_of(secret))
            for secret in filter(None, [first_secret])
        ]
        self.known = self._first
        self._asked = self._answered = 0

    async def refresh(self) -> None:
        self._asked += 1
        asked, stored = self._asked, await self._redis.hvals(self._keys("tokens"))
        if asked > self._answered:  # a late, older answer would bring a revoked token back
            self._answered = asked
            self.known = self._first + [Token.model_validate_json(token) for token in stored]

    def find(self, digest: str) -> Token | None:
        """Look in the copy, which is as old as the last `refresh`."""
        return next((t for t in self.known if hmac.compare_digest(t.digest, digest)), None)

    async def find_fresh(self, digest: str) -> Token | None:
        """Like `find`, but also sees a token that another process has only just made."""
        if token := self.find(digest):
            return token
        await self.refresh()
        return self.find(digest)

    async def create(self, name: str, role: Role) -> str | None:
        """Return the new token's secret, or None if the name is taken."""
        if name == FIRST_TOKEN_NAME:
            return None
        secret = new_secret()
        token = Token(name=name, role=role, digest=digest_of(secret), created=datetime.now(UTC))
        await self._redis.hsetnx(self._keys("tokens"), name, token.model_dump_json())
        await self.refresh()
        return secret if self.find(token.digest) else None

    async def revoke(self, name: str) -> bool:
        removed = await self._redis.hdel(self._keys("tokens"), name)
        await self.refresh()
        return bool(removed)

    async def start_session(self, token: Token) -> str:
        return await self._stand_in_for(token, "session", SESSION_SECONDS)

    async def new_login_code(self, token: Token) -> str:
        return await self._stand_in_for(token, "login", LOGIN_CODE_SECONDS)

    async def session_digest(self, session: str) -> str | None:
        """Return the digest of the token that began a session, even if it is revoked by now."""
        return _text(await self._redis.get(self._keys("session", digest_of(session))))

    async def redeem_login_code(self, code: str) -> Token | None:
        digest = _text(await self._redis.getdel(self._keys("login", digest_of(code))))
        return await self.find_fresh(digest) if digest else None

    async def end_session(self, session: str) -> None:
        await self._redis.delete(self._keys("session", digest_of(session)))

    async def _stand_in_for(self, token: Token, kind: str, seconds: int) -> str:
        secret = new_secret()
        await self._redis.set(self._keys(kind, digest_of(secret)), token.digest, ex=seconds)
        return secret


def _text(reply: bytes | str | None) -> str | None:
    return cast("bytes", reply).decode() if reply else None
