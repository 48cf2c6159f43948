import itertools
import re
import string

from playwright.sync_api import expect

from tests.support.waiting import wait_until

SQLI = "/item?id=7%27+union+select+name,2+from+users--"
XSS = "/search?q=%3Cscript%3Ealert(1)%3C/script%3E"
TRAVERSAL = "/view?file=..%2f..%2f..%2fetc%2fpasswd"
# In the queue's order, which puts the worst outcome first.
THREE = [{"url": SQLI, "status": 500}, {"url": XSS, "status": None}, TRAVERSAL]


def rows(page):
    return page.locator(".row[data-id]")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def shown_verdicts(page):
    script = "rows => rows.map(row => row.querySelector('[data-verdict]')?.textContent ?? null)"
    return rows(page).evaluate_all(script)


def stored(site, day):
    return site.client.get("/review/top-k", params={"day": day, "suspicious": True}).json()["items"]


def wait_for_verdicts(page, site, day, verdicts):
    """Both the page and the service must come to hold them. Asking the page lets it run."""
    wait_until(
        lambda: shown_verdicts(page) == verdicts == [f["verdict"] for f in stored(site, day)]
    )


def test_an_analyst_logs_in_triages_by_keyboard_and_finds_the_verdicts_kept(
    page, site, day, record
):
    record(*THREE)
    page.goto(f"{site.url}/#/queue?day={day}")
    page.get_by_label("Token").fill("not the token")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("That token is not valid.")
    page.get_by_label("Token").fill(site.token)
    press(page, "Enter")
    expect(rows(page)).to_have_count(3)
    expect(rows(page).first).to_be_focused()

    press(page, "j", "k", "a", "b", "a", "u")
    expect(page.locator(".toast")).to_have_text("Undone for 1 finding.")

    page.reload()
    expect(rows(page)).to_have_count(3)
    assert shown_verdicts(page) == ["attack", "benign", None]


def test_undo_brings_back_the_earlier_verdict_and_its_note(page, site, day, record, visit):
    record(SQLI)
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()
    press(page, "n")
    page.keyboard.type("a scan by the red team")
    press(page, "Enter", "a", "b")
    wait_for_verdicts(page, site, day, ["benign"])
    press(page, "u")
    wait_for_verdicts(page, site, day, ["attack"])
    assert stored(site, day)[0]["review"]["note"] == "a scan by the red team"


def test_a_verdict_on_a_selection_is_undone_as_one(page, site, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()
    press(page, "x", "j", "j", "x")
    expect(page.get_by_text("2 findings selected")).to_be_visible()
    press(page, "b")
    wait_for_verdicts(page, site, day, ["benign", None, "benign"])
    press(page, "u")
    wait_for_verdicts(page, site, day, [None, None, None])


def test_a_verdict_that_cannot_be_saved_is_taken_back_aloud(page, day, record, visit):
    record(SQLI)
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()
    page.context.set_offline(True)
    press(page, "a", "b")
    expect(page.locator(".toast")).to_contain_text("Not saved")
    assert shown_verdicts(page) == [None]


def test_the_notable_outcome_is_first_with_its_payload_marked(page, day, record, visit):
    record(*reversed(THREE))
    visit(f"queue?day={day}")
    expect(rows(page).first).to_contain_text("server error")
    expect(rows(page).first.locator("mark")).to_have_text("7' union select name,2 from users--")
    expect(page.get_by_label("Detail")).to_contain_text("The value of id looks like SQL")


def test_within_an_outcome_what_is_new_comes_first(page, day, record, visit):
    earlier = [{"url": url, "time": "2019-01-01T12:00:00Z"} for url in (SQLI, XSS)]
    record(*earlier, SQLI, XSS, "/item?id=7%27--")
    visit(f"queue?day={day}")
    expect(rows(page)).to_have_count(3)
    expect(rows(page).first).to_contain_text("id=7'--")
    expect(rows(page).get_by_text("new", exact=True)).to_have_count(1)


def test_filters_are_kept_in_the_address(page, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}")
    page.get_by_label("Kind").select_option("xss")
    page.get_by_label("Search URLs").fill("search")
    expect(page).to_have_url(re.compile("text=search&kind=xss"))

    page.reload()
    expect(rows(page)).to_have_count(1)
    expect(page.get_by_label("Kind")).to_have_value("xss")
    page.get_by_label("Host").fill("elsewhere.example.com")
    page.get_by_role("link", name="Clear the filters").click()
    expect(rows(page)).to_have_count(3)


def test_an_analyst_can_look_at_just_what_the_rules_missed(page, site, day, record, visit):
    record(*THREE)
    site.client.post("/attacks", json={"urls": [SQLI, XSS]}).raise_for_status()
    visit(f"queue?day={day}")
    page.get_by_label("Missed by rules").check()
    expect(rows(page)).to_have_count(1)
    expect(rows(page)).to_contain_text("etc/passwd")


def test_a_bad_filter_is_named(page, day, record, visit):
    record(SQLI)
    visit(f"queue?day={day}&client=10.0.0.0/99")
    expect(page.locator(".problem")).to_contain_text("client")


def test_the_timeline_shows_the_clients_harmless_requests_too(page, day, record, visit):
    record(*({"url": url, "client": "192.0.2.7"} for url in ["/pricing", SQLI]), "/someone-else")
    visit(f"queue?day={day}")
    timeline = page.get_by_role("list", name="timeline")
    expect(timeline.get_by_role("listitem")).to_have_count(2)
    expect(timeline).to_contain_text("/pricing")
    page.get_by_role("link", name="2 requests from 192.0.2.7").click()
    expect(page.get_by_role("cell", name="/pricing")).to_be_visible()


def test_a_thousand_findings_take_one_verdict(page, site, day, record, visit):
    words = map("".join, itertools.product(string.ascii_lowercase[:10], repeat=3))
    record(*(f"/{word}?id=7%27+union+select+{word}+from+users--" for word in words))
    visit(f"queue?day={day}")
    expect(rows(page)).to_have_count(1000)
    press(page, "End")
    expect(rows(page).last).to_be_in_viewport()
    page.get_by_label("Select all").check()
    press(page, "a")
    wait_for_verdicts(page, site, day, ["attack"] * 1000)


def test_the_export_holds_what_the_filters_select(page, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}&kind=xss")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Client addresses").click()
    assert download.value.path().read_text() == "10.0.0.1\n"


def test_in_a_narrow_window_the_detail_opens_over_the_list(page, day, record, visit):
    record(*THREE)
    page.set_viewport_size({"width": 390, "height": 800})
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
    expect(page.get_by_label("Detail")).to_be_hidden()
    press(page, "Enter")
    expect(page.get_by_label("Detail")).to_be_focused()
    press(page, "Escape")
    expect(page.get_by_label("Detail")).to_be_hidden()
