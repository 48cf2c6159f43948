import gzip
import os
import random
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.logs import log_of, recorded_requests
from tests.support.programs import require_program
from urlsift.service.core.errors import UserError
from urlsift.service.jobs.sender import following
from urlsift.service.jobs.sender.following import Follower
from urlsift.service.storage.redis.traffic.sources import Sources

A, B = ["/a1", "/a2", "/a3"], ["/b1", "/b2", "/b3", "/b4", "/b5"]


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def rotated(log, suffix):
    return log.with_name(log.name + suffix)


def compress(path):
    rotated(path, ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.fixture(params=["running", "restarted"])
def poll(request, log, new_sender, warnings):
    """Poll with one follower throughout, or with a new one each time."""
    followers = []
    with ExitStack() as running:

        def poll(pattern=log):
            if request.param == "restarted" or not followers:
                running.close()
                sender = running.enter_context(new_sender())
                followers.append(
                    running.enter_context(Follower([pattern], sender, warnings.append))
                )
            followers[-1].poll()

        yield poll


def test_a_line_is_sent_once_and_only_when_it_is_whole(log, poll, received):
    log.touch()
    poll()
    content = log_of(*A)
    for piece in (content[:50], content[50:150], content[150:], b""):
        append(log, piece)
        poll()
    assert received() == A


@pytest.mark.parametrize("write", [log_of, lambda *urls: "\n".join([*urls, ""]).encode()])
def test_a_file_truncated_and_refilled_past_its_old_size_is_read_anew(log, poll, received, write):
    log.write_bytes(write(*A))
    poll()
    log.write_bytes(write(*B))
    poll()
    assert received() == A + B


def test_a_file_refilled_with_the_same_first_line_is_read_anew(log, poll, received):
    log.write_bytes(log_of(*A))
    poll()
    log.write_bytes(log_of(A[0]))
    poll()
    assert received() == [*A, A[0]]


def test_lines_that_only_the_copy_has_are_sent(log, poll, received):
    log.write_bytes(log_of(A[0]))
    poll()
    append(log, log_of(*A[1:]))
    shutil.copy(log, rotated(log, ".1"))
    log.write_bytes(log_of(*B))
    poll()
    assert sorted(received()) == A + B


def test_a_copy_that_is_behind_its_original_adds_nothing(log, poll, received):
    log.write_bytes(log_of(*A))
    poll()
    rotated(log, ".1").write_bytes(log_of(*A)[:150])
    poll()
    assert received() == A


def test_a_renamed_file_is_read_while_its_writer_goes_on(log, poll, received):
    log.write_bytes(log_of(A[0]))
    poll()
    log.rename(rotated(log, ".1"))
    poll()
    append(rotated(log, ".1"), log_of(*A[1:]))
    log.write_bytes(log_of(*B))
    poll()
    assert sorted(received()) == A + B


def test_a_gzipped_rotation_that_the_pattern_matches_is_not_sent_again(log, poll, received):
    log.write_bytes(log_of(*A))
    poll(rotated(log, "*"))
    compress(log.rename(rotated(log, ".1")))
    poll(rotated(log, "*"))
    assert received() == A


def test_a_gzip_that_is_still_being_written_is_read_when_it_is_whole(log, poll, received):
    log.write_bytes(log_of(A[0]))
    poll()
    packed = gzip.compress(log_of(*A, *B))
    log.unlink()
    for size in (1, 5, len(packed) - 30, len(packed)):
        rotated(log, ".1.gz").write_bytes(packed[:size])
        poll()
    assert received() == A + B


def test_rotations_that_were_missed_are_sent_but_older_ones_are_not(log, poll, received):
    rotated(log, ".9").write_bytes(log_of("/before-following"))
    os.utime(rotated(log, ".9"), (0, 0))
    log.write_bytes(log_of(A[0]))
    poll()
    append(log, log_of(*A[1:]))
    compress(log.rename(rotated(log, ".2")))
    rotated(log, "-20260304").write_bytes(log_of(*B[:2]))
    log.write_bytes(log_of(*B[2:]))
    poll()
    assert sorted(received()) == A + B


@pytest.mark.parametrize(
    ("header", "row"), [("status,url\n", "200,{}\n"), ("#Fields: c-ip cs-uri-stem\n", "::1 {}\n")]
)
def test_a_header_is_remembered_and_does_not_make_two_files_one(log, poll, received, header, row):
    for urls in (A, B):
        log.write_text(header)
        poll()
        for url in urls:
            append(log, row.format(url).encode())
            poll()
        log.rename(rotated(log, f".{len(urls)}"))
    assert received() == A + B


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_writes_and_rotations_sends_each_line_once(log, poll, received, seed):
    choose, written = random.Random(seed), []
    log.touch()
    poll()
    for step in range(150):
        event = choose.choice(["write", "write", "poll", "rename", "copytruncate", "compress"])
        if event == "write":
            urls = [f"/{step}/{number}" for number in range(choose.choice([1, 2, 50]))]
            append(log, log_of(*urls))
            written += urls
        elif event == "poll":
            poll()
        elif event == "rename":
            log.rename(rotated(log, f".{step}"))
            log.touch()
        elif event == "copytruncate":
            shutil.copy(log, rotated(log, f".{step}"))
            os.truncate(log, 0)
        elif plain := sorted(log.parent.glob("*[0-9]")):
            compress(choose.choice(plain))
    poll()
    assert sorted(received()) == sorted(written)


def test_a_file_moved_out_of_sight_is_read_to_its_open_last_line(
    log, tmp_path, new_sender, received, warnings, monkeypatch
):
    log.write_bytes(log_of(A[0]))
    with new_sender() as sender, Follower([log], sender, warnings.append) as follower:
        follower.poll()
        append(log.rename(tmp_path / "elsewhere"), log_of(*A[1:]).rstrip())
        follower.poll()
        assert received() == A[:2]
        monkeypatch.setattr(following, "LINGER_SECONDS", 0)
        follower.poll()
    assert received() == A


def test_a_file_of_no_known_format_is_a_warning_until_a_request_comes(
    log, poll, received, warnings
):
    log.write_text("starting up\n")
    poll()
    assert "access.log: unknown format" in warnings[0]
    append(log, log_of(*A))
    poll()
    assert received() == A


def test_a_mistyped_name_is_an_error(poll):
    with pytest.raises(UserError, match="No such file"):
        poll()


@pytest.mark.parametrize("old_folder", ["old", "../archive/web"])
@pytest.mark.parametrize("manner", ["create", "copytruncate\ncompress"])
def test_nothing_is_lost_when_logrotate_moves_old_logs_away(
    log, poll, warnings, redis_client, keys, old_folder, manner
):
    (log.parent / old_folder).mkdir(parents=True)
    other_site = log.parent.with_name("blog")
    other_site.mkdir()
    settings = log.parent.with_name("logrotate.conf")
    settings.write_text(f"{log} {{\nrotate 5\nolddir {old_folder}\n{manner}\n}}\n")
    settings.chmod(0o644)
    rotate = [require_program("logrotate"), "-f", "-s", settings.with_suffix(".state"), settings]
    log.write_bytes(log_of(A[0]))
    poll()
    (other_site / "access.log.1").write_bytes(log_of("/not-ours"))
    for urls in (A[1:], B[:2]):
        append(log, log_of(*urls))
        subprocess.run(rotate, check=True)
    append(log, log_of(*B[2:]))
    poll()
    requests = recorded_requests(redis_client, keys)
    assert [(r["url"].decode(), r["host"]) for r in requests] == [(url, None) for url in A + B]
    assert warnings == []


def test_a_rotated_copy_that_cannot_be_found_is_told_of(log, new_sender, warnings):
    for urls in (A, B):
        log.write_bytes(log_of(*urls))
        with new_sender() as sender, Follower([log], sender, warnings.append) as follower:
            follower.poll()
    [warning] = warnings
    assert "no rotated copy of it was found" in warning


def test_the_service_learns_of_a_log_that_cannot_be_read(log, poll, redis_client, keys):
    log.write_text("nothing\nbut words\n")
    poll()
    [source] = Sources(redis_client, keys).unread()
    assert (source.name.endswith("access.log"), source.example) == (True, "nothing")


def test_a_layout_that_was_worked_out_is_read_line_by_line(log, poll, redis_client, keys):
    log.touch()
    for url in A:
        append(log, f"2026-03-04 10:20:30|192.0.2.1|GET|{url}|404|512\n".encode())
        poll()
    requests = recorded_requests(redis_client, keys)
    assert [(r["url"].decode(), r["status"]) for r in requests] == [(url, 404) for url in A]
