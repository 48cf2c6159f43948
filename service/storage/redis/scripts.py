"""The Lua scripts in lua/, each of which changes several keys in one atomic step."""

from functools import cache
from importlib.resources import files


@cache
def lua_source(name: str) -> bytes:
    return (files("urlsift.service.storage.redis") / "lua" / f"{name}.lua").read_bytes()
