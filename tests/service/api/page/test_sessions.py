"""Signing in and being signed out, in a browser."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.nginx import running_nginx
from tests.support.programs import free_port, require_program
from tests.support.waiting import wait_until


def login_link(url, client):
    return f"{str(url).rstrip('/')}/#token={client.post('/session/code').json()['code']}"


def expire(redis_client, pattern):
    (key,) = redis_client.keys(pattern)
    assert redis_client.ttl(key) > 0
    redis_client.pexpire(key, 1)
    wait_until(lambda: not redis_client.exists(key))


def test_a_login_link_signs_in_once_and_leaves_the_address(page, site):
    link = login_link(site.url, site.client)
    page.goto(link)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "token" not in page.url
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")


def test_an_expired_link_and_an_expired_session_each_say_so(page, api, redis_client, keys):
    link = login_link(api.base_url, api)
    expire(redis_client, keys("login", "*"))
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")

    page.goto(login_link(api.base_url, api))
    expect(page.get_by_role("heading", name="No traffic yet")).to_be_visible()
    expire(redis_client, keys("session", "*"))
    page.goto(f"{api.base_url.join('/')}#/verdicts")  # a poll's dialog may already cover the link
    expect(page.get_by_role("alert")).to_contain_text("The session has ended")
    page.get_by_label("Token").fill(api.headers["Authorization"].split()[1])
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Verdicts")).to_be_visible()


def test_a_revoked_analyst_is_told_why(page, site, colleague, visit):
    visit("try", colleague.token)
    expect(page.get_by_role("heading", name="Try a URL")).to_be_visible()
    site.client.delete(f"/tokens/{colleague.name}").raise_for_status()
    page.goto(f"{site.url}/#/verdicts")
    expect(page.get_by_role("alert")).to_contain_text("Your token has been revoked")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Token")).to_be_visible()
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Your token has been revoked")


def test_two_services_on_one_host_keep_their_own_sessions(page, site, api):
    for url, client in [(site.url, site.client), (api.base_url, api)]:
        page.goto(login_link(url, client))
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(site.url)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.fixture
def tls_url(site, tmp_path):
    """The service under a prefix, behind an nginx that ends TLS and adds no header."""
    openssl = [require_program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=127.0.0.1"]
    files = ["-newkey", "rsa:2048", "-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run([*openssl, *files], cwd=tmp_path, check=True, capture_output=True)
    port = free_port()
    server = f"""server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location /sift/ {{ proxy_pass {site.url}/; }}
    }}"""
    with running_nginx(tmp_path, port, server):
        yield f"https://127.0.0.1:{port}/sift"


def test_behind_a_tls_proxy_the_cookie_is_secure_and_the_page_works(page, site, tls_url):
    page.goto(login_link(tls_url, site.client))
    page.get_by_role("link", name="Try a URL").click()
    page.get_by_role("button", name="SQL injection").click()
    expect(page.get_by_role("heading", name="SQL injection")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Strict")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []
