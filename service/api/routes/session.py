"""Logging in to the page: a token or a one-time code is exchanged for a cookie."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from urlsift.service.api.auth import Analyst, Ingest, bearer_secret, cookie_name, unauthorized
from urlsift.service.api.context import AppContext
from urlsift.service.core.roles import Role
from urlsift.service.storage.redis.tokens import LOGIN_CODE_SECONDS, SESSION_SECONDS, digest_of

router = APIRouter(prefix="/session", tags=["access"])


class Login(BaseModel):
    token: str = Field(description="A token, or the one-time code of a login link.")


class Identity(BaseModel):
    name: str
    role: Role


class LoginCode(BaseModel):
    code: str
    seconds: int = Field(description="How long the code can be used, once.")


@router.post("")
async def log_in(
    login: Login, request: Request, response: Response, context: AppContext
) -> Identity:
    """Set the page's cookie."""
    secret, tokens = login.token.strip(), context.tokens
    token = await tokens.find_fresh(digest_of(secret)) or await tokens.redeem_login_code(secret)
    if token is None:
        raise unauthorized("the token is unknown, or the login link is used up or too old")
    if not token.role.includes(Role.ANALYST):
        raise HTTPException(403, f"the page needs the role {Role.ANALYST}, not {token.role}")
    # Behind a proxy that ends TLS, only the browser's Origin is sure to tell.
    origin = request.headers.get("origin", "")
    response.set_cookie(
        cookie_name(context),
        await tokens.start_session(token),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="strict",
        secure=request.url.scheme == "https" or origin.startswith("https:"),
    )
    return Identity(name=token.name, role=token.role)


@router.get("")
async def who_am_i(caller: Ingest) -> Identity:
    """Name the caller's token and its role."""
    return Identity(name=caller.name, role=caller.role)


@router.delete("", status_code=204)
async def log_out(request: Request, response: Response, context: AppContext, _: Ingest) -> None:
    """End the session, so that a copy of its cookie is worthless too."""
    await context.tokens.end_session(request.cookies.get(cookie_name(context), ""))
    response.delete_cookie(cookie_name(context), httponly=True, samesite="strict")


@router.post("/code")
async def make_login_code(request: Request, caller: Analyst, context: AppContext) -> LoginCode:
    """Make a one-time code that logs in as the caller, for the link `/#token=CODE`."""
    if not bearer_secret(request):
        raise HTTPException(403, "a session cannot renew itself; send the token")
    code = await context.tokens.new_login_code(caller)
    return LoginCode(code=code, seconds=LOGIN_CODE_SECONDS)
