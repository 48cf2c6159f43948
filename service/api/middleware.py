"""What every request passes through. Plain ASGI: `@app.middleware` would halve the throughput."""

import logging
import time

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from urlsift.service.api.auth import identify
from urlsift.service.api.context import Context

access_logger = logging.getLogger("urlsift.access")

MAX_BODY_BYTES = 32 * 2**20
BULK_PATHS = {"/score", "/ingest", "/v1/logs", "/attacks"}  # which guard their own parsers
MAX_OTHER_BODY_BYTES = 2**20
ANONYMOUS_BODY_BYTES = 64 * 2**10
DEFAULT_HEADERS = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}


class Edge:
    """Bounds the body, adds the default headers, and measures and logs the request."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._instruments = context.instruments
        self._workload = context.workload
        self._access_log = context.settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, received, status = time.perf_counter(), 0, 500
        limit = MAX_BODY_BYTES if scope["path"] in BULK_PATHS else MAX_OTHER_BODY_BYTES

        async def receive_bounded() -> Message:
            nonlocal received
            if _stated_length(scope) > limit:
                raise _too_large(limit)
            message = await receive()
            before, received = received, received + len(message.get("body", b""))
            self._workload.receive(received - before)
            # FastAPI parses a body before it checks the token: no stranger gets to send a big one.
            if before <= ANONYMOUS_BODY_BYTES < received:
                await identify(Request(scope))
            if received > limit:
                raise _too_large(limit)
            return message

        async def send_observed(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], message["headers"]
                defaults = DEFAULT_HEADERS.copy()
                for name, _ in headers:
                    defaults.pop(name, None)
                message["headers"] = [*headers, *defaults.items()]
            await send(message)

        try:
            return await self._app(scope, receive_bounded, send_observed)
        finally:
            self._workload.release(received)
            self._observe(scope, status, time.perf_counter() - started)

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path or query as sent: those may hold secrets, and would
        # let a client make any number of time series.
        route = getattr(scope.get("route"), "path", "unknown")
        method = scope["method"]
        self._instruments.observe_request(method, route, status, seconds)
        if self._access_log:
            client = scope["client"][0] if scope.get("client") else "-"
            fields = {
                "client": client,
                "method": method,
                "route": route,
                "status": status,
                "ms": round(seconds * 1e3, 1),
            }
            access_logger.info("%s %s %s %d %.1f ms", *fields.values(), extra={"fields": fields})


def _stated_length(scope: Scope) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"body: larger than {limit // 2**20} MiB")
