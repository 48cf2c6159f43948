"""Payloads stay text. The `page` fixture also fails a test in which one runs or is fetched."""

import json
import sys
import unicodedata
from urllib.parse import quote

import pytest
from playwright.sync_api import Error, expect

from tests.service.api.page.driving import stored
from tests.support.programs import run_cli
from urlsift.service.core.text import printable, score_text

PAYLOADS = [
    "<script>alert('one')</script>",
    '"><img src=x onerror=alert(2)>',
    "</code></mark></style><svg onload=alert(3)><a href=/x>",
    "javascript:alert(document.domain)",
]
HIDDEN = "<script>alert('\u202etxt.exe\x1b[2J\u200b')</script>"
SPELLED_OUT = r"<script>alert('\u202etxt.exe\x1b[2J\u200b')</script>"
REQUESTS = [
    {"url": f"/search?q={quote(payload)}", "client": f"192.0.2.{number}", "status": 500}
    for number, payload in enumerate([*PAYLOADS, HIDDEN])
] + [{"url": f"/raw?q={HIDDEN}<b>", "host": "<img src=x>", "client": "192.0.2.9", "status": 500}]


def assert_only_text(page):
    main = page.locator("main")
    expect(main).to_contain_text(SPELLED_OUT)
    expect(main.locator("script, img, svg, b, a:not([href^='#/'], [download])")).to_have_count(0)
    expect(main.locator(".sent a, a .sent")).to_have_count(0)
    assert not set(main.text_content()) & set("\u202e\x1b\u200b")


def test_payloads_stay_text_on_the_page(page, site, day, record, visit):
    record(*REQUESTS)
    visit(f"queue?day={day}")
    for payload in PAYLOADS:
        expect(page.get_by_role("grid")).to_contain_text(payload)
    for row in page.locator(".row[data-id]").all():
        row.click()
        expect(page.get_by_role("list", name="timeline")).to_be_visible()
        assert_only_text(page)

    visit(f"requests?day={day}&client=192.0.2.0/24")
    expect(page.get_by_role("table")).to_be_visible()
    assert_only_text(page)

    visit(f"story?day={day}&client=192.0.2.0/24")
    expect(page.get_by_role("list", name="Findings")).to_be_visible()
    assert_only_text(page)

    ids = [finding["id"] for finding in stored(site, day)]
    site.client.post("/review/verdicts", json={"ids": ids, "verdict": "attack", "note": HIDDEN})
    site.client.post("/rules", json={"host": f"{day}.example.org", "reason": HIDDEN})
    for view in ["Verdicts", "Rules"]:
        visit(view.lower())
        expect(page.get_by_role("group", name=view)).to_be_visible()
        assert_only_text(page)

    visit("try")
    page.get_by_label("URL", exact=True).fill(f"/search?q={quote(HIDDEN)}")
    page.keyboard.press("Enter")
    assert_only_text(page)


def test_the_page_spells_out_characters_and_cuts_scores_as_the_service_does(page, visit):
    visit("try")
    call = """async ([module, name, values]) =>
        values.map((await import(`./static/js/${module}.js`))[name])"""
    # The browser may know characters that are newer than Python.
    characters = map(chr, range(sys.maxunicode + 1))
    known = "".join(c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cs"))
    texts = [known[start : start + 500] for start in range(0, len(known), 500)]
    assert page.evaluate(call, ["parts/sent", "visible", texts]) == list(map(printable, texts))
    scores = [0.0, 0.4996, 0.5, 0.57, 0.9999999, 1.0, 0.1 + 0.2]
    assert page.evaluate(call, ["lib/format", "score", scores]) == list(map(score_text, scores))


def test_the_browser_itself_refuses_markup_from_a_string(page, visit):
    visit("try")
    with pytest.raises(Error, match="TrustedHTML"):
        page.locator("main").evaluate("main => { main.innerHTML = '<b>markup</b>' }")


def test_payloads_stay_text_in_the_report(page, tmp_path):
    log, report = tmp_path / "<b>access.log", tmp_path / "report.html"
    log.write_text("".join(json.dumps(request) + "\n" for request in REQUESTS))
    scan = run_cli("scan", log, "--format", "html")
    assert scan.returncode == 0, scan.stderr
    report.write_text(scan.stdout, "utf-8")

    page.goto(report.as_uri())
    for payload in PAYLOADS:
        expect(page.locator("mark").filter(has_text=payload)).to_be_visible()
    assert_only_text(page)
    expect(page.locator("a")).to_have_count(0)
    # The policy lets the embedded style sheet through.
    expect(page.locator(".sent").first).to_have_css("unicode-bidi", "isolate-override")
