"""Who is calling: a bearer token or the page's cookie, and the role that a route needs."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from urlsift.service.api.context import context_of
from urlsift.service.core.roles import Role
from urlsift.service.storage.redis.tokens import Token, digest_of

SESSION_COOKIE = "urlsift_session"
# Another origin cannot add a header without a CORS preflight, which this API never grants.
CSRF_HEADER = "X-Requested-With"
SAFE_METHODS = {"GET", "HEAD"}


def bearer_secret(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def unauthorized(detail: str = "the token is unknown or revoked") -> HTTPException:
    return HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})


async def identify(request: Request) -> Token:
    """Return the caller's token, or raise a 401, or a 403 for a cross-site request."""
    tokens = context_of(request).tokens
    if secret := bearer_secret(request):
        if token := await tokens.find_fresh(digest_of(secret)):
            return token
        raise unauthorized()
    session = request.cookies.get(SESSION_COOKIE)
    if not session:
        raise unauthorized("send the header 'Authorization: Bearer TOKEN'")
    token = await tokens.find_session(session)
    if token is None:
        raise unauthorized("the session has ended; log in again")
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
