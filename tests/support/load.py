"""Steady traffic against a running service, which remembers what it was told had been recorded."""

import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx

from tests.support.service import client_for
from tests.support.waiting import wait_until
from tests.support.worker import archived_urls

BATCH_SIZE = 20
PAUSE_SECONDS = 0.05
DAYS = ("2024-05-06", "2024-05-07")  # each batch spans both, so a fold writes several files


class Load:
    """Two senders that retry under an Idempotency-Key, and one that sends each URL only once."""

    def __init__(self, service):
        self._service = service
        self._stop = threading.Event()
        self._giving_up = False
        self._pool = ThreadPoolExecutor()
        self.acknowledged = []
        self.in_doubt = []  # sent once, and not answered 200
        self.refusals = []

    def __enter__(self):
        self._senders = [self._pool.submit(self._send, retry) for retry in (True, True, False)]
        self.wait_for_more()
        return self

    def __exit__(self, error, *_):
        self._giving_up = error is not None
        self._stop.set()
        self._pool.shutdown()
        for sender in self._senders:
            sender.result()

    def wait_for_more(self):
        enough = len(self.acknowledged) + 10 * BATCH_SIZE
        wait_until(lambda: len(self.acknowledged) >= enough, 300)

    def assert_recorded_exactly_once(self):
        def settled():
            answer = self._service.client.get("/scores/days")
            return answer.is_success and answer.json()["lag"]["requests"] == 0 and answer.json()

        counted = sum(day["requests"] for day in wait_until(settled)["items"])
        archived = Counter(archived_urls(self._service.settings))
        assert counted == archived.total()
        ours = {url: times for url, times in archived.items() if url.startswith("/load")}
        assert set(ours.values()) == {1}
        assert ours.keys() - set(self.in_doubt) == set(self.acknowledged)

    def _send(self, retry):
        with client_for(self._service.url, self._service.token) as client:
            while not self._stop.wait(PAUSE_SECONDS):
                name = uuid.uuid4().hex
                urls = [f"/load/{name[:12]}/{number}" for number in range(BATCH_SIZE)]
                if retry:
                    wait_until(partial(self._post, client, urls, {"Idempotency-Key": name}), 300)
                elif not self._post(client, urls, {}):
                    self.in_doubt += urls

    def _post(self, client, urls, headers):
        body = [{"url": url, "time": f"{DAYS[n % 2]}T12:00:00Z"} for n, url in enumerate(urls)]
        with suppress(httpx.TransportError):
            response = client.post("/score", json={"urls": body}, headers=headers)
            if response.status_code == 200:
                self.acknowledged.extend(urls)
                return True
            assert response.status_code == 503, response.text
            assert "Retry-After" in response.headers
            self.refusals.append(response.json()["detail"])
        return self._giving_up
