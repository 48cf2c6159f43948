from pathlib import PurePath

import pytest

from tests.support.logs import combined, log_of
from urlsift.service.logs import ReadOptions, read_requests
from urlsift.service.logs.sites import log_name


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("access.log", "nginx/access.log nginx/access.log.2.gz nginx/old/access.log-20260304"),
        ("shop.log", "shop.log.1 shop-2026-03-04.log shop.3.log.gz old/shop.log.1772619630"),
        ("shop/access.log", "shop/access.log shop/logs/2026/access.log.1"),
        ("site-2.log", "site-2.log site-2.log.1"),
        ("W3SVC1/u_ex.log", "W3SVC1/u_ex260304.log W3SVC1/u_ex260305.log"),
        ("prod/web", "pods/prod_web-5d8_0a1/web/0.log pods/prod_web-7f2_9b3/web/1.log"),
    ],
)
def test_a_log_has_one_name_through_its_rotations(name, paths):
    assert {log_name(PurePath("/var/log", path)) for path in paths.split()} == {name}


@pytest.mark.parametrize(
    ("names", "options", "hosts"),
    [
        (["shop.log", "shop.log.1"], {}, [None, None]),
        (["shop.log", "shop.log.1", "blog.log"], {}, ["shop.log", "shop.log", "blog.log"]),
        (["shop.log", "blog.log"], {"site": "one.example"}, ["one.example"] * 2),
    ],
)
def test_logs_with_no_host_are_kept_apart_unless_they_are_one(write, tally, names, options, hosts):
    paths = [write(log_of("/a"), name) for name in names]
    batches = read_requests(paths, ReadOptions(keep_apart=True, **options), tally)
    assert [batch["host"][0].as_py() for batch in batches] == hosts
    assert any("--site" in note for note in tally.notes()) == ("blog.log" in hosts)


def test_a_logged_host_is_kept(read):
    assert read("own.example " + combined("/a"), site="other.example")[0]["host"] == "own.example"
