"""A real nginx on loopback, with the configuration that the documentation prints."""

import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.logs import ATTACK
from tests.support.programs import free_port, require_program, skip_or_fail
from tests.support.waiting import wait_until
from urlsift.service.logs import ReadOptions, Tally, read_attacks

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[3] / "docs" / "connecting.md"
MODULES = Path("/usr/lib/nginx/modules")
CORE_RULES = Path("/usr/share/modsecurity-crs/rules")
TEMPORARY_FOLDERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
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


def is_listening(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def running_nginx(folder, port, http_block, modules=()):
    (folder / "index.html").write_text("Welcome")
    (folder / "nginx.conf").write_text(
        "".join(f"load_module {MODULES / name};" for name in modules)
        + "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{name}_temp_path {name};" for name in TEMPORARY_FOLDERS)
        + f"\n{http_block}\n}}"
    )
    command = [require_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, "nginx refused its configuration"
            yield
        finally:
            process.terminate()


@pytest.fixture
def start_site(tmp_path):
    """Start nginx as documented, changing only ports, paths and the token. Returns its port."""

    def start(service, token=None, *, patient=True):
        port = free_port()
        [config] = re.findall(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)
        changes = {
            "127.0.0.1:8000": service.url.removeprefix("http://"),
            "listen 8080": f"listen 127.0.0.1:{port}",
            "/var/www/html": str(tmp_path),
            "/var/log/nginx": str(tmp_path),
            "TOKEN": token or service.token,
        }
        if patient:  # Or on a loaded machine nginx would give up, and let an attack through.
            changes |= {"timeout 200ms": "timeout 60s", "timeout 500ms": "timeout 60s"}
        for printed, actual in changes.items():
            assert printed in config
            config = config.replace(printed, actual)
        sites.enter_context(running_nginx(tmp_path, port, config))
        return port

    with ExitStack() as sites:
        yield start


def findings(service):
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
