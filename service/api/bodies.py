"""Requests as callers write them in JSON, for `/score`, `/attacks` and `/explain`."""

import json
import re
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Required

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import (
    AfterValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    with_config,
)
from typing_extensions import TypedDict

from urlsift.featurizer import MAX_URL_BYTES
from urlsift.service.core.errors import UserError

MAX_URLS = 10_000  # in one request
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(9999, 1, 1, tzinfo=UTC)

_DECODER = json.JSONDecoder(strict=False)  # attacks hold raw control characters
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,[{]', re.DOTALL)  # a string, comma or opening
_MAX_TOKENS = 50 * MAX_URLS  # a request with every field has fewer than 30


def parse_json(body: bytes) -> Any:
    """Parse a body. Bytes that are not UTF-8 pass through, for `UrlBytes` to restore."""
    if len(body) > _MAX_TOKENS and _has_too_many_tokens(body):
        raise UserError(f"urls: more than the {MAX_URLS:,} that one request may hold")
    try:
        text = body.decode(errors="surrogateescape").removeprefix("\ufeff")
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        reason = "nested too deeply" if isinstance(error, RecursionError) else str(error)
        fault = {"type": "json_invalid", "ctx": {"error": reason}}
        raise RequestValidationError([fault]) from None


class _ParsedRequest(Request):
    parsed: Any

    async def json(self) -> Any:
        return self.parsed


class UrlsRoute(APIRoute):
    """A route whose body is read with `parse_json`, so that it takes all that `/score` takes."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def parse_and_handle(original: Request) -> Response:
            request = _ParsedRequest(original.scope, original.receive)
            if body := await request.body():
                request.parsed = parse_json(body)
            return await handle(request)

        return parse_and_handle if self.body_field else handle


def _has_too_many_tokens(body: bytes) -> bool:
    """Tell before parsing: millions of tiny values would take 20 times the body's memory."""
    if sum(map(body.count, b'",[{')) <= _MAX_TOKENS:
        return False
    return any(islice(_TOKEN.finditer(body), _MAX_TOKENS, None))


def _as_bytes(text: object) -> bytes:
    if not isinstance(text, str):
        raise ValueError("must be a string")
    try:
        encoded = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # a lone surrogate that stands for no byte
        encoded = text.encode(errors="surrogatepass")
    if len(encoded) > MAX_URL_BYTES:
        raise ValueError(f"longer than {MAX_URL_BYTES:,} bytes")
    return encoded


def _as_text(text: object) -> str:
    return _as_bytes(text).decode(errors="replace")


def _as_moment(time: datetime) -> datetime:
    moment = time if time.tzinfo else time.replace(tzinfo=UTC)
    # Near the ends of the calendar a conversion overflows. The scorer replaces such times anyway.
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)


_String = Annotated[str, Field(max_length=MAX_URL_BYTES)]
UrlBytes = Annotated[bytes, PlainValidator(_as_bytes, json_schema_input_type=_String)]
_Text = Annotated[str, PlainValidator(_as_text, json_schema_input_type=_String)]
_Moment = Annotated[
    datetime,
    AfterValidator(_as_moment),
    Field(description="ISO 8601 (UTC unless it says otherwise), or seconds since 1970."),
]


@with_config(ConfigDict(extra="forbid"))
class LoggedRequest(TypedDict, total=False):
    """A URL, with whatever else is known about its request and response."""

    url: Required[UrlBytes]
    method: _Text | None
    host: _Text | None
    client: _Text | None
    time: _Moment | None
    status: Annotated[int, Field(ge=0, le=999)] | None
    bytes: Annotated[int, Field(ge=0, le=2**53)] | None
    user_agent: UrlBytes | None
    referer: UrlBytes | None


def _url_alone(text: object) -> LoggedRequest:
    return {"url": _as_bytes(text)}


# A URL as a string, or a `LoggedRequest`. Either becomes a `LoggedRequest`.
UrlOrRequest = Annotated[
    Annotated[Any, PlainValidator(_url_alone, json_schema_input_type=_String), Tag("<string>")]
    | Annotated[LoggedRequest, Tag("<object>")],
    Discriminator(lambda value: "<object>" if type(value) is dict else "<string>"),
]

_PLAIN_URLS = TypeAdapter(
    Annotated[
        list[Annotated[bytes, Field(max_length=MAX_URL_BYTES)]],
        Field(max_length=MAX_URLS, fail_fast=True),
    ]
)


def _plain_urls_first(items: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Let pydantic encode a list of well-formed strings by itself, which is five times as fast."""
    try:
        return [{"url": url} for url in _PLAIN_URLS.validate_python(items)]
    except ValidationError:
        return validate(items)


UrlsOrRequests = Annotated[
    list[UrlOrRequest], Field(max_length=MAX_URLS, fail_fast=True), WrapValidator(_plain_urls_first)
]
