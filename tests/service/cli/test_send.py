import subprocess
from contextlib import contextmanager

import pytest

from tests.support.logs import ATTACK, combined, log_of
from tests.support.programs import URLSIFT
from tests.support.service import wait_for_worker
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def requests_on(service, day="2026-03-04"):
    return service.client.get("/scores/daily", params={"day": day}).json()["requests"]


@contextmanager
def following(service, log, errors):
    command = [*URLSIFT, "send", "--follow", log]
    with (
        errors.open("a") as stderr,
        subprocess.Popen(command, env=service.env, cwd=log.parent, stderr=stderr) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def test_a_back_fill_lands_on_its_own_days_once_and_starts_the_first_training(service, tmp_path):
    log = tmp_path / "old.log"
    lines = [
        combined(
            f"/products/{n}?page={n % 7}", f"192.0.2.{n % 200}", f"0{day}/Mar/2026:10:00:00 +0000"
        )
        for day in (3, 4)
        for n in range(600)
    ]
    log.write_text("".join([*lines, combined(ATTACK), "not a request\n"]))
    first, second = service.run_cli("send", log), service.run_cli("send", log)
    assert first.stdout == "Requests sent: 1,201. Flagged: 1.\n"
    assert "Skipped 1 line with no URL, such as: not a request" in first.stderr
    assert (second.returncode, "--again" in second.stderr) == (0, True)
    wait_for_worker(service.client)
    assert [requests_on(service, f"2026-03-0{day}") for day in (3, 4)] == [600, 601]
    runs = wait_until(lambda: service.client.get("/models").json()["training"]["runs"], 500)
    assert runs[0]["trigger"] == "backfill"


def test_following_outlasts_the_service_and_its_own_death(service, tmp_path):
    log, errors = tmp_path / "access.log", tmp_path / "errors"
    with log.open("ab", buffering=0) as writer:
        with following(service, log, errors):
            writer.write(log_of("/a"))
            wait_until(lambda: requests_on(service) == 1)
            service.stop()
            writer.write(log_of("/b"))
            wait_until(lambda: "Waiting to try again" in errors.read_text())
            service.start()
            wait_until(lambda: requests_on(service) == 2)
        writer.write(log_of("/c"))
    log.rename(tmp_path / "access.log.1")
    log.write_bytes(log_of("/d"))
    with following(service, log, errors) as follower:
        wait_until(lambda: requests_on(service) >= 4)
        follower.terminate()
        assert follower.wait() == 0
    archived = service.client.get("/requests", params={"day": "2026-03-04"}).json()["items"]
    assert sorted(request["url"] for request in archived) == ["/a", "/b", "/c", "/d"]


def test_standard_input_is_sent_and_mistakes_get_one_line(service, tmp_path):
    sent = service.run_cli("send", "--as-attacks", "-", input=f"{ATTACK}\n/{'x' * 70_000}\n")
    assert sent.stdout.startswith("Known attacks added: 1. Known already: 0. Dropped")
    (tmp_path / "empty").touch()
    service_errors = [
        (service.run_cli("send", tmp_path / "empty"), "is empty"),
        (service.run_cli("send", "-", input="some words\n"), "standard input: unknown format"),
    ]
    service.stop()
    service_errors.append((service.run_cli("send", "-", input="/a\n"), "cannot reach urlsift"))
    for result, complaint in service_errors:
        [line] = result.stderr.splitlines()
        assert (result.returncode, complaint in line) == (1, True), line
