"""What an analyst does and sees in the queue, and a line to the service that can stall or break."""

import re

from playwright.sync_api import expect

from tests.support.waiting import wait_until

SQLI = "/item?id=7%27+union+select+name,2+from+users--"
XSS = "/search?q=%3Cscript%3Ealert(1)%3C/script%3E"
TRAVERSAL = "/view?file=..%2f..%2f..%2fetc%2fpasswd"
# In the queue's order, which puts the worst outcome first.
THREE = [{"url": SQLI, "status": 500}, {"url": XSS, "status": None}, TRAVERSAL]
POLL = "00:11"  # on the page's clock, long enough for its next look at the service


def rows(page):
    return page.locator(".row[data-id]")


def note_field(page):
    return page.get_by_label("Note for the verdict")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def write_note(page, text):
    press(page, "n")
    page.keyboard.type(text)


def expect_cursor(page, index):
    expect(rows(page).nth(index)).to_have_attribute("aria-current", "true")


def shown_verdicts(page):
    script = "rows => rows.map(row => row.querySelector('[data-verdict]')?.textContent ?? null)"
    return rows(page).evaluate_all(script)


def stored(site, day):
    return site.client.get("/review/top-k", params={"day": day, "suspicious": True}).json()["items"]


def stored_notes(site, day):
    return [finding["review"] and finding["review"]["note"] for finding in stored(site, day)]


def wait_for_verdicts(page, site, day, verdicts):
    """Both the page and the service must come to hold them. Asking the page lets it run."""
    wait_until(
        lambda: shown_verdicts(page) == verdicts == [f["verdict"] for f in stored(site, day)]
    )


class HeldCalls:
    """Holds the page's calls to the matching routes, until the test says what becomes of each."""

    def __init__(self, page, pattern):
        self._page, self._pattern, self._held = page, re.compile(pattern), []
        page.route(self._pattern, lambda route: self._held.append(route))

    def take(self):
        wait_until(lambda: self._page.evaluate("true") and self._held)
        return self._held.pop(0)

    def answer(self):
        """Let the next call through, and return once the page has its answer."""
        route = self.take()
        with self._page.expect_request_finished(lambda request: request == route.request):
            route.continue_()

    def stop(self):
        self._page.unroute(self._pattern)
