import csv
import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.findings_json import a_finding
from tests.support.queues import request, review_of, scored, suspicious
from urlsift.service.core.text import printable, url_text
from urlsift.service.findings.blocklist import Block
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Page
from urlsift.service.reports.exports.blocklist import encode_blocks
from urlsift.service.reports.exports.events import ecs_event
from urlsift.service.reports.exports.findings import findings_csv, findings_jsonl
from urlsift.service.reports.exports.requests import csv_header, encode_csv, encode_jsonl
from urlsift.service.reports.scan import ScanReport
from urlsift.service.reports.terminal.scan_table import finding_lines
from urlsift.service.reports.terminal.score_table import encode_scores

HOSTILE = "/?q=<\x1b[2J\r\n\x00\x7f\x9b\u202e\u2028[bold]"
seeded = settings(derandomize=True, deadline=None, database=None)
any_bytes = st.lists(st.binary(max_size=4) | st.text(max_size=4).map(str.encode)).map(b"".join)


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(bytes(data).decode(), newline="")))


def as_csv(batch):
    return csv_rows(csv_header(batch.schema) + encode_csv(batch))


def as_json(batch, **options):
    return [json.loads(line) for line in bytes(encode_jsonl(batch, **options)).splitlines()]


@seeded
@given(st.lists(any_bytes, min_size=1))
def test_json_lines_are_valid_for_any_bytes(urls):
    batch = pa.record_batch({"url": [b"left out by the slice", *urls]})[1:]
    assert as_json(batch) == [{"url": url_text(url)} for url in urls]


@pytest.mark.parametrize(
    "broken", [b"\xed\xa0\x80", b"\xc0\xaf", b"\xe0\x80\xaf", b"\xf4\x90\x80\x80"]
)
def test_surrogates_and_overlong_forms_are_percent_escaped(broken):
    escaped = "".join(f"%{byte:02X}" for byte in broken)
    assert as_json(pa.record_batch({"url": [broken]})) == [{"url": escaped}]


@seeded
@given(st.lists(any_bytes, min_size=1))
def test_csv_has_one_line_a_row_for_any_bytes(urls):
    batch = pa.record_batch({"url": urls, "row": range(len(urls))})
    assert [int(row["row"]) for row in as_csv(batch)] == list(range(len(urls)))
    assert len(bytes(encode_csv(batch)).decode().splitlines()) == len(urls)


@seeded
@given(st.lists(st.floats(0, 1), min_size=1))
def test_scores_keep_every_digit(scores):
    batch = pa.record_batch({"score": scores})
    assert [row["score"] for row in as_json(batch)] == scores
    assert [float(row["score"]) for row in as_csv(batch)] == scores


def test_nulls_structs_and_times_are_written_as_such():
    time = datetime(2026, 3, 10, 12, 0, 1, 250_000, UTC)
    rows = [
        {"ok": True, "evidence": {"name": None, "text": 'a"b'}, "time": time, "status": 200},
        {"ok": False, "evidence": None, "time": time.replace(microsecond=0), "status": None},
    ]
    batch = pa.RecordBatch.from_pylist(rows)
    assert as_json(batch, optional=["status"]) == [
        rows[0] | {"time": "2026-03-10T12:00:01.250Z"},
        {"ok": False, "evidence": None, "time": "2026-03-10T12:00:01Z"},
    ]
    assert [(row["evidence_text"], row["status"]) for row in as_csv(batch)] == [
        ('a"b', "200"),
        ("", ""),
    ]
    assert as_json(batch[:0]) == as_csv(batch[:0]) == []


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("\uff1d1", "'\uff1d1"),
        ("\t=1", "%09=1"),
        ("/a;=1+1", "/a%3B=1+1"),
        ('/a;b="c",=d', '/a;b="c",=d'),
    ],
)
def test_no_cell_is_a_formula(text, cell):
    assert as_csv(pa.record_batch({"url": [text]})) == [{"url": cell}]


def test_no_format_lets_a_url_act_on_the_terminal():
    hostile = [request(HOSTILE, client=HOSTILE, host=HOSTILE)]
    batch, findings = scored(hostile), suspicious(review_of(hostile))
    outputs = [encode(batch) for encode in (encode_jsonl, encode_csv, encode_scores)]
    outputs += [findings_jsonl(findings), findings_csv(findings).partition(b"\n")[2]]
    lines = [bytes(output).decode().removesuffix("\n") for output in outputs]
    report = ScanReport({}, None, Page(findings, 1), Query(text=HOSTILE), ZoneInfo("UTC"))
    for line in [*lines, *(text.plain for text in finding_lines(report))]:
        assert line.isprintable()


def test_printable_text_keeps_letters_and_spells_out_the_rest():
    assert printable("/café 日本\x1b\u202e".encode() + b"\xff") == "/café 日本\\x1b\\u202e%FF"


def test_the_csv_of_findings_has_every_field():
    (row,) = csv_rows(findings_csv(suspicious(review_of([request("/?q==1'")]))))
    assert all(any(column.startswith(name) for column in row) for name in Finding.__annotations__)
    assert (row["evidence_text"], row["client_samples"]) == ("'=1'", "192.0.2.1")
    assert findings_csv([]).startswith(b"id,day,")


def test_an_ecs_event_keeps_a_host_name_out_of_its_addresses():
    event = ecs_event(a_finding(client_samples=["crawler.example.com"], verdict="benign"), "link")
    assert not {"source", "related"} & set(event)
    assert event["event"]["kind"] == "event"


def test_no_reason_adds_a_line_to_a_block_list():
    block = Block("192.0.2.1", "x\nallow all;", datetime(2030, 1, 31, tzinfo=UTC))
    assert encode_blocks([block], "nginx") == (
        b"deny 192.0.2.1; # x\\nallow all;, until 2030-01-31T00:00:00Z\n"
    )
