import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.logs import log_of
from urlsift.service.core.errors import UserError
from urlsift.service.jobs.sender.destination import Destination
from urlsift.service.jobs.sender.ledger import FORMAT_VERSION, open_ledger


@pytest.fixture
def send(log, new_sender):
    def send(content, **options):
        log.write_bytes(content)
        with new_sender() as sender:
            sender.send_once(log, **options)

    return send


def test_a_log_goes_on_from_where_it_was_sent_even_if_gzipped_since(send, received):
    send(log_of("/a").rstrip())
    send(log_of("/a", "/b"))
    send(gzip.compress(log_of("/a", "/b", "/c")))
    assert received() == ["/a", "/b", "/c"]
    send(log_of("/a", "/b", "/c"), again=True)
    assert received() == ["/a", "/b", "/c"] * 2


@pytest.mark.parametrize("content", [b"/a\n", json.dumps([{"url": "/a"}]).encode()])
def test_what_is_not_a_growing_log_is_sent_whole_each_time(send, received, content):
    send(content)
    send(content)
    assert received() == ["/a", "/a"]


def test_two_logs_that_part_only_after_their_first_lines_are_both_sent(log, new_sender, received):
    shared = ["/health"] * 40
    for name in ("one", "two"):
        log.with_name(name).write_bytes(log_of(*shared, f"/{name}"))
        with new_sender() as sender:
            sender.send_once(log.with_name(name))
    assert received() == [*shared, "/one", *shared, "/two"]


@pytest.mark.parametrize("arrives", [True, False])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_crash_during_a_batch_neither_loses_nor_repeats_it(
    send, received, monkeypatch, arrives, pack
):
    deliver = Destination.deliver

    def crash(*arguments):
        if arrives:
            deliver(*arguments)
        raise KeyboardInterrupt

    send(log_of("/a"))
    with monkeypatch.context() as patch:
        patch.setattr(Destination, "deliver", crash)
        with pytest.raises(KeyboardInterrupt):
            send(log_of("/a", "/b"))
    send(pack(log_of("/a", "/b", "/c")))
    assert received() == ["/a", "/b", "/c"]


def test_a_table_of_several_blocks_has_its_header_with_each(send, received):
    urls = [f"/{number}/{'x.' * 200}" for number in range(12_000)]
    send("\n".join(["status,url", *(f"200,{url}" for url in urls)]).encode())
    assert received() == urls


def test_the_ledger_holds_no_logged_text(send, tmp_path):
    send(log_of("/login?password=demoSecret91"))
    assert b"demoSecret91" not in (tmp_path / "data" / "sent" / "ledger.db").read_bytes()


def test_a_newer_or_damaged_ledger_is_refused(tmp_path):
    path = tmp_path / "ledger.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(UserError, match="newer urlsift"), open_ledger(path):
        pass
    path.write_text("not a database" * 100)
    with pytest.raises(UserError, match="records what has been sent"), open_ledger(path):
        pass
