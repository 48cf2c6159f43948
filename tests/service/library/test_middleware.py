import asyncio
import socket
import subprocess
import sys

import httpx
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from tests.support.waiting import wait_until
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.library import UrlsiftMiddleware, recorder
from urlsift.service.storage.redis.traffic.lease import Lease


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(recorder, "GATHER_SECONDS", 0.01)
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0.01)


def shop():
    app = FastAPI()
    app.get("/item")(lambda: "lamp")
    app.get("/stream")(lambda: StreamingResponse(iter([b"12", b"345"])))
    app.get("/broken")(lambda: 1 / 0)
    return app


def watching(api):
    token = api.headers["Authorization"].removeprefix("Bearer ")
    return UrlsiftMiddleware(shop(), str(api.base_url), token)


def visit(app, *urls, **headers):
    async def get_all():
        transport = httpx.ASGITransport(app, raise_app_exceptions=False, client=("192.0.2.7", 1))
        async with httpx.AsyncClient(transport=transport, base_url="http://shop.test") as browser:
            return [await browser.get(url, headers=headers) for url in urls]

    return [(answer.status_code, answer.text) for answer in asyncio.run(get_all())]


@pytest.fixture
def archived(api, settings, redis_client, keys):
    def read():
        steps = Steps(settings, redis_client, Lease(redis_client, keys))
        steps.fold()
        return api.get("/requests").json()["items"]

    return read


def test_requests_are_answered_as_before_and_scored_with_their_answers(api, archived):
    urls = ["/item?id=1%27%20OR%201=1--", "/stream", "/broken", "/%FF?password=demoSecret91"]
    app = watching(api)
    assert visit(app, *urls, referer=b"\xff" * 70_000) == visit(shop(), *urls)
    assert app.recorder.flush(60)

    rows = archived()
    assert [(row["status"], row["bytes"]) for row in rows[:3]] == [(200, 6), (200, 5), (500, 21)]
    expected = {"url": urls[0], "kind": "sqli", "client": "192.0.2.7", "host": "shop.test"}
    assert rows[0].items() >= expected.items()
    assert rows[3]["url"] == "/%FF?password=[masked]"


def test_the_end_of_the_lifespan_posts_what_waits(api, archived, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 60)
    app, events, answers = watching(api), iter(["startup", "shutdown"]), []
    visit(app, "/item")

    async def receive():
        return {"type": f"lifespan.{next(events)}"}

    async def send(message):
        answers.append(message["type"])

    asyncio.run(app({"type": "lifespan"}, receive, send))
    assert answers == ["lifespan.startup.complete", "lifespan.shutdown.complete"]
    assert len(archived()) == 1


def test_a_service_that_hangs_costs_no_request_and_bounded_memory_and_then_catches_up(
    api, settings, archived, monkeypatch
):
    monkeypatch.setattr(recorder, "MAX_WAITING_BYTES", 2000)
    app = UrlsiftMiddleware(shop(), token=settings.token.get_secret_value())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("URLSIFT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        visit(app, "/item?n=first")
        connection, _ = silent.accept()
        with connection:
            urls = [f"/item?n={number}" for number in range(100)]
            assert visit(app, *urls) == [(200, '"lamp"')] * 100
            monkeypatch.setenv("URLSIFT_URL", str(api.base_url))
    assert app.recorder.flush(60)

    kept = 100 - app.recorder.dropped
    assert 0 < kept < 20
    assert [row["url"] for row in archived()] == ["/item?n=first", *urls[-kept:]]


def test_an_application_may_start_before_urlsift_ever_has(settings, api, monkeypatch, caplog):
    monkeypatch.setenv("URLSIFT_URL", str(api.base_url))
    app = UrlsiftMiddleware(shop())
    assert visit(app, "/item") == [(200, '"lamp"')]
    wait_until(lambda: "there is no token" in caplog.text)
    monkeypatch.setenv("URLSIFT_TOKEN", settings.token.get_secret_value())
    assert app.recorder.flush(60)
    assert app.recorder.dropped == 0


def test_importing_the_library_loads_nothing_heavy():
    heavy = "{'numpy', 'pyarrow', 'numba', 'redis', 'fastapi'}"
    code = f"import sys, urlsift.service.library; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
