"""Hostile requests go through real servers on loopback, and their logs give them back."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.nginx import is_listening
from tests.support.programs import environment, free_port, require_program
from tests.support.waiting import wait_until
from urlsift.service.logs import ReadOptions, read_requests

HOSTILE = [
    b"/item?id=7%27%20or%201=1--",
    b'/find?q="><script>alert(1)</script>',
    rb"/get?file=..\..\boot.ini",
    rb"/get?file=\x41\\new",
    b'/a?b="+200+1+"-"+"x',
    "/café?q=é".encode(),
    b"/run?c=;id|{a},[b]",
]
PADDED = b"/item?pad=" + b"x" * 3000 + b"&id=1'+or+'1'='1"
AGENT, REFERER = b'sqlmap/1.8 "quoted" ${jndi:ldap://a}', b"https://a.example/?q=<b>"
RECIPES = (Path(__file__).parents[3] / "docs" / "connecting.md").read_text()


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "server.log"


@pytest.fixture
def serve(tmp_path, port, log, tally):
    """Run a server that logs to its output, send it the URLs, and return what its log holds."""

    def serve(program, *arguments, urls=HOSTILE, marker=b"GET"):
        def logged():
            return [line for line in log.read_bytes().splitlines() if marker in line]

        command = [require_program(program), *arguments]
        with _running(command, tmp_path, log) as server:
            wait_until(lambda: is_listening(port) or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            wait_until(lambda: _get(port, b"/probe") or logged())
            for url in urls:
                _get(port, url)
            wait_until(lambda: sum(b"/probe" not in line for line in logged()) >= len(urls))
        requests = [r for b in read_requests([log], ReadOptions(), tally) for r in b.to_pylist()]
        return [request for request in requests if b"/probe" not in request["url"]]

    return serve


@contextmanager
def _running(command, folder, log):
    homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(folder))
    options = {"cwd": folder, "env": environment() | homes, "start_new_session": True}
    with (
        log.open("ab") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as server,
    ):
        try:
            yield server
        finally:
            server.terminate()


def _get(port, url):
    headers = b"Host: shop.example\r\nUser-Agent: %s\r\nReferer: %s\r\n" % (AGENT, REFERER)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET %s HTTP/1.1\r\n%sConnection: close\r\n\r\n" % (url, headers))
        while connection.recv(65536):
            pass


def assert_read(requests, urls=HOSTILE, **fields):
    assert sorted(request["url"] for request in requests) == sorted(urls)
    for request in requests:
        assert (request["method"], request["client"]) == ("GET", "127.0.0.1")
        assert None not in (request["time"], request["status"])
        assert {name: request[name] for name in fields} == fields


@pytest.mark.parametrize(
    ("log_format", "host"),
    [
        (r"%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"", None),
        (
            r"%{%F %T}t %D %{Host}i %a \"%{User-Agent}i\" \"%r\" %>s %B \"%{Referer}i\"",
            "shop.example",
        ),
    ],
    ids=["combined", "its own layout"],
)
def test_apache(serve, tmp_path, port, log, log_format, host):
    (tmp_path / "httpd.conf").write_text(
        f"LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so\n"
        f"ServerName shop.example\nListen 127.0.0.1:{port}\nPidFile pid\nErrorLog errors\n"
        f'DocumentRoot {tmp_path}\nCustomLog {log} "{log_format}"\n'
    )
    requests = serve("apache2", "-X", "-d", tmp_path, "-f", "httpd.conf")
    assert_read(requests, user_agent=AGENT, referer=REFERER, host=host)


def haproxy(serve, folder, port, settings, urls):
    (folder / "haproxy.cfg").write_text(
        f"{settings}\ndefaults\n mode http\n log global\n option httplog\n timeout client 2m\n"
        f" option accept-invalid-http-request\nfrontend web\n bind 127.0.0.1:{port}\n"
        " http-request return status 404\n"
    )
    return serve("haproxy", "-db", "-f", "haproxy.cfg", urls=urls)


def test_haproxy_with_its_recipe(serve, tmp_path, port, tally):
    recipe = re.search(r"```haproxy\n(.*?)```", RECIPES, re.DOTALL)[1].replace("/dev/log", "stdout")
    assert_read(haproxy(serve, tmp_path, port, recipe, [*HOSTILE, PADDED]), [*HOSTILE, PADDED])
    assert tally.cut == 0


@pytest.mark.parametrize("length", ["", "len 16384"])
def test_a_url_that_haproxy_cuts_is_reported(serve, tmp_path, port, tally, length):
    settings = f"global\n log stdout {length} format raw local0"
    [request] = haproxy(serve, tmp_path, port, settings, [PADDED])
    assert (PADDED.startswith(request["url"]), tally.cut) == (True, 1)


@pytest.mark.parametrize("encoder", ["json", "console"])
def test_caddy_counts_a_failed_request_once(serve, tmp_path, port, tally, encoder):
    (tmp_path / "Caddyfile").write_text(
        f"{{\n admin off\n auto_https off\n}}\nhttp://:{port} {{\n bind 127.0.0.1\n"
        f" log {{\n  format {encoder}\n }}\n error 502\n}}\n"
    )
    requests = serve("caddy", "run", marker=b"http.log.access")
    assert_read(requests, user_agent=AGENT, referer=REFERER, host="shop.example", status=502)
    assert tally.repeats > 0


@pytest.mark.parametrize("log_format", ["common", "json"])
def test_traefik(serve, port, log_format):
    urls = [url for url in HOSTILE if url.isascii() and b";" not in url]  # It rewrites the others.
    requests = serve(
        "traefik",
        f"--entrypoints.web.address=127.0.0.1:{port}",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        "--accesslog=true",
        "--accesslog.addinternals=true",
        f"--accesslog.format={log_format}",
        "--accesslog.fields.headers.defaultmode=keep",
        urls=urls,
    )
    assert_read(requests, urls, user_agent=AGENT, referer=REFERER, status=404)
