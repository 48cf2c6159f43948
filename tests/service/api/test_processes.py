"""Several API processes on one Redis: what changes in one holds in the others."""

import uuid

import pytest

from tests.support.models import publish_model
from tests.support.service import Service, client_for
from tests.support.waiting import wait_until
from urlsift.models import Detector
from urlsift.service.api.auth import CSRF_HEADER
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pair(tmp_path_factory, redis_url):
    shared = {"REDIS_URL": redis_url, "KEY_PREFIX": uuid.uuid4().hex, "TOKEN": uuid.uuid4().hex}
    with (
        Service(tmp_path_factory.mktemp("one"), "--api-only", **shared) as one,
        Service(tmp_path_factory.mktemp("other"), "--api-only", **shared) as other,
    ):
        yield one, other


@pytest.fixture
def browser():
    """Keeps cookies, and like a browser sends them to every port of the host."""
    with client_for("") as client:
        client.headers[CSRF_HEADER] = "urlsift"
        yield client


def statuses(browser, pair, **options):
    return [browser.get(f"{service.url}/session", **options).status_code for service in pair]


def test_a_link_from_one_signs_in_once_at_either_and_the_session_ends_at_both(pair, browser):
    one, other = pair
    login = {"token": one.client.post("/session/code").json()["code"]}
    assert browser.post(f"{other.url}/session", json=login).status_code == 200
    assert browser.post(f"{one.url}/session", json=login).status_code == 401
    assert statuses(browser, pair) == [200, 200]

    copy = {"Cookie": "=".join(*browser.cookies.items())}
    assert browser.delete(f"{one.url}/session").status_code == 204
    assert statuses(browser, pair, headers=copy) == [401, 401]


def test_revocation_ends_a_token_its_session_and_its_links_everywhere(pair, browser):
    one, other = pair
    token = one.client.post("/tokens", json={"name": "ann", "role": "analyst"}).json()["token"]
    bearer = {"Authorization": f"Bearer {token}"}
    code = browser.post(f"{other.url}/session/code", headers=bearer).json()["code"]
    browser.post(f"{other.url}/session", json={"token": token}).raise_for_status()
    assert statuses(browser, pair) == [200, 200]

    one.client.delete("/tokens/ann").raise_for_status()
    wait_until(lambda: statuses(browser, pair) == [401, 401])
    assert statuses(browser, pair, headers=bearer) == [401, 401]
    assert browser.post(f"{other.url}/session", json={"token": code}).status_code == 401


def test_a_new_model_and_a_rollback_reach_every_process(pair):
    def versions():
        body = {"url": "/", "record": False}
        return {service.client.post("/score", json=body).json()["model"] for service in pair}

    one, _ = pair
    with connect(one.settings) as client:
        version = publish_model(client, Keys(one.settings.key_prefix), Detector.starter())
    wait_until(lambda: versions() == {version})
    one.client.post("/models/starter/activate").raise_for_status()
    wait_until(lambda: versions() == {"starter"})
