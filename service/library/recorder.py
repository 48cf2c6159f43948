"""A bounded buffer of requests, and the thread that posts it to the service."""

import atexit
import json
import logging
import os
import secrets
import threading
import time
from collections import deque
from typing import Any, TypeAlias

from urlsift.service.core.settings import load_settings
from urlsift.service.jobs.client import ServiceClient, ServiceError

Request: TypeAlias = dict[str, Any]  # as `POST /score` takes it

MAX_WAITING_BYTES = 16 * 2**20  # as JSON; about 50,000 ordinary requests
BATCH_REQUESTS, BATCH_BYTES = 1000, 2**20
GATHER_SECONDS = 0.2
RETRY_SECONDS = 2.0
FLUSH_SECONDS = 2.0
_REFUSED_FOR_GOOD = (400, 413, 422)  # unlike a wrong token, which someone can put right

logger = logging.getLogger("urlsift.middleware")


class Recorder:
    """While the service is away, the newest requests wait and `dropped` counts the others."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._given = {name: value for name, value in (("url", url), ("token", token)) if value}
        self._start_afresh()
        # A server that forks its workers gives them this object, but not its thread.
        os.register_at_fork(after_in_child=self._start_afresh)
        atexit.register(self.close)

    def add(self, request: Request) -> None:
        encoded = json.dumps(request).encode()
        with self._changed:
            self._waiting.append(encoded)
            self._waiting_bytes += len(encoded)
            while self._waiting_bytes > MAX_WAITING_BYTES:
                self._waiting_bytes -= len(self._waiting.popleft())
                self.dropped += 1
            if not self._is_posting:
                self._start_posting()

    def flush(self, seconds: float) -> bool:
        """Wait until nothing is left to post, and tell whether that happened in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._is_posting, seconds)

    def close(self) -> None:
        """Give what waits its last chance."""
        atexit.unregister(self.close)
        self.flush(FLUSH_SECONDS)

    def _start_afresh(self) -> None:
        self.dropped = 0
        self._waiting: deque[bytes] = deque()
        self._waiting_bytes = 0
        self._is_posting = False
        self._changed = threading.Condition()
        self._client: ServiceClient | None = None

    def _start_posting(self) -> None:
        try:
            threading.Thread(target=self._post_all, name="urlsift", daemon=True).start()
        except RuntimeError:  # no thread is to be had now, so the next request tries again
            return
        self._is_posting = True

    def _post_all(self) -> None:
        while True:
            if len(self._waiting) < BATCH_REQUESTS:
                time.sleep(GATHER_SECONDS)
            if not (batch := self._take_batch()):
                return
            self._deliver(batch)

    def _take_batch(self) -> list[bytes]:
        batch: list[bytes] = []
        with self._changed:
            enough = self._waiting_bytes - BATCH_BYTES
            while self._waiting and len(batch) < BATCH_REQUESTS and self._waiting_bytes > enough:
                batch.append(self._waiting.popleft())
                self._waiting_bytes -= len(batch[-1])
            self._is_posting = bool(batch)
            self._changed.notify_all()
        return batch

    def _deliver(self, batch: list[bytes]) -> None:
        """Post until the batch is taken. Its key keeps a repeat from being recorded twice."""
        body, key = b'{"urls":[%s]}' % b",".join(batch), secrets.token_hex(16)
        problem = None
        while error := self._post(body, key):
            if isinstance(error, ServiceError) and error.status in _REFUSED_FOR_GOOD:
                logger.error("urlsift refused %d requests: %s", len(batch), error)
                with self._changed:
                    self.dropped += len(batch)
                return
            if problem is None:
                logger.warning("Requests wait to be recorded: %s", error)
            problem = error
            time.sleep(RETRY_SECONDS)
        if problem:
            logger.warning("urlsift answers again; %d requests were dropped so far", self.dropped)

    def _post(self, body: bytes, key: str) -> Exception | None:
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        try:
            self._client = self._client or ServiceClient.from_settings(load_settings(**self._given))
            self._client.request("POST", "/score", content=body, headers=headers)
        except Exception as error:  # whatever it is, this thread must go on
            if self._client:
                self._client.close()
            self._client = None  # the service may come back with a new address or token
            return error
        return None
