"""How failures become responses. Every one is `{"detail": "one line that names the cause"}`."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from urlsift.service.core.errors import UserError
from urlsift.service.storage.redis.traffic.stream import StreamFullError

RETRY_AFTER_SECONDS = 2
MAX_DETAIL_CHARACTERS = 500
MAX_FIELDS_NAMED = 3


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe these error statuses for a route's `responses`."""
    schema = {
        "type": "object",
        "properties": {"detail": {"type": "string"}},
        "required": ["detail"],
    }
    responses: dict[int | str, dict[str, Any]] = {}
    for status in statuses:
        content = {"application/json": {"schema": schema}}
        if status == HTTPStatus.BAD_REQUEST:  # the web server's own answer to malformed HTTP
            content["text/plain"] = {"schema": {"type": "string"}}
        responses[status] = {"description": HTTPStatus(status).phrase, "content": content}
    return responses


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # As ASCII, because the detail may quote a lone surrogate from the request.
    body = json.dumps({"detail": detail[:MAX_DETAIL_CHARACTERS]})
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS), **(headers or {})}
    return Response(body, status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    for expected in (
        HTTPException,
        RequestValidationError,
        UserError,
        StreamFullError,
        RedisError,
        ClientDisconnect,
    ):
        app.add_exception_handler(expected, _respond)


async def _respond(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return problem(422, "; ".join(map(_describe, error.errors()[:MAX_FIELDS_NAMED])))
        case StreamFullError():
            return problem(503, str(error))
        case RedisError():
            return problem(503, f"Redis is unavailable: {error}")
        case ClientDisconnect():
            return problem(400, "the request ended early")
        case _:
            return problem(422, str(error))


def _describe(error: Mapping[str, Any]) -> str:
    """Name the field and the fault, but never the value, which may be a secret."""
    if error["type"] == "json_invalid":
        return f"body: not valid JSON ({error['ctx']['error']})"
    if isinstance(error.get("input"), bytes) and len(error["loc"]) == 1:
        return "body: send JSON, with the header 'Content-Type: application/json'"
    if error["type"] in ("model_type", "model_attributes_type"):
        return f"{_field_name(error['loc'])}: must be a JSON object"
    return f"{_field_name(error['loc'])}: {error['msg'].removeprefix('Value error, ')}"


def _field_name(location: Sequence[str | int]) -> str:
    """Turn ("body", "urls", 3, "<object>", "status") into "urls[3].status"."""
    source, *path = location
    name = "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}"
        for step in path
        if step not in ("<string>", "<object>")  # the branch of a union
    )
    return name.removeprefix(".") or str(source)
