import itertools
import json
import re
import string

from playwright.sync_api import expect

from tests.service.api.page.driving import (
    POLL,
    SQLI,
    THREE,
    XSS,
    expect_cursor,
    press,
    rows,
    shown_verdicts,
    stored,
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


def test_a_page_of_a_thousand_takes_one_verdict_and_the_next_page_skips_nothing(
    page, site, day, record, visit
):
    words = map("".join, itertools.product(string.ascii_lowercase[:11], repeat=3))
    attacks = [f"/{word}?id=7%27+union+select+{word}+from+users--" for word in words]
    record(*attacks[:1020])
    visit(f"queue?day={day}&verdict=none")
    expect(rows(page)).to_have_count(1000)
    press(page, "End")
    expect(rows(page).last).to_be_in_viewport()
    page.get_by_label("Select all").check()
    press(page, "a")
    page.get_by_role("link", name="Next page").click()
    expect(rows(page)).to_have_count(20)
    expect(rows(page).first).to_be_in_viewport()
    assert shown_verdicts(page) == [None] * 20
    press(page, "r")
    expect(rows(page)).to_have_count(20)
    assert {finding["verdict"] for finding in stored(site, day)} == {"attack"}


def test_the_export_holds_what_the_filters_select(page, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}&kind=xss")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON Lines").click()
    assert json.loads(download.value.path().read_text())["url"] == XSS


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


def figure(page, name):
    return page.locator(".figures div", has=page.get_by_text(name, exact=True)).locator("dd")


def test_the_figures_count_the_rows_and_say_what_is_left_out(
    page, site, day, next_day, record, visit
):
    record(*THREE)
    record(*THREE, "/pricing", on=next_day)
    site.client.post(f"/review/{stored(site, day)[0]['id']}/verdict", json={"verdict": "attack"})
    visit(f"queue?day={next_day}")
    expect(rows(page)).to_have_count(2)
    expect(figure(page, "Findings")).to_have_text("2")

    page.get_by_label("Include unflagged").check()
    expect(rows(page)).to_have_count(3)
    rows(page).first.click()
    press(page, "a", "End", "b")
    expect(page.locator(".toast")).to_contain_text("benign")
    expect(figure(page, "Reviewed")).to_have_text("1")
    expect(figure(page, "Precision")).to_have_text("100%")

    page.get_by_label("Include unflagged").uncheck()
    page.get_by_role("link", name="1 more that earlier verdicts cover").click()
    rows(page).filter(has_text="from another finding").click()
    page.get_by_role("link", name=f"a finding of {day}").click()
    expect(page.get_by_label("Day", exact=True)).to_have_value(day)


def test_the_address_holds_the_day_and_back_finds_the_cursor(page, day, record, visit):
    record(*THREE)
    visit("queue")
    expect(page).to_have_url(re.compile(f"day={day}"))
    expect(rows(page).first).to_be_focused()
    press(page, "j", "j")
    page.get_by_role("link", name="Who else asked").click()
    expect(page.get_by_role("heading", name="Requests", exact=True, level=1)).to_be_visible()
    page.go_back()
    expect_cursor(page, 2)


def test_a_link_shows_its_finding_whatever_the_filters(page, site, day, record, visit):
    record(*THREE)
    visit(f"queue?kind=sqli&finding={stored(site, day)[2]['id']}")
    expect(page.get_by_label("Detail")).to_contain_text("Path traversal")
    expect(page.get_by_text("the linked finding")).to_be_visible()
    visit(f"queue?finding={day.replace('-', '')}-{'0' * 16}")
    expect(page.get_by_text("No finding has the id")).to_be_visible()


def test_a_search_finds_what_is_on_screen_and_replaces_the_last(page, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()
    for text, kind in [("id=7' UNION", "SQL injection"), ("q=<script", "Cross-site")]:
        press(page, "/")
        page.keyboard.type(text)
        press(page, "Enter", "Escape")
        expect(rows(page)).to_have_text([re.compile(kind)])


def test_new_findings_light_up_the_button_and_move_no_row(page, day, record, visit):
    record(XSS)
    page.clock.install()
    visit(f"queue?day={day}")
    expect(rows(page)).to_have_count(1)
    record({"url": SQLI, "status": 500, "client": "192.0.2.1"})
    page.clock.fast_forward(POLL)
    button = page.get_by_role("button", name="Show 1 more finding")
    expect(button).to_be_visible()
    expect(rows(page)).to_have_count(1)
    button.click()
    expect_cursor(page, 1)


def test_behaviour_and_known_exploits_say_what_they_are(page, day, record, visit):
    guess = {"url": "/wp-login.php", "method": "POST", "status": 200, "bytes": 5000}
    times = (f"{day}T12:{n // 30:02}:{n % 30:02}Z" for n in range(300))
    guesses = (guess | {"client": "192.0.2.50", "time": time} for time in times)
    record(*guesses, "/vendor/phpunit/phpunit/src/Util/PHP/eval-stdin.php")
    visit(f"queue?day={day}")
    expect(rows(page).filter(has_text="Password guessing")).to_contain_text("300 POSTs")
    rows(page).filter(has_text="CVE-2017-9841").click()
    expect(page.get_by_label("Detail").locator(".facts").first).to_contain_text("CWE-")

    visit(f"requests?day={day}&exploit=CVE-2017-9841")
    expect(page.get_by_role("heading", name="1 request on")).to_be_visible()
    expect(page.get_by_role("option", name="Password guessing")).to_have_count(0)


def test_ignore_like_this_shows_what_it_hides_and_can_be_deleted(page, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()
    press(page, "i")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("would hide 1 request in 1 finding")
    expect(dialog).to_contain_text("server error (1)")
    dialog.get_by_label("Client or subnet").fill("10.0.0.0/99")
    expect(dialog.get_by_role("alert")).to_contain_text("client")
    expect(dialog.get_by_role("button", name="Save")).to_be_disabled()
    dialog.get_by_label("Client or subnet").fill("")
    dialog.get_by_label("Reason").fill(f"a report builder, {day}")
    dialog.get_by_label("Expires").select_option("7")
    dialog.get_by_role("button", name="Save").click()
    expect(rows(page)).to_have_count(2)

    page.get_by_role("link", name="1 request that rules hide").click()
    expect(rows(page)).to_have_text([re.compile("SQL injection")])
    page.get_by_role("link", name="Rules", exact=True).click()
    page.get_by_role("row", name=day).get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("row", name=day)).to_have_count(0)
    visit(f"queue?day={day}")
    expect(rows(page)).to_have_count(3)
