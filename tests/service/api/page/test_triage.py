"""No key or click marks what was not read, and no typed text is lost, however saves fare."""

import pytest
from playwright.sync_api import expect

from tests.service.api.page.driving import (
    SQLI,
    THREE,
    XSS,
    HeldCalls,
    expect_cursor,
    note_field,
    press,
    rows,
    shown_verdicts,
    stored,
    stored_notes,
    wait_for_verdicts,
    write_note,
)

SHORTCUTS = "a bad juxtaposition"  # as keys, these letters would mark, move, select and undo


@pytest.fixture(autouse=True)
def _three_findings_on_screen(page, day, record, visit):
    record(*THREE)
    visit(f"queue?day={day}")
    expect(rows(page).first).to_be_focused()


@pytest.fixture
def saves(page):
    return HeldCalls(page, "/review/verdicts(/undo|/restore)?$")


@pytest.fixture
def settled(page, site, day):
    return lambda *verdicts: wait_for_verdicts(page, site, day, list(verdicts))


def detail_button(page, name):
    return page.get_by_label("Detail").get_by_role("button", name=name)


def test_a_double_click_marks_one_finding(page, settled):
    detail_button(page, "Benign").dblclick()
    expect_cursor(page, 1)
    settled("benign", None, None)


def test_a_key_that_is_held_down_marks_one_finding(page, settled):
    for _ in range(3):
        page.keyboard.down("b")
    settled("benign", None, None)


def test_finishing_a_note_on_a_judged_row_saves_it_and_stays_there(page, site, day, settled):
    press(page, "a", "k")
    write_note(page, "on second thought")
    press(page, "Enter", "b")
    settled("benign", None, None)
    assert stored_notes(site, day)[0] == "on second thought"


def test_undo_brings_back_the_earlier_verdict_and_its_note(page, site, day, settled):
    write_note(page, "a scan by the red team")
    press(page, "Enter", "a", "k", "b")
    settled("benign", None, None)
    press(page, "u")
    settled("attack", None, None)
    assert stored_notes(site, day)[0] == "a scan by the red team"
    press(page, "u")
    settled(None, None, None)
    expect(note_field(page)).to_have_value("a scan by the red team")


def test_clearing_a_verdict_can_be_undone(page, settled):
    press(page, "a", "k")
    settled("attack", None, None)
    detail_button(page, "Clear").click()
    settled(None, None, None)
    press(page, "u")
    settled("attack", None, None)


def test_a_late_answer_leaves_a_note_that_is_being_typed_alone(page, site, day, saves, settled):
    press(page, "a", "k")
    write_note(page, "first, ")
    saves.answer()
    expect(page.locator(".toast")).to_contain_text("Marked 1 finding")
    page.keyboard.type(SHORTCUTS)
    press(page, "Enter")
    saves.answer()
    settled("attack", None, None)
    assert stored_notes(site, day)[0] == f"first, {SHORTCUTS}"


def test_a_late_refresh_leaves_the_cursor_and_the_note_alone(page, settled):
    loads = HeldCalls(page, "/review/top-k")
    old = rows(page).first.element_handle()
    press(page, "r", "j")
    write_note(page, "first, ")
    loads.answer()
    old.wait_for_element_state("hidden")
    page.keyboard.type(SHORTCUTS)
    expect(note_field(page)).to_have_value(f"first, {SHORTCUTS}")
    expect_cursor(page, 1)
    settled(None, None, None)


def test_changes_that_wait_behind_each_other_are_saved_in_order(page, saves, settled):
    press(page, "a", "k", "b", "u", "j", "b")
    assert shown_verdicts(page) == ["attack", "benign", None]
    for _ in range(4):
        saves.answer()
    settled("attack", "benign", None)
    expect(page.get_by_text("not saved")).to_have_count(0)


def test_a_typed_note_stays_with_its_row_and_outlives_a_reload(page):
    write_note(page, "ask the owner")
    rows(page).nth(1).click()
    expect(note_field(page)).to_have_value("")
    page.reload()
    rows(page).filter(has_text="draft note").click()
    expect_cursor(page, 0)
    expect(note_field(page)).to_have_value("ask the owner")


@pytest.mark.parametrize("failure", ["no answer", "an error"])
def test_a_failed_save_is_taken_back_aloud_and_keeps_its_note(
    page, site, day, saves, settled, failure
):
    write_note(page, "from the audit")
    press(page, "Enter", "a", "b")
    if failure == "no answer":
        saves.take().abort()
    else:
        saves.take().fulfill(status=503, json={"detail": "Redis is unavailable"})
    saves.answer()
    settled(None, "benign", None)
    expect(page.get_by_text("Not saved: the verdict on 1 finding")).to_be_visible()
    page.get_by_role("button", name="Show", exact=True).click()
    press(page, "a")
    saves.answer()
    settled("attack", "benign", None)
    assert stored_notes(site, day) == ["from the audit", None, None]
    expect(page.get_by_text("not saved")).to_have_count(0)


def test_a_failed_undo_can_be_tried_again(page, saves, settled):
    press(page, "a", "u")
    saves.answer()
    saves.take().abort()
    settled("attack", None, None)
    press(page, "u")
    saves.answer()
    settled(None, None, None)


def test_leaving_with_a_save_on_its_way_warns_and_the_loss_is_shown(page, day, saves, visit):
    write_note(page, "from the audit")
    press(page, "Enter", "a")
    page.get_by_role("link", name="Try a URL").click()
    with page.expect_event("dialog") as warning:
        page.reload()
    assert warning.value.type == "beforeunload"
    visit(f"queue?day={day}")
    expect(page.get_by_label("Detail")).to_contain_text("left before the service answered")
    expect(note_field(page)).to_have_value("from the audit")


def test_a_verdict_waits_while_the_analyst_signs_in_again(page, site, day, settled):
    write_note(page, "from the audit")
    page.context.clear_cookies()
    press(page, "Enter", "a")
    page.get_by_label("Token").fill(site.token)
    press(page, "Enter")
    settled("attack", None, None)
    assert stored_notes(site, day)[0] == "from the audit"


def test_a_selection_keeps_each_note_and_is_undone_as_one(page, site, day, settled):
    write_note(page, "its own")
    press(page, "Enter", "a", "k", "x", "j", "x", "k", "b")
    settled("benign", "benign", None)
    assert stored_notes(site, day) == ["its own", None, None]
    press(page, "u")
    settled("attack", None, None)

    press(page, "Home", "x", "End", "x")
    write_note(page, "shared")
    press(page, "Enter", "b")
    settled("benign", None, "benign")
    assert stored_notes(site, day) == ["its own\nshared", None, "shared"]


def test_a_selection_outlives_a_refresh_and_the_details_buttons_mark_it(page, settled):
    old = rows(page).first.element_handle()
    press(page, "x", "j", "x", "j", "r")
    old.wait_for_element_state("hidden")
    detail_button(page, "Benign (2)").click()
    settled("benign", "benign", None)


def test_a_colleagues_verdict_is_shown_before_it_can_be_overruled(
    page, site, day, colleague, saves, settled
):
    verdict = {"verdict": "attack", "note": "seen in the database's log"}
    colleague.post(f"/review/{stored(site, day)[0]['id']}/verdict", json=verdict)
    press(page, "b", "k", "b", "k")
    saves.answer()
    saves.answer()
    settled("attack", None, None)
    expect(page.get_by_label("Detail")).to_contain_text(f"{colleague.name} has marked it attack")
    expect(note_field(page)).to_have_value(verdict["note"])

    saves.stop()
    press(page, "b", "k")
    settled("benign", None, None)
    expect(page.get_by_label("Verdict history").get_by_role("listitem")).to_have_count(2)
    press(page, "u")
    settled("attack", None, None)
    assert stored(site, day)[0]["review"]["by"] == colleague.name


def test_a_payload_that_joined_unseen_stops_the_verdict_and_later_reopens_it(
    page, day, record, visit
):
    def attack(*urls):
        record(*({"url": url, "client": "192.0.2.66", "status": 403} for url in urls))

    attack(*(f"/{word}{SQLI}" for word in "abcdefghijkl"))
    visit(f"queue?day={day}&client=192.0.2.66")
    expect(rows(page)).to_contain_text(["Campaign"])
    attack(f"/m{XSS}")
    press(page, "b")
    expect(page.get_by_label("Detail")).to_contain_text("It has changed since you loaded it")
    expect(page.get_by_role("list", name="Requests")).to_contain_text("/m/search")
    press(page, "b")
    expect(page.locator(".toast")).to_contain_text("Marked 1 finding benign")

    attack(f"/n{XSS}")
    press(page, "r")
    expect(rows(page)).to_contain_text(["reopened"])
    expect(page.get_by_label("Detail")).to_contain_text("It was marked benign by admin")
