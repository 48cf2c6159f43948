import gzip
import os
from pathlib import Path

import pytest

from tests.support.logs import combined, log_of
from urlsift.service.core.errors import UserError
from urlsift.service.logs import ReadOptions, read_attacks, read_requests, total_bytes
from urlsift.service.logs.tally import quote_line
from urlsift.service.logs.text.blocks import BLOCK_BYTES, MAX_LINE_BYTES

LOOK_ALIKES = [
    '/a?q="b",url,c\td e#f',
    "url,label",
    "#Fields: cs-uri-stem",
    '{"url": "/inner"}',
    combined("/inner").strip(),
    "--1a2b3c4d-A--",
    " /padded ",
    "-",
    "/" + "x" * 60_000,
]


def test_a_url_list_is_never_taken_for_what_its_lines_look_like(urls):
    assert urls("\n".join(LOOK_ALIKES)) == [line.encode() for line in LOOK_ALIKES]


@pytest.mark.parametrize("url", ["https://example.com/", "index.php?id=1", "example.com", "?a=1"])
def test_a_list_may_hold_urls_of_any_form(urls, url):
    assert urls(url) == [url.encode()]


def test_a_client_cannot_make_a_log_look_like_a_table(urls):
    assert urls(combined("/a", agent="x,url,y")) == [b"/a"]


@pytest.mark.parametrize("content", [b"/a\n/b\n", log_of("/a", "/b"), b"url\n/a\n/b\n"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
        bytes.rstrip,
        lambda text: text.decode().encode("utf-16"),
        gzip.compress,
        lambda text: gzip.compress(text) + bytes(512),
    ],
    ids=["crlf", "cr", "bom", "blank lines", "no last newline", "utf-16", "gzip", "padded gzip"],
)
def test_how_a_file_was_saved_changes_nothing(urls, tally, content, save):
    assert urls(save(content)) == [b"/a", b"/b"]
    assert tally.problems() == []


def test_every_member_of_a_gzip_file_is_read(urls):
    assert urls(gzip.compress(log_of("/a")) + gzip.compress(log_of("/b"))) == [b"/a", b"/b"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_large_file_comes_in_bounded_batches_and_in_order(write, tally, pack):
    expected = [f"/page/{number}" for number in range(60_000)]
    path = write(pack(log_of(*expected)))
    batches = list(read_requests([path], ReadOptions(), tally))
    assert [url.decode() for batch in batches for url in batch["url"].to_pylist()] == expected
    assert max(batch.nbytes for batch in batches) < 2 * BLOCK_BYTES < len(log_of(*expected))
    assert tally.bytes_done == total_bytes([path])


def test_a_line_past_the_limit_is_cut_and_counted(urls, tally):
    long = b"/" + b"x" * (5 * MAX_LINE_BYTES)
    assert urls(b"/a\n" + long + b"\n/b") == [b"/a", long[:MAX_LINE_BYTES], b"/b"]
    assert tally.problems() == ["Read only the first 1,048,576 bytes of 1 line."]


def test_a_slow_pipe_is_not_waited_for(tally):
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb"), os.fdopen(writer, "wb", buffering=0) as pipe:
        batches = read_requests([Path(f"/dev/fd/{reader}")], ReadOptions(), tally)
        for url in ("/first", "/second"):
            pipe.write(log_of(url))
            assert next(batches)["url"].to_pylist() == [url.encode()]
        batches.close()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "input is empty"),
        (b"\xef\xbb\xbf\r\n \n", "input is empty"),
        (gzip.compress(b"", mtime=0), "input is empty"),
        (b"url,label\n", "input holds no request"),
        (log_of("/a").replace(b"GET /a HTTP/1.1", b"-"), "no request. Skipped 1 line"),
        (gzip.compress(log_of("/a"), mtime=0)[:-12], "input: the gzip data is cut short"),
        (gzip.compress(log_of("/a"), mtime=0)[:-8] + bytes(8), "input: the gzip data is damaged"),
        (b"Dear diary\nnothing happened", "input: unknown format. Expected a list .* Dear diary"),
        (b"2026/03/04 10:20:30 [error] 7#7: open() failed", "unknown format"),
        (b'{"level": "info"}', "unknown format"),
        (b"PAR1 and no more", "input: the Parquet file is damaged"),
    ],
)
def test_unusable_content_is_one_clear_error(read, content, complaint):
    with pytest.raises(UserError, match=complaint) as error:
        read(content)
    assert str(error.value).isprintable()


@pytest.mark.parametrize(("name", "complaint"), [("missing", "No such file"), ("", "is a folder")])
def test_a_bad_path_is_reported_before_any_file_is_read(write, tmp_path, tally, name, complaint):
    with pytest.raises(UserError, match=complaint):
        next(read_requests([write("/a"), tmp_path / name], ReadOptions(), tally))


def test_an_empty_file_among_others_is_only_noted(write, tally):
    paths = [write("", "empty"), write("/a")]
    assert sum(map(len, read_requests(paths, ReadOptions(), tally))) == 1
    assert tally.problems() == [f"{paths[0]} is empty."]


@pytest.mark.parametrize(
    "line",
    [
        b'[error] request: "GET /login?user=ann&password=demoSecret91 HTTP/1.1"',
        b'{"event": "login", "password": "two words demoSecret91"}',
        b'{"log": "{\\"token\\":\\"demoSecret91\\"}"}',
        b"Authorization: Bearer demoSecret91",
        b"Cookie: theme=demoSecret91",
        b"fetching https://ann:demoSecret91@example.com/",
        "password=demoSecret91".encode("utf-16"),
    ],
)
def test_an_example_line_shows_no_secret(line):
    assert quote_line(line).endswith("[masked]")
    assert "Secret" not in quote_line(line)


def test_an_example_line_is_short_and_cannot_drive_a_terminal():
    assert quote_line(b"\x1b[2J\xff\r" + b"x " * 9999).startswith("\\x1b[2J%FF\\rx x")
    assert len(quote_line(b"x " * 9999)) < 200


def test_a_known_attack_loses_the_spaces_that_an_editor_left(write, tally):
    attacks = read_attacks([write("/a?b=' or 1 \t\n/c\n")], ReadOptions(), tally)
    assert attacks["url"].to_pylist() == [b"/a?b=' or 1", b"/c"]
