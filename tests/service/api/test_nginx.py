"""A real nginx on loopback, with the configuration that the documentation prints."""

import re
import socket
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.logs import ATTACK
from tests.support.nginx import MODULES, running_nginx
from tests.support.programs import free_port, skip_or_fail
from tests.support.service import client_for, wait_for_worker
from tests.support.waiting import wait_until
from urlsift.service.logs import ReadOptions, Tally, read_attacks

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[3] / "docs" / "acting.md"
CORE_RULES = Path("/usr/share/modsecurity-crs/rules")
RAW_ATTACK = b'/?q="caf\xc3\xa9"\\<script>alert(1)</script>'


def status_of(port, target, headers=b"User-Agent: demo/1.0\r\n", body=b""):
    """Send the target as it is, which HTTP clients would not."""
    method = b"POST" if body else b"GET"
    if body:
        headers += b"Content-Type: application/x-www-form-urlencoded\r\n"
        headers += b"Content-Length: %d\r\n" % len(body)
    head = b"%s %s HTTP/1.1\r\nHost: example.com\r\nAccept: */*\r\nConnection: close\r\n"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(head % (method, target) + headers + b"\r\n" + body)
        with connection.makefile("rb") as response:
            return int(response.read().split()[1])


def recipe(folder, port, urlsift_url, token, *, site="", patient=True):
    """Return the documented configuration, changing only ports, paths and the token."""
    [config] = re.findall(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)
    changes = {
        "127.0.0.1:8000": urlsift_url.removeprefix("http://"),
        "listen 8080": f"listen 127.0.0.1:{port}",
        "127.0.0.2:8080": f"127.0.0.2:{port}",
        "root /var/www/html;": f"root {folder}; {site}",
        "/var/log/nginx": str(folder),
        "TOKEN": token,
    }
    if patient:  # Or on a loaded machine nginx would give up, and let an attack through.
        changes |= {"timeout 200ms": "timeout 60s", "timeout 500ms": "timeout 60s"}
    for printed, actual in changes.items():
        assert printed in config
        config = config.replace(printed, actual)
    return config


@pytest.fixture
def start_site(tmp_path):
    """Start nginx as documented, in front of a service. Returns its port."""

    def start(service, token=None, **options):
        port = free_port()
        config = recipe(tmp_path, port, service.url, token or service.token, **options)
        sites.enter_context(running_nginx(tmp_path, port, config))
        return port

    with ExitStack() as sites:
        yield start


@pytest.fixture
def in_process(api, settings):
    url = str(api.base_url).rstrip("/")
    return SimpleNamespace(url=url, token=settings.token.get_secret_value())


def guarded_site(folder):
    (folder / "users").write_text("ann:{PLAIN}secret\n")
    password = f"auth_basic staff; auth_basic_user_file {folder}/users;"
    locations = {
        "/closed": "satisfy any; deny all;",
        "/either": f"satisfy any; allow 192.0.2.1; deny all; {password}",
        "/password": f"satisfy any; {password}",
        "/both": f"allow 127.0.0.1; deny all; {password}",
        "/local": "allow 127.0.0.1; deny all;",
        "/remote": "deny 127.0.0.1;",
        "/own": "auth_request /_own;",
        "/own-or-office": "satisfy any; allow 192.0.2.1; deny all; auth_request /_own;",
        "/private": "internal;",
    }
    page = "try_files /index.html =404;"
    return list(locations), (
        "".join(f"location = {path} {{ {rules} {page} }}" for path, rules in locations.items())
        + 'location = /_own { internal; if ($http_authorization = "") { return 401; } return 204; }'
    )


@pytest.mark.parametrize("everywhere", ["", "satisfy any; deny all;", "auth_request /_own;"])
def test_installing_it_opens_and_closes_nothing(in_process, tmp_path, everywhere):
    paths, site = guarded_site(tmp_path)
    visitors = [
        b"",
        b"Authorization: Basic YW5uOnNlY3JldA==\r\n",
        b"X-Urlsift-Client: 192.0.2.1\r\n",
    ]

    def answers(config):
        with running_nginx(tmp_path, port, everywhere + config):
            return {
                (path, headers): status_of(port, path.encode(), headers)
                for path in ["/", *paths]
                for headers in visitors
            }

    port = free_port()
    before = answers(f"server {{ listen 127.0.0.1:{port}; root {tmp_path}; {site} }}")
    assert {200, 401, 403, 404} == set(before.values())
    for token in (in_process.token, "refused"):
        assert answers(recipe(tmp_path, port, in_process.url, token, site=site)) == before


def test_uploads_are_limited_by_the_site_alone(in_process, start_site, tmp_path):
    site = (
        "location /files/ { client_max_body_size 10m; dav_methods PUT; create_full_put_path on; }"
    )
    body = bytes(range(256)) * 8192
    with client_for(f"http://127.0.0.1:{start_site(in_process, site=site)}") as visitor:
        assert visitor.put("/files/whole", content=body).status_code == 201
        assert visitor.put("/files/chunked", content=iter([body])).status_code == 201
        assert visitor.put("/files/huge", content=body * 6).status_code == 413
        assert visitor.put("/elsewhere", content=body).status_code == 413
    assert [path.read_bytes() for path in (tmp_path / "files").iterdir()] == [body, body]


def test_the_site_sees_the_request_as_it_was_sent(in_process, start_site):
    site = 'return 200 "$remote_addr $server_port $http_host $request_uri";'
    port = start_site(in_process, site=site)
    with client_for(f"http://127.0.0.1:{port}") as visitor:
        assert (
            visitor.get("/a//b%2Fc?d=%2b").text
            == f"127.0.0.1 {port} 127.0.0.1:{port} /a//b%2Fc?d=%2b"
        )


@pytest.mark.parametrize("settings_overrides", [{"check_block": True}])
def test_a_rule_unblocks_a_false_alarm_and_no_other_attack(api, in_process, start_site, tmp_path):
    port, log = start_site(in_process), tmp_path / "access.log"
    false_alarm = b"/?q=1%20union%20select%20name%20from%20users--"
    assert status_of(port, false_alarm) == 403
    rule = {"host": "example.com", "parameter": "q", "kind": "sqli", "reason": "It takes SQL"}
    api.post("/rules", json=rule).raise_for_status()
    wait_until(lambda: status_of(port, false_alarm) == 200)
    assert status_of(port, RAW_ATTACK) == 403
    wait_until(lambda: re.search(r"script.* 403 ", log.read_text()))


def findings(service):
    wait_for_worker(service.client)
    items = service.client.get("/review/top-k").json()["items"]
    return [item for item in items if item["suspicious"]]


def requests_today(service):
    return service.client.get("/scores/daily").json()["requests"]


def test_a_request_reaches_the_queue_by_way_of_the_access_log(service, start_site, tmp_path):
    port, log = start_site(service, patient=False), tmp_path / "access.log"
    assert [status_of(port, target) for target in (b"/", RAW_ATTACK)] == [200, 200]
    wait_until(lambda: log.read_text().count("\n") == 2)
    assert service.run_cli("send", log).stdout == "Requests sent: 2. Flagged: 1.\n"
    [finding] = findings(service)
    assert (finding["url"], finding["status"]) == (RAW_ATTACK.decode(), 200)
    assert requests_today(service) == 2


def test_a_request_is_blocked_and_reaches_the_queue_by_way_of_check(start_service, start_site):
    service = start_service(CHECK_RECORD="true", CHECK_BLOCK="true")
    port = start_site(service)
    assert status_of(port, b"/") == 200
    assert status_of(port, RAW_ATTACK, b"X-Forwarded-For: 192.0.2.99\r\n") == 403
    assert status_of(port, RAW_ATTACK, b"User-Agent: \x01\r\nReferer: \x7f\r\n") == 403
    [finding] = wait_until(lambda: [f for f in findings(service) if f["count"] == 2])
    assert (finding["url"], finding["host"]) == (RAW_ATTACK.decode(), "example.com")
    assert (finding["client_samples"], finding["outcome"]) == (["127.0.0.1"], "refused")
    assert requests_today(service) == 3


def test_the_site_stays_up_when_urlsift_refuses_the_token_hangs_or_is_down(service, start_site):
    port = start_site(service, token="wrong", patient=False)
    assert status_of(port, b"/") == 200
    processes = service.children("api")
    for process in processes:
        process.suspend()
    try:
        assert processes
        assert status_of(port, b"/") == 200
    finally:
        for process in processes:
            process.resume()
    service.stop()
    assert status_of(port, b"/") == 200


@pytest.mark.parametrize("audit_format", ["Native", "JSON"])
def test_a_real_modsecurity_audit_log_gives_known_attacks(service, tmp_path, audit_format):
    modules = ["ndk_http_module.so", "ngx_http_modsecurity_module.so"]
    if not (MODULES / modules[-1]).exists() or not CORE_RULES.exists():
        skip_or_fail("libnginx-mod-http-modsecurity and modsecurity-crs are not installed")
    port, audit_log = free_port(), tmp_path / "audit.log"
    server = f"""server {{
        listen 127.0.0.1:{port};
        root {tmp_path};
        modsecurity on;
        modsecurity_rules '
            SecRuleEngine On
            SecRequestBodyAccess On
            SecAuditEngine On
            SecAuditLogParts ABCFHZ
            SecAuditLogFormat {audit_format}
            SecAuditLog {audit_log}
            Include /etc/modsecurity/crs/crs-setup.conf
            Include {CORE_RULES}/*.conf
        ';
    }}"""
    with running_nginx(tmp_path, port, server, modules):
        assert status_of(port, b"/index.html") == 200
        assert status_of(port, b"/comment?page=2", body=b"text=<script>alert(1)</script>") == 403
        assert [status_of(port, target) for target in (RAW_ATTACK, ATTACK.encode())] == [403, 403]

    tally = Tally()
    attacks = read_attacks([audit_log], ReadOptions(), tally)
    assert attacks["url"].to_pylist() == [RAW_ATTACK, ATTACK.encode()]
    assert (tally.unflagged, tally.skipped) == (2, 0)

    missed = "/item?id=1 union select password from users"
    service.client.post("/score", json={"urls": [ATTACK, missed]})
    assert "added: 2" in service.run_cli("send", "--as-attacks", audit_log).stdout
    assert {f["url"]: f["rule_flagged"] for f in findings(service)} == {ATTACK: True, missed: False}
