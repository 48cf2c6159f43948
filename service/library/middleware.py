"""Records an ASGI application's requests in a running service, which scores them."""

import time
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias
from urllib.parse import quote

from urlsift.service.library.recorder import Recorder, Request

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Message, Receive, Send], Awaitable[None]]

MAX_TEXT_BYTES = 16_384  # so that no request is too long for the service, however it is escaped
_HEADERS = {b"host": "host", b"user-agent": "user_agent", b"referer": "referer"}
_WEBSOCKET_STATUSES = {"websocket.accept": 101, "websocket.close": 403}


class UrlsiftMiddleware:
    """Never changes, fails or waits for a request: it only leaves a note for another thread.

    `url` and `token` default to what the `urlsift` command would use.
    """

    def __init__(self, app: App, url: str | None = None, token: str | None = None) -> None:
        self._app = app
        self.recorder = Recorder(url, token)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, self._flushing_at_shutdown(send))
        request = _described(scope)  # now, because routers rewrite the scope
        is_open = True

        def finish() -> None:
            nonlocal is_open
            if is_open:
                self.recorder.add(request)
            is_open = False

        async def send_observed(message: Message) -> None:
            if is_open and _observe(request, message):
                finish()
            await send(message)

        try:
            return await self._app(scope, receive, send_observed)
        except Exception:
            request.setdefault("status", 500)  # what the server is about to answer
            raise
        finally:
            finish()

    def _flushing_at_shutdown(self, send: Send) -> Send:
        async def flush_and_send(message: Message) -> None:
            if message["type"] == "lifespan.shutdown.complete":
                self.recorder.close()  # it blocks, but no request is left to wait
            await send(message)

        return flush_and_send


def _described(scope: Message) -> Request:
    path = scope.get("raw_path") or quote(scope["path"] or "/", errors="replace").encode()
    query = scope.get("query_string")
    request: Request = {
        "url": _text(path.partition(b"?")[0] + b"?" + query if query else path),
        "method": scope.get("method", "GET")[:MAX_TEXT_BYTES],
        "time": time.time(),
    }
    if client := scope.get("client"):
        request["client"] = str(client[0])[:MAX_TEXT_BYTES]
    for name, value in scope["headers"]:
        if name in _HEADERS:
            request[_HEADERS[name]] = _text(value)
    return request


def _observe(request: Request, message: Message) -> bool:
    """Note what the application sends, and tell whether its answer is now complete."""
    kind = message["type"]
    if kind in _WEBSOCKET_STATUSES:
        request["status"] = _WEBSOCKET_STATUSES[kind]
        return True
    if kind.endswith("http.response.start") and message.get("status") in range(1000):
        request["status"] = message["status"]
    elif kind.endswith("http.response.body"):
        request["bytes"] = request.get("bytes", 0) + len(message.get("body", b""))
        return not message.get("more_body")
    return False


def _text(sent: bytes) -> str:
    return sent[:MAX_TEXT_BYTES].decode(errors="surrogateescape")  # which the service undoes
