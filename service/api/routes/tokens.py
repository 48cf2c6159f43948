"""Making, listing and revoking tokens."""

import re
from datetime import datetime

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field, field_validator

from urlsift.service.api.auth import require_admin
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.core.roles import Role
from urlsift.service.storage.redis.tokens import FIRST_TOKEN_NAME

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.@+-]*"

router = APIRouter(prefix="/tokens", tags=["access"], dependencies=[Depends(require_admin)])


class NewToken(BaseModel, extra="forbid"):
    name: str = Field(max_length=64, json_schema_extra={"pattern": f"^{NAME_PATTERN}$"})
    role: Role

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(NAME_PATTERN, name):
            raise ValueError("use letters and digits, and after the first also _ . @ + -")
        return name


class IssuedToken(BaseModel):
    name: str
    role: Role
    token: str = Field(description="Shown only this once.")


class ListedToken(BaseModel):
    name: str
    role: Role
    created: datetime | None


class TokenList(BaseModel):
    items: list[ListedToken]


@router.get("")
async def list_tokens(context: AppContext) -> TokenList:
    """List the tokens by name. Their secrets are not kept."""
    await context.tokens.refresh()
    tokens = sorted(context.tokens.known, key=lambda token: token.name)
    return TokenList(
        items=[ListedToken(name=t.name, role=t.role, created=t.created) for t in tokens]
    )


@router.post("", status_code=201, responses=problems(409))
async def create_token(new: NewToken, context: AppContext) -> IssuedToken:
    """Make a token, which every scorer accepts at once."""
    secret = await context.tokens.create(new.name, new.role)
    if secret is None:
        raise HTTPException(409, f"a token named {new.name} exists already")
    return IssuedToken(name=new.name, role=new.role, token=secret)


@router.delete("/{name}", status_code=204, responses=problems(404, 409))
async def revoke_token(name: str, context: AppContext) -> None:
    """Revoke a token and its sessions. Every scorer follows within seconds."""
    if name == FIRST_TOKEN_NAME:
        raise HTTPException(
            409,
            "to replace this token, change URLSIFT_TOKEN or delete the data folder's token file, "
            "then restart",
        )
    if not await context.tokens.revoke(name):
        raise HTTPException(404, f"no token is named {name!r}")
