"""Ignore rules through the API and the command line, with a real worker behind them."""

import pytest

from tests.support.programs import environment, run_cli
from tests.support.reviewing import MONDAY, SQLI, TUESDAY, XSS, Site
from tests.support.service import client_for
from tests.support.worker import running_worker


@pytest.fixture
def site(api, settings):
    with running_worker(settings):
        yield Site(api)


def test_a_rule_hides_what_its_preview_showed_until_it_is_removed(site):
    site.send(SQLI, SQLI, XSS)
    conditions = site.get(f"/review/{site.top(kind='sqli')[0]['id']}")["rule"]
    tried = site.post("/rules/preview", **conditions)
    assert (tried["days"], tried["findings"], tried["requests"]) == ([MONDAY], 1, 2)
    assert [(one["url"], one["hidden"]) for one in tried["items"]] == [(SQLI, 2)]
    assert len(site.urls()) == 2

    rule = site.post("/rules", reason="The report builder", **conditions)
    assert (site.urls(), site.urls(ignored=True), rule["by"]) == ([XSS], [SQLI], "admin")
    assert site.get("/scores/daily", day=MONDAY)["review"]["findings"] == 1
    assert site.get("/requests", day=MONDAY)["total"] == 3
    assert len(site.api.app.state.context.reviews.verdicts.training_requests()) == 0

    assert site.api.delete(f"/rules/{rule['id']}").status_code == 204
    assert len(site.urls()) == 2
    assert site.api.delete(f"/rules/{rule['id']}").status_code == 404


def test_a_rule_shows_its_hits_and_the_last_of_them(site):
    site.post("/rules", path="/health", reason="The monitor")
    site.send(*["/health"] * 39, "/other", day=TUESDAY)
    site.top()
    site.send("/health")
    site.top()
    (rule,) = site.get("/rules")["items"]
    assert (rule["hits"], rule["last_hit"]) == (40, f"{TUESDAY}T12:00:00Z")


def test_a_bad_or_repeated_rule_is_refused(api):
    def add(**fields):
        answer = api.post("/rules", json={"path": "/a", "reason": "ours"} | fields)
        return answer.status_code, answer.json().get("detail", "").partition(":")[0]

    assert add(reason="") == (422, "reason")
    assert add(expires="2020-01-01") == (422, "expires")
    assert add(client="everyone") == (422, "client")
    assert [add()[0], add(path="/A", reason="again")[0]] == [201, 409]


def test_an_ingest_token_makes_no_rule(api):
    token = api.post("/tokens", json={"name": "shipper", "role": "ingest"}).json()["token"]
    with client_for(api.base_url, token) as shipper:
        answers = [shipper.get("/rules"), shipper.delete("/rules/x")]
        answers += [shipper.post(path, json={"path": "/"}) for path in ("/rules", "/rules/preview")]
    assert {answer.status_code for answer in answers} == {403}


def test_the_commands_add_list_export_remove_and_import(site, settings, tmp_path):
    env = environment(URL=site.api.base_url, TOKEN=settings.token.get_secret_value())

    def rules(*words):
        return run_cli("rules", *words, env=env)

    site.send(SQLI)
    site.top()
    assert "would hide 1 request in 1 finding" in rules("add", "--kind=sqli", "--preview").stderr
    rule_id = rules("add", "--kind=sqli", "--days=7", "--reason=ours \x1b[2J").stdout.strip()
    assert f"{rule_id}  kind=sqli\n    ours \\x1b[2J (admin, " in rules().stdout

    before, file = site.get("/rules")["items"][0], tmp_path / "rules.toml"
    file.write_text(rules("export").stdout * 2)
    rules("remove", rule_id)
    assert "Added 1 rule. Expired or there already: 1." in rules("import", file).stderr
    assert site.get("/rules")["items"][0] | {"at": before["at"]} == before
