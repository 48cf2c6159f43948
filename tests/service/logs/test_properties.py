"""Whatever bytes a client sends, every format gives them back, and no input breaks a reader."""

import contextlib
import csv
import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.logs import combined
from urlsift.service.logs import Tally
from urlsift.service.logs.formats import Reading
from urlsift.service.logs.formats.recognition import named_format
from urlsift.service.logs.reader import records_in
from urlsift.service.logs.text.blocks import ContentError

SYNTAX = [
    '"',
    "\\",
    " ",
    ",",
    "\t",
    "#",
    "%",
    "%22",
    "#22",
    "\\x22",
    '" 200 1 "',
    " HTTP/1.1",
    "}{",
]
hostile_text = st.lists(st.sampled_from(SYNTAX) | st.text(max_size=3), max_size=12).map("".join)
hostile_bytes = st.lists(hostile_text.map(str.encode) | st.binary(max_size=3), max_size=3)
targets = hostile_bytes.map(lambda pieces: b"/p?q=" + b"".join(pieces) + b"z")


def escaped(url, prefix, specials):
    return "".join(
        f"{prefix}{byte:02X}" if chr(byte) in specials or not 32 <= byte < 127 else chr(byte)
        for byte in url
    )


def nginx(url):
    return combined(escaped(url, "\\x", '"\\'))


WRITERS = {
    "nginx": nginx,
    "apache": lambda url: combined(
        escaped(url.replace(b"\\", b"\\\\").replace(b'"', b'\\"'), "\\x", "")
    ),
    "nginx json": lambda url: '{"request_uri":"' + escaped(url, "\\x", '"\\') + '","status":200}\n',
    "docker": lambda url: json.dumps({"log": nginx(url), "stream": "stdout"}) + "\n",
    "alb": lambda url: (
        "h2 2026-03-04T10:20:30.000000Z app/a 2001:db8::7:50123 10.0.0.1:80 0.0 0.1 0.0 200 200 4 3"
        ' "GET https://example.com:443' + escaped(url, "\\x", '"\\') + ' HTTP/2.0" "demo" - -\n'
    ),
    "haproxy": lambda url: (
        "192.0.2.10:50123 [04/Mar/2026:10:20:30.000] web app/a1 0/0/1/2/3 200 512 - - ---- "
        '1/1/0/0/0 0/0 "GET ' + escaped(url, "#", '"#') + ' HTTP/1.1"\n'
    ),
    "cloudfront": lambda url: (
        "#Fields: cs-uri-stem cs-uri-query sc-status\n/p\t"
        + escaped(url[3:], "%", ' "#%\\{}')
        + "\t200\n"
    ),
}


def read(content, log_format=None, chunk_bytes=2**20):
    """Return the requests in `content`, and the tally."""
    chunks = (content[at : at + chunk_bytes] for at in range(0, len(content), chunk_bytes))
    reading, requests = Reading(Tally()), []
    for found, block in records_in(chunks, log_format and named_format(log_format)):
        batch = found.read(block.text, reading)
        batch.validate(full=True)
        requests += batch.to_pylist()
    return requests, reading.tally


def urls_in(content, **options):
    return [request["url"] for request in read(content, **options)[0]]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@given(urls=st.lists(targets, min_size=1, max_size=4))
def test_a_request_reads_the_same_from_every_format(write, urls):
    assert urls_in("".join(map(write, urls)).encode()) == urls


@given(urls=st.lists(targets.map(lambda url: url.replace(b"\n", b"")), min_size=1))
def test_a_url_list_is_read_byte_for_byte(urls):
    assert urls_in(b"\n".join([*urls, b""])) == urls


@given(urls=st.lists(hostile_text.map("/{}z".format), min_size=1), chunk_bytes=st.integers(8, 99))
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_wherever_its_chunks_end(urls, chunk_bytes, indent):
    array = json.dumps([{"url": url, "more": [{"url": "/no"}]} for url in urls], indent=indent)
    assert urls_in(array.encode(), chunk_bytes=chunk_bytes) == [url.encode() for url in urls]


@given(
    urls=st.lists(hostile_text.map("/{0}\n{0}z".format), min_size=1), chunk_bytes=st.integers(8, 99)
)
def test_csv_is_read_as_it_is_written_wherever_its_chunks_end(urls, chunk_bytes):
    table = io.StringIO()
    csv.writer(table).writerows([["note", "url", "status"], *[[url, url, 200] for url in urls]])
    content = table.getvalue().encode()
    assert urls_in(content, chunk_bytes=chunk_bytes) == [url.encode() for url in urls]


@given(st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_any_moment_is_read_exactly(moment):
    moment = moment.replace(microsecond=0)
    lines = combined("/", time=f"{moment:%d/%b/%Y:%T %z}") + json.dumps(
        {"url": "/", "ts": str(moment)}
    )
    assert [request["time"] for request in read(lines.encode())[0]] == [moment, moment]


@st.composite
def damaged_logs(draw):
    log = draw(st.sampled_from(list(WRITERS.values())))(draw(targets)).encode()
    start = draw(st.integers(0, len(log)))
    end = draw(st.integers(start, len(log)))
    return log[:start] + b"".join(draw(hostile_bytes)) + log[end:]


@pytest.mark.parametrize("log_format", [None, "access", "w3c", "csv", "audit", "$request $status"])
@given(logs=st.lists(damaged_logs(), max_size=4), header=st.sampled_from([b"", b"x,url,time\n"]))
def test_damaged_input_gives_valid_batches_or_a_clear_error(log_format, logs, header):
    with contextlib.suppress(ContentError):
        requests, tally = read(header + b"\n".join(logs), log_format)
        assert tally.requests == len(requests)
        assert all(request["url"] for request in requests)


@given(logs=st.lists(damaged_logs(), max_size=4))
def test_every_line_is_a_request_or_is_counted_as_skipped(logs):
    content = b"\n".join([nginx(b"/").encode(), *logs])
    _, tally = read(content, "access")
    lines = [line for line in content.split(b"\n") if line.lstrip(b"\0").strip(b" \t\r")]
    assert tally.requests + tally.skipped == len(lines)
