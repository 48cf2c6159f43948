import itertools
import shutil
from datetime import UTC, date, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import skip_or_fail
from tests.support.service import Service, client_for, wait_for_worker
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.training.trainings import TrainingLog

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 60_000
_days = (date(2020, 1, 1) + timedelta(days) for days in itertools.count())


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    if path is None:
        skip_or_fail("no Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A new tab. The test fails if a script throws or runs an alert, or if the policy is broken."""
    faults = []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(f"{dialog.type}: {dialog.message}")
        dialog.accept()

    def on_request(request):
        if not request.url.startswith(
            ("http://127.0.0.1:", "https://127.0.0.1:", "file:", "data:")
        ):
            faults.append(f"asked for {request.url}")

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(
        viewport={"width": 1400, "height": 900},
        timezone_id="America/Los_Angeles",  # unlike any service's here
        ignore_https_errors=True,  # the TLS proxy's certificate is the test's own
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", on_dialog)
        page.on("request", on_request)
        page.on("console", on_console)
        yield page
    assert faults == []


@pytest.fixture(scope="package")
def site(browser, tmp_path_factory):
    """One service for all these tests, each of which keeps to a day and a host of its own."""

    def skip_the_backfill(state):
        now = datetime.now(UTC)
        state.finish(state.begin("backfill", now).id, "skipped", now)

    with Service(tmp_path_factory.mktemp("site"), RETRAIN_CRON="0 0 29 2 *") as service:
        # Or a pause after one test's traffic would start a training, and change the others' model.
        with connect(service.settings) as client:
            TrainingLog(client, Keys(service.settings.key_prefix)).update(skip_the_backfill)
        yield service


@pytest.fixture
def day():
    return next(_days).isoformat()


@pytest.fixture
def next_day(day):
    return next(_days).isoformat()


@pytest.fixture
def colleague(site, day):
    """Another analyst's client. Their name starts with "ann"."""
    issued = site.client.post("/tokens", json={"name": f"ann-{day}", "role": "analyst"}).json()
    with client_for(site.url, issued["token"]) as client:
        client.name, client.token = issued["name"], issued["token"]
        yield client


@pytest.fixture
def record(site, day):
    """Record URLs or requests on the test's day, each from another client unless it names one."""

    def record(*requests, on=day):
        rows = [
            {"client": f"10.0.{number // 250}.{number % 250}", "host": f"{day}.example.com"}
            | {"time": f"{on}T12:00:00Z", "status": 403}
            | (request if isinstance(request, dict) else {"url": request})
            for number, request in enumerate(requests)
        ]
        site.client.post("/score", json={"urls": rows}).raise_for_status()
        wait_for_worker(site.client)

    return record


@pytest.fixture
def visit(page, site):
    """Open a view, signed in as the admin or with another token."""

    def visit(route, token=None):
        page.request.post(f"{site.url}/session", data={"token": token or site.token})
        page.goto(f"{site.url}/#/{route}")

    return visit
