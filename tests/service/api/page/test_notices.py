"""What the page says of the service itself: its worker, its sources and its time zone."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.service.api.page.driving import POLL, SQLI, XSS, rows
from tests.support.service import wait_for_worker
from tests.support.waiting import wait_until
from tests.support.worker import running_worker


@pytest.fixture
def visit(page, api):
    """Open a view of an API that has no worker."""
    page.request.post(
        str(api.base_url.join("session")), data={"token": api.headers["Authorization"].split()[1]}
    )
    return lambda route: page.goto(f"{api.base_url.join('/')}#/{route}")


def record(api, url, time):
    request = {"url": url, "client": "192.0.2.7", "time": time}
    api.post("/score", json={"url": request}).raise_for_status()


def test_every_view_says_that_the_worker_has_stopped(page, api, settings, visit):
    notice = page.get_by_text("No worker is running. Recorded, but in no view yet: 1 request.")
    page.clock.install()
    with running_worker(settings):
        record(api, "/pricing", "2020-01-01T12:00:00Z")
        wait_for_worker(api)
        visit("model")
        expect(page.get_by_role("heading", name="Versions")).to_be_visible()
        expect(page.locator(".notices")).to_be_empty()
    record(api, SQLI, "2020-01-01T13:00:00Z")
    page.clock.fast_forward(POLL)
    expect(notice).to_be_visible()

    for route in ["queue", "requests?text=union", "story?client=192.0.2.7"]:
        visit(route)
        expect(page.get_by_text("Nothing so far, but the worker has yet to read")).to_be_visible()
        expect(notice).to_be_visible()
    for view in ["Trends", "Verdicts", "Rules"]:
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.get_by_role("heading", name=view)).to_be_visible()
        expect(notice).to_be_visible()

    page.context.set_offline(True)
    page.clock.fast_forward(POLL)
    expect(page.get_by_text("The service cannot be reached")).to_be_visible()


def test_a_source_whose_lines_are_all_skipped_is_named(page, api, visit):
    api.post("/ingest", params={"source": "edge-2"}, content="<b>disk full</b>\n" * 50)
    visit("try")
    expect(page.locator(".notices")).to_contain_text("Every line from edge-2 is being skipped")
    expect(page.locator(".notices")).to_contain_text("<b>disk full</b>")


# Fourteen hours ahead of UTC, and a day ahead of the browser.
@pytest.mark.parametrize("settings_overrides", [{"timezone": "Pacific/Kiritimati"}])
def test_midnight_is_the_services_and_moves_no_open_queue(page, api, settings, visit):
    page.clock.install()
    with running_worker(settings):
        record(api, SQLI, "2020-03-01T09:59:59Z")
        wait_for_worker(api)
        visit("queue")
        expect(rows(page)).to_contain_text(["23:59:59"])
        record(api, XSS, "2020-03-01T10:00:00Z")
        wait_for_worker(api)
        page.clock.fast_forward(POLL)
        expect(page.get_by_label("Next day")).to_be_enabled()
        page.reload()
        expect(page.get_by_label("Day", exact=True)).to_have_value("2020-03-01")
        page.get_by_label("Next day").click()
        expect(rows(page)).to_contain_text(["00:00:00"])
        expect(page.get_by_text("2 Mar 2020, Pacific/Kiritimati")).to_be_visible()

        visit("requests?day=2020-03-02")
        expect(page.get_by_role("cell", name="2020-03-02 00:00:00")).to_be_visible()
        expect(page.get_by_role("heading", name="1 request on")).to_be_visible()

    def is_today():
        today = datetime.now(ZoneInfo("Pacific/Kiritimati")).date()
        return api.get("/scores/days").json()["today"] == str(today)

    wait_until(is_today)
