from datetime import UTC, datetime

import pytest

from urlsift.service.core.errors import UserError
from urlsift.service.logs import read_labelled


@pytest.mark.parametrize(
    "table",
    [
        'status,url\n404,"/a?b=1,2"\n200,/c\n',
        "status,url\n404,/a?b=1,2\n200,/c\n",
        "url,status\n/a?b=1,2,404\n/c,200\n",
        "sep=;\nStatus;URL\n404;/a?b=1,2\n;\n200;/c\n",
        "status\turl\n404\t/a?b=1,2\n200.0\t/c\n",
        '"Status Code", "Request URL"\n"404", "/a?b=1,2"\n"200", "/c"\n',
        'URLs\nExported on Monday\n\nstatus,url\n404,"/a?b=1,2"\nstatus,url\n200,/c\n',
        "status, url\n404, /a?b=1,2\n200, /c\n",
        'Export,\n,\nresult,wanted\n404.0,"/a?b=1,2"\n200.0,/c\n',
        "status|path|query\n404|/a|b=1,2\n200|/c|\n",
    ],
)
def test_a_table_is_read_however_it_was_saved(read, tally, table):
    assert [(r["url"], r["status"]) for r in read(table)] == [(b"/a?b=1,2", 404), (b"/c", 200)]
    assert tally.problems() == []


def test_a_stray_quote_swallows_no_row(urls):
    table = 'label\turl\n1\t"><script>\n1\t/a"\n1\t/b\tc\n'
    assert urls(table) == [b'"><script>', b'/a"', b"/b\tc"]


def test_a_row_without_a_url_is_counted(urls, tally):
    assert urls("status,url\n200,\n404\n200,/a\n") == [b"/a"]
    assert (tally.skipped, tally.example) == (2, "200,")


def test_an_ambiguous_date_or_size_is_not_guessed(read, tally):
    [request] = read("date;url;bytes\n03/04/2026;/a;1.234\n")
    assert (request["time"], request["bytes"], tally.untimed) == (None, None, 1)


def test_a_named_table_needs_its_header(read):
    with pytest.raises(UserError, match="no header with a url column"):
        read("a,b\n1,2\n", log_format="csv")


def test_iis_may_change_its_columns_midway(read):
    first, second = read(
        "#Software: Microsoft Internet Information Services 10.0\n"
        "#Fields: date time cs-uri-stem cs-uri-query cs(User-Agent)\n"
        "2026-03-04 10:20:30 /a b=1+2, Bot+(x;++http://example.com)\n"
        "#Fields: sc-status cs-uri-stem cs-uri-query\n"
        "404 /c -\n"
    )
    assert (first["url"], first["user_agent"]) == (b"/a?b=1+2,", b"Bot (x; +http://example.com)")
    assert first["time"] == datetime(2026, 3, 4, 10, 20, 30, tzinfo=UTC)
    assert (second["url"], second["status"]) == (b"/c", 404)


def test_cloudfront_loses_only_the_encoding_that_it_added(urls):
    log = "#Fields: cs-uri-stem cs-uri-query\n/a\tb=%2522%3C%26c%3D\n"
    assert urls(log) == [b"/a?b=%22<%26c%3D"]


@pytest.mark.parametrize(
    "table",
    [
        "label\tfamily\turl\n1\txss\t/a\n0\t\t/b\n",
        "URL,Class,Kind\n/a, Attack ,XSS\n/b,0.0e+00,\n",
        '{"url": "/a", "label": true, "family": "xss"}\n{"url": "/b", "label": 0}\n',
    ],
)
def test_labels_are_read_in_their_usual_spellings(write, tally, table):
    labelled = read_labelled(write(table), tally).select(["url", "attack", "family"])
    assert labelled.to_pydict() == {
        "url": [b"/a", b"/b"],
        "attack": [True, False],
        "family": ["xss", None],
    }


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("/a\n/b\n", "has no labels"),
        ("url,status\n/a,200\n", "has no labels"),
        ("url,label\n/a,1\n/b,maybe\n", "row 2 has the label 'maybe'"),
        ("url,label\n/a,1\n/b,\n", "row 2 has the label ''"),
    ],
)
def test_missing_or_unclear_labels_are_refused(write, tally, table, complaint):
    with pytest.raises(UserError, match=complaint):
        read_labelled(write(table), tally)


def test_a_status_or_size_that_is_no_number_is_reported_unless_it_means_none(read, tally):
    rows = ["/a,2.00E+02,5", "/b,200,5.120", "/c,-1,-", '/d,000,""', "/e,,"]
    assert len(read("\n".join(["url,status,bytes", *rows]))) == 5
    assert tally.problems() == [
        "Could not read the status or size of 2 requests: use plain digits."
    ]
