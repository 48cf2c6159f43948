import logging
import re

import pytest

from tests.support.service import client_for, running_api
from tests.support.waiting import wait_until
from urlsift.service.api.auth import CSRF_HEADER, cookie_name
from urlsift.service.api.middleware import ANONYMOUS_BODY_BYTES
from urlsift.service.storage.redis.tokens import LOGIN_CODE_SECONDS, SESSION_SECONDS

SCORE_ONLY = {"url": "/", "record": False}
OPEN = {("get", "/healthz"), ("get", "/readyz"), ("post", "/session")}
FOR_INGEST = {"/score", "/ingest", "/v1/logs", "/check", "/metrics", "/session"}


@pytest.fixture
def stranger(api):
    with client_for(api.base_url) as client:
        yield client


@pytest.fixture
def cookie(api):
    return cookie_name(api.app.state.context)


def new_token(api, role, name="someone"):
    return api.post("/tokens", json={"name": name, "role": role}).raise_for_status().json()["token"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def statuses_of_every_route(api, client, headers):
    paths = api.get("/openapi.json").json()["paths"]
    return {
        (method, path): client.request(
            method, re.sub(r"\{\w+\}", "x", path), headers=headers
        ).status_code
        for path, methods in paths.items()
        for method in methods
        if (method, path) not in OPEN
    }


@pytest.mark.parametrize("credential", ["none", "token", "cookie"])
def test_every_route_but_health_and_login_is_closed(api, stranger, cookie, credential):
    wrong = {"none": {}, "token": bearer("wrong"), "cookie": {"Cookie": f"{cookie}=wrong"}}
    headers = wrong[credential]
    assert set(statuses_of_every_route(api, stranger, headers).values()) == {401}
    assert stranger.get("/openapi.json", headers=headers).status_code == 401
    assert stranger.get("/healthz").status_code == stranger.get("/readyz").status_code == 200


def test_an_ingest_token_can_send_traffic_and_nothing_else(api, stranger):
    statuses = statuses_of_every_route(api, stranger, bearer(new_token(api, "ingest")))
    assert {path for (_, path), status in statuses.items() if status != 403} == FOR_INGEST


def test_an_analyst_cannot_manage_models_or_tokens(api, stranger):
    statuses = statuses_of_every_route(api, stranger, bearer(new_token(api, "analyst")))
    assert statuses["get", "/review/top-k"] == 200
    assert statuses["post", "/models/train"] == statuses["post", "/tokens"] == 403


def test_a_token_is_shown_once_and_stored_as_a_hash(api, redis_client, keys):
    token = new_token(api, "analyst")
    assert [item["name"] for item in api.get("/tokens").json()["items"]] == ["admin", "someone"]
    assert token not in api.get("/tokens").text + str(redis_client.hgetall(keys("tokens")))


@pytest.mark.parametrize("name", ["someone", "admin"])
def test_a_name_is_given_out_once(api, name):
    new_token(api, "ingest")
    assert api.post("/tokens", json={"name": name, "role": "admin"}).status_code == 409


def test_another_scorer_accepts_a_new_token_at_once_and_follows_its_revocation(api, settings):
    with running_api(settings) as other:
        headers = bearer(new_token(api, "ingest"))
        assert other.post("/score", json=SCORE_ONLY, headers=headers).status_code == 200
        assert api.delete("/tokens/someone").status_code == 204
        wait_until(
            lambda: other.post("/score", json=SCORE_ONLY, headers=headers).status_code == 401
        )


def test_the_cookie_is_hidden_from_scripts_and_other_sites(
    api, stranger, cookie, redis_client, keys
):
    token = new_token(api, "analyst")
    header = stranger.post("/session", json={"token": token}).headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=strict"} <= set(header.split("; "))
    assert token not in header
    assert stranger.get("/session").json() == {"name": "someone", "role": "analyst"}
    [stored] = redis_client.keys(keys("session", "*"))
    assert stranger.cookies[cookie] not in stored.decode()
    assert 0 < redis_client.ttl(stored) <= SESSION_SECONDS


def test_the_cookie_of_a_page_behind_tls_is_secure(api, stranger):
    login = {"token": new_token(api, "analyst")}
    answer = stranger.post("/session", json=login, headers={"Origin": "https://sift.example"})
    assert "Secure" in answer.headers["Set-Cookie"].split("; ")


def test_a_cookie_alone_changes_nothing(api, stranger):
    stranger.post("/session", json={"token": new_token(api, "admin")})
    statuses = statuses_of_every_route(api, stranger, {})
    assert {status for (method, _), status in statuses.items() if method != "get"} <= {401, 403}
    assert stranger.post("/score", json=SCORE_ONLY, headers={CSRF_HEADER: "urlsift"}).is_success


def test_logging_out_makes_a_copy_of_the_cookie_worthless(api, stranger, cookie):
    stranger.post("/session", json={"token": new_token(api, "analyst")})
    copy = {"Cookie": f"{cookie}={stranger.cookies[cookie]}"}
    assert stranger.delete("/session", headers={CSRF_HEADER: "urlsift"}).status_code == 204
    assert stranger.get("/session", headers=copy).status_code == 401


def test_revoking_a_token_ends_its_sessions_even_if_the_name_returns(api, stranger):
    stranger.post("/session", json={"token": new_token(api, "analyst")})
    api.delete("/tokens/someone")
    new_token(api, "admin")
    answer = stranger.get("/session")
    assert answer.status_code == 401
    assert "revoked" in answer.json()["detail"]


def test_an_ingest_token_cannot_log_in(api, stranger):
    assert stranger.post("/session", json={"token": new_token(api, "ingest")}).status_code == 403


def test_a_login_code_works_once_and_is_no_token(api, stranger, redis_client, keys):
    code = api.post("/session/code").json()["code"]
    assert 0 < redis_client.ttl(*redis_client.keys(keys("login", "*"))) <= LOGIN_CODE_SECONDS
    assert stranger.get("/session", headers=bearer(code)).status_code == 401
    assert stranger.post("/session", json={"token": code}).json()["role"] == "admin"
    assert stranger.post("/session", json={"token": code}).status_code == 401


def test_a_strangers_large_body_is_refused_before_it_is_parsed(stranger):
    headers = {"Content-Type": "application/json"}
    body = b"[" * (ANONYMOUS_BODY_BYTES + 1)
    assert stranger.post("/session", content=body, headers=headers).status_code == 401


@pytest.mark.parametrize("settings_overrides", [{"access_log": True}])
def test_the_access_log_holds_nothing_that_the_caller_wrote(api, settings, caplog):
    caplog.set_level(logging.INFO, "urlsift")
    api.get("/hunter2?token=hunter2")
    api.delete("/tokens/hunter2?token=hunter2")
    wait_until(lambda: "DELETE /tokens/{name} 404" in caplog.text)
    assert "hunter2" not in caplog.text
    assert settings.token.get_secret_value() not in caplog.text
