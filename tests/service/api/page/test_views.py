import re

import pytest
from playwright.sync_api import expect

from tests.support.models import publish_model
from urlsift.models import Detector
from urlsift.service.storage.redis.connection import connect
from urlsift.service.storage.redis.keys import Keys

XSS = "/search?q=%3Cscript%3Ealert(1)%3C/script%3E"


def test_a_login_link_signs_in_once_and_leaves_the_address(page, site):
    link = f"{site.url}/#token={site.client.post('/session/code').json()['code']}"
    page.goto(link)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "token" not in page.url
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")


def test_when_the_session_ends_signing_in_leads_back_to_the_view(page, site, visit):
    visit("try")
    expect(page.get_by_role("heading", name="Try a URL")).to_be_visible()
    page.context.clear_cookies()
    page.get_by_role("link", name="Verdicts").click()
    page.get_by_label("Token").fill(site.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Verdicts")).to_be_visible()


@pytest.mark.slow
def test_a_new_service_says_how_to_connect_and_why_training_was_skipped(page, service):
    page.goto(f"{service.url}/#token={service.token}")
    expect(page.get_by_text("urlsift send --follow")).to_be_visible()
    page.get_by_role("link", name="Model").click()
    page.get_by_role("button", name="Retrain now").click()
    expect(page.get_by_role("group", name="Trainings")).to_contain_text("skipped")
    expect(page.locator("main")).to_contain_text(
        service.client.get("/models").json()["training"]["last"]["reason"]
    )

    page.get_by_role("link", name="Queue").click()
    expect(page.get_by_text("No traffic yet")).to_be_visible()
    service.client.post("/score", json={"url": XSS})
    expect(page.get_by_role("grid")).to_contain_text("Cross-site scripting")


def test_an_admin_rolls_back_and_an_analyst_cannot(page, site, visit):
    with connect(site.settings) as client:
        version = publish_model(client, Keys(site.settings.key_prefix), Detector.starter())
    visit("model")
    page.get_by_role("button", name="Roll back to starter").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("button", name=f"Activate {version}")).to_be_visible()
    assert site.client.get("/models").json()["active"] == "starter"

    analyst = site.client.post("/tokens", json={"name": "day-shift", "role": "analyst"}).json()
    visit("model", analyst["token"])
    page.reload()
    expect(page.get_by_text("need an admin")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)


def test_each_chart_has_its_numbers_as_a_table(page, day, record, visit):
    record("/a", "/b", XSS)
    visit("trends")
    for title, number in [("Traffic", "3"), ("Flagged", "1")]:
        chart = page.locator("section", has=page.get_by_role("heading", name=title))
        chart.get_by_text("As a table").click()
        expect(chart.get_by_role("row", name=day).get_by_role("cell").last).to_have_text(number)
    expect(page.locator(".heat-map")).to_contain_text("Cross-site scripting")


def test_a_verdict_can_be_withdrawn_from_the_list(page, site, day, record, visit):
    record(XSS)
    (finding,) = site.client.get("/review/top-k", params={"day": day}).json()["items"]
    site.client.post(f"/review/{finding['id']}/verdict", json={"verdict": "benign", "note": day})
    visit("verdicts")
    page.get_by_role("row", name=day).get_by_role("button").click()
    page.get_by_role("dialog").get_by_role("button", name="Withdraw").click()
    expect(page.get_by_role("row", name=day)).to_have_count(0)
    assert site.client.get(f"/review/{finding['id']}").json()["verdict"] is None


def test_a_tried_url_is_explained_with_its_secret_masked(page, visit):
    visit("try")
    page.get_by_role("button", name="beside a secret").click()
    expect(page.get_by_role("heading", name="Cross-site scripting")).to_be_visible()
    expect(page.locator(".block")).to_contain_text("password=[masked]")


def test_the_theme_follows_the_system_until_it_is_chosen(page, visit):
    page.emulate_media(color_scheme="dark")
    visit("try")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_the_api_docs_work_offline_after_signing_in(page, site):
    page.goto(f"{site.url}/docs")
    page.get_by_label("Token").fill(site.token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name=re.compile(r"^POST\W+score", re.IGNORECASE)).first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"kind": "xss"')
