"""Who is calling: a bearer token or the page's cookie, and the role that a route needs."""

import hashlib
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from urlsift.service.api.context import Context, context_of
from urlsift.service.core.roles import Role
from urlsift.service.storage.redis.tokens import Token, digest_of

# Another origin cannot add a header without a CORS preflight, which this API never grants.
CSRF_HEADER = "X-Requested-With"
SAFE_METHODS = {"GET", "HEAD"}


def bearer_secret(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def cookie_name(context: Context) -> str:
    """Name the cookie after the store, since a browser shares cookies among a host's ports."""
    return f"urlsift_session_{hashlib.sha256(b'cookie' + context.fingerprint_key).hexdigest()[:8]}"


def unauthorized(detail: str = "the token is unknown or revoked") -> HTTPException:
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})


def _session_over(reason: str) -> HTTPException:
    """The page shows the reason of a 401 with this challenge, and of no other."""
    return HTTPException(401, reason, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'})


async def identify(request: Request) -> Token:
    """Return the caller's token, or raise a 401, or a 403 for a cross-site request."""
    context = context_of(request)
    tokens = context.tokens
    if secret := bearer_secret(request):
        if token := await tokens.find_fresh(digest_of(secret)):
            return token
        raise unauthorized()
    session = request.cookies.get(cookie_name(context))
    if not session:
        raise unauthorized("send the header 'Authorization: Bearer TOKEN'")
    digest = await tokens.session_digest(session)
    if digest is None:
        raise _session_over("the session has ended; sign in again")
    token = await tokens.find_fresh(digest)
    if token is None:
        raise _session_over("your token has been revoked; ask an admin for a new one")
    if request.method not in SAFE_METHODS and CSRF_HEADER not in request.headers:
        raise HTTPException(403, f"with the cookie, send the header '{CSRF_HEADER}: urlsift'")
    return token


class _RequireRole(HTTPBearer):
    """A dependency that gives the caller's token. The base class puts it in the schema."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="token")
        self._role = role

    async def __call__(self, request: Request) -> Token:  # type: ignore[override]
        token = await identify(request)
        if not token.role.includes(self._role):
            raise HTTPException(403, f"this needs the role {self._role}, not {token.role}")
        return token


class _RequireKnownToken(HTTPBearer):
    """Accepts a bearer token of any role, judged from memory so that it never waits for Redis."""

    async def __call__(self, request: Request) -> Token:  # type: ignore[override]
        token = context_of(request).tokens.find(digest_of(bearer_secret(request) or ""))
        if token is None:
            raise unauthorized()
        return token


require_ingest = _RequireRole(Role.INGEST)
require_analyst = _RequireRole(Role.ANALYST)
require_admin = _RequireRole(Role.ADMIN)
require_known_token = _RequireKnownToken(scheme_name="token")

Ingest = Annotated[Token, Depends(require_ingest)]
Analyst = Annotated[Token, Depends(require_analyst)]
