import json
import os
import pty
import re
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import URLSIFT, environment, require_program, run_cli
from tests.support.service import client_for
from tests.support.waiting import wait_until
from urlsift.featurizer.kernels.cache import cache_folder
from urlsift.service.core.datafolder import DataFolder

ATTACK = {"url": "/download?file=../../../../etc/passwd"}


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def requests_today(service):
    return service.client.get("/scores/daily").json().get("requests")


def samples(service):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def assert_one_line(result, text):
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert text in line


@pytest.mark.slow
def test_a_first_start_says_how_to_get_in_without_printing_the_token(start_service, tmp_path):
    require_program("curl")
    service = start_service(DATA_DIR=tmp_path / ("a long name " * 12))
    curl = wait_until(lambda: re.search(r"^curl .*", service.log(), re.MULTILINE))[0]
    answer = subprocess.run(curl, shell=True, capture_output=True, check=True).stdout
    assert json.loads(answer)["results"][0]["malicious"]

    assert "#token=" not in service.log()  # which is a file, as a journal is
    with client_for(service.url) as browser:
        code = re.search(r"/#token=(\w+)", service.run_cli("login").stdout)[1]
        assert browser.post("/session", json={"token": code}).json()["role"] == "admin"

    assert service.token not in service.log()
    assert stat.S_IMODE(DataFolder(service.settings.data_dir).token_file.stat().st_mode) == 0o600
    assert_one_line(service.run_cli("serve", "--port", 0), "another urlsift is using")


@pytest.mark.slow
def test_a_terminal_gets_a_login_link(tmp_path):
    screen, terminal = pty.openpty()
    command = [*URLSIFT, "serve", "--port", "0"]
    with (
        subprocess.Popen(command, env=environment(DATA_DIR=tmp_path), stdout=terminal) as server,
        os.fdopen(screen) as lines,
    ):
        os.close(terminal)
        try:
            url, code = next(line for line in lines if "Open" in line).split()[1].split("/#token=")
            with client_for(url) as browser:
                assert browser.post("/session", json={"token": code}).json()["role"] == "admin"
        finally:
            server.terminate()


@pytest.mark.slow
def test_only_the_first_start_warms_the_cache_and_it_says_so(start_service, tmp_path):
    for entry in cache_folder().iterdir():  # borrowed, or this would take minutes
        if not entry.name.startswith("warm-"):
            (tmp_path / entry.name).symlink_to(entry)
    service = start_service(CACHE_DIR=tmp_path)
    assert "happens once" in service.log().splitlines()[0]

    service.stop()
    service.start()
    assert service.log().count("happens once") == 1


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_however_serve_ends_it_leaves_no_process_and_loses_nothing(service, number, status):
    token = service.token
    service.client.post("/score", json=ATTACK).raise_for_status()
    family = psutil.Process(service.process.pid).children(recursive=True)
    service.process.send_signal(number)
    assert service.process.wait() == status
    wait_until(lambda: not living(family))
    assert "Traceback" not in service.log()

    service.start()
    assert service.token == token
    wait_until(lambda: requests_today(service) == 1)


@pytest.mark.slow
def test_whatever_dies_is_started_again(service):
    for sent, role in enumerate(["redis", "api", "worker"], 1):
        victim = service.child(role)
        victim.kill()
        wait_until(lambda: service.child(role).pid != victim.pid and service.is_ready())  # noqa: B023
        service.client.post("/score", json=ATTACK).raise_for_status()
        wait_until(lambda: requests_today(service) == sent)  # noqa: B023


@pytest.mark.slow
def test_metrics_add_up_over_api_processes_and_their_restarts(start_service):
    service = start_service("--workers", 2, LOG_FORMAT="json", ACCESS_LOG=True)

    def score(_):
        with client_for(service.url, service.token) as client:
            client.post("/score", json={"urls": [ATTACK["url"], "/"]}).raise_for_status()

    def scorers():
        entries = map(json.loads, service.log().split("\n")[:-1])
        return [entry["pid"] for entry in entries if entry.get("route") == "/score"]

    sent = 0
    with ThreadPoolExecutor(8) as threads:
        while len(set(scorers())) < 2:
            sent += len(list(threads.map(score, range(16))))
    wait_until(lambda: len(scorers()) == sent)  # each is measured and logged after its answer
    victim = service.child("api")
    victim.kill()
    wait_until(lambda: victim not in service.children("api") and service.is_ready())
    wait_until(lambda: requests_today(service) == 2 * sent)

    found = samples(service)
    assert found["urlsift_http_request_duration_seconds_count", "POST", "/score", "200"] == sent
    assert found["urlsift_scored_urls_total", "true"] == 2 * sent
    assert found["urlsift_flagged_urls_total", "true"] == sent
    assert found["urlsift_archived_requests_total",] == 2 * sent


@pytest.mark.slow
def test_the_api_can_run_alone_on_another_redis(start_service, settings, redis_url):
    service = start_service(
        "--api-only", REDIS_URL=redis_url, KEY_PREFIX=settings.key_prefix, TOKEN="secret"
    )
    service.client.post("/score", json=ATTACK).raise_for_status()
    assert service.children("worker") == service.children("redis") == []
    assert samples(service)["urlsift_archive_lag_requests",] == 1
    assert not service.settings.data_dir.exists()


@pytest.mark.slow
def test_the_demo_fills_a_queue_of_its_own(start_service, settings, redis_url, redis_client):
    service = start_service("--demo", REDIS_URL=redis_url, KEY_PREFIX=settings.key_prefix)
    wait_until(lambda: service.client.get("/review/top-k?suspicious=true").json()["items"], 400)
    assert redis_client.keys(f"{settings.key_prefix}*") == []
    assert [path.name for path in service.settings.data_dir.parent.iterdir()] == ["demo"]


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_one_line(run_cli("serve", "--port", taken.getsockname()[1]), "already in use")


def test_a_redis_that_is_not_there_is_one_line_without_its_password(tmp_path):
    env = environment(DATA_DIR=tmp_path, REDIS_URL=f"unix://:hunter2@{tmp_path}/none")
    result = run_cli("serve", "--port", 0, env=env)
    assert_one_line(result, "Redis")
    assert "hunter2" not in result.stderr


def test_a_command_without_a_service_is_one_line(tmp_path):
    assert_one_line(run_cli("tokens"), "start `urlsift serve`")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = environment(DATA_DIR=tmp_path, URL=url, TOKEN="secret")
        assert_one_line(run_cli("tokens", env=env), f"cannot reach urlsift at {url}")


def test_help_imports_nothing_heavy():
    code = "import sys, urlsift.service.cli.app as cli; cli.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"numpy", "pyarrow", "numba", "sklearn", "fastapi", "redis", "pydantic", "httpx"}
    assert heavy.isdisjoint(loaded)
