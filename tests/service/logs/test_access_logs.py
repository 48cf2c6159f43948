import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.logs import combined
from urlsift.service.core.errors import UserError

CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("log-lines.jsonl").read_bytes().splitlines()
]
FORMAT_NAMES = {"vhost_combined": "vhost", "aws_alb": "alb"}
MOMENT = datetime(2026, 3, 4, 10, 20, 30, tzinfo=UTC)
LINE = combined("/a").strip()


def cases(*, skipped):
    chosen = [case for case in CASES if (case["expected"] == "skip") == skipped]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


@cases(skipped=False)
@pytest.mark.parametrize("is_named", [False, True])
def test_lines_that_broke_other_parsers_are_read(read, case, is_named):
    name = "json" if "json" in case["format"] else FORMAT_NAMES.get(case["format"], case["format"])
    [request] = read(case["input"] + "\n", log_format=name if is_named else None)
    expected = case["expected"] | {
        "url": case["expected"]["url"].encode(),
        "time": datetime.fromisoformat(case["expected"]["time"]),
    }
    assert {field: request[field] for field in expected} == expected


@cases(skipped=True)
def test_a_line_with_no_url_is_counted_and_shown(urls, tally, case):
    assert urls(case["input"] + "\n" + LINE) == [b"/a"]
    assert tally.notes() == [f"Skipped 1 line with no URL, such as: {case['input']}"]


def test_every_field_of_a_combined_line_is_read(read):
    line = 'shop.example:443 192.0.2.1 - ann [04/Mar/2026:11:20:30 +0100] "PUT /a HTTP/2.0" 201 7'
    assert read(line + ' "https://example.com/" "a \\"b\\""') == [
        {
            "url": b"/a",
            "method": "PUT",
            "host": "shop.example",
            "client": "192.0.2.1",
            "time": MOMENT,
            "status": 201,
            "bytes": 7,
            "user_agent": b'a "b"',
            "referer": b"https://example.com/",
        }
    ]


@pytest.mark.parametrize(
    "line",
    [
        LINE.partition(' "-"')[0],
        LINE + ' "203.0.113.9"',
        LINE + ' 0.003 "upstream" 200',
        LINE.replace("- -", "ident ann"),
        LINE.replace("- -", "- ann [admin] x"),
        LINE.replace("- -", '- ""'),
        "203.0.113.9, " + LINE,
        "Mar  4 10:20:30 web-1 nginx: " + LINE,
        "web-1  | " + LINE,
        "2026-03-04T10:20:31.000000001Z stdout F " + LINE,
        json.dumps({"message": json.dumps({"log": LINE + "\n"}), "host": "shipper"}),
        json.dumps({"message": LINE, "path": "/var/log/nginx/access.log"}),
    ],
)
def test_what_surrounds_a_line_changes_nothing(read, line):
    [request] = read(line)
    fields = ["url", "client", "time", "status", "bytes", "host"]
    assert [request[field] for field in fields] == [b"/a", "192.0.2.10", MOMENT, 200, 512, None]
    assert request["user_agent"] == (b"demo/1.0" if "demo" in line else None)


@pytest.mark.parametrize(
    ("request_line", "url"),
    [
        ('GET /a" or "1"="1 HTTP/1.1', b'/a" or "1"="1'),
        ('GET /a\\" 200 1 \\"x HTTP/1.1', b'/a" 200 1 "x'),
        ("GET /a\\\\ HTTP/1.1", b"/a\\"),
        ("GET /a HTTP/1.1 HTTP/1.1", b"/a HTTP/1.1"),
        ("GET /no-protocol", b"/no-protocol"),
        ("get   /spaced http/1.0", b"/spaced"),
        ("OPTIONS * HTTP/1.0", b"*"),
        ("GET http://example.com/ HTTP/1.1", b"http://example.com/"),
        ("GET /\\xZZ\\u12\\q HTTP/1.1", b"/\\xZZ\\u12\\q"),
    ],
)
def test_a_hostile_request_line_keeps_its_whole_url(read, request_line, url):
    [request] = read(LINE.replace("GET /a HTTP/1.1", request_line))
    assert (request["url"], request["status"]) == (url, 200)


@pytest.mark.parametrize(
    "line", [combined("/a?b=<script>"), '{"url":"/a?b=<script>","status":200}']
)
def test_a_line_cut_short_gives_what_it_has(urls, line):
    assert urls(line[: line.index("ipt")] + "\n" + line) == [b"/a?b=<scr", b"/a?b=<script>"]


def test_layouts_may_be_mixed_and_keep_their_order(urls, tally):
    lines = [case["input"] for case in CASES if "\n" not in case["input"]]
    expected = [c["expected"] for c in CASES if c["input"] in lines and c["expected"] != "skip"]
    assert urls("\n".join(["starting up", *lines])) == [row["url"].encode() for row in expected]
    assert tally.requests + tally.skipped == len(lines) + 1


def test_a_long_line_that_docker_split_is_joined(urls, tally):
    url = "/" + "a" * 40_000 + "<script>"
    line = combined(url)
    pieces = [line[start : start + 16_384] for start in range(0, len(line), 16_384)]
    records = [json.dumps({"log": text}) for text in [*pieces, combined("/next")]]
    assert urls("\n".join(records)) == [url.encode(), b"/next"]
    assert tally.skipped == 0


@pytest.mark.parametrize(
    "record",
    [
        {"url": {"original": "/a?b=1"}, "source": {"ip": "192.0.2.10"}, "message": "served"},
        {"url.path": "/a", "url.query": "b=1", "client.ip": "192.0.2.10"},
        {"uri": "/a", "args": "b=1", "remote_addr": "192.0.2.10"},
        {"request": "GET /a?b=1 HTTP/1.1", "client": "192.0.2.10", "referer": None},
        {"path": "/a?b=1", "remote": "192.0.2.10", "method": "GET", "log": "served"},
        {"other": {"url": "/not-this"}, "url": "/a?b=1", "ip": "192.0.2.10:50123"},
        {"request_Uri": "/forged", "RequestPath": "/a?b=1", "ClientHost": "192.0.2.10"},
    ],
)
def test_parsed_fields_are_found_under_their_usual_names(read, record):
    [request] = read(json.dumps(record))
    assert (request["url"], request["client"]) == (b"/a?b=1", "192.0.2.10")


def test_the_name_of_a_shipped_file_is_not_a_url(urls, tally):
    noise = json.dumps({"message": "starting up", "path": "/var/log/nginx/error.log"})
    assert urls(noise + "\n" + LINE) == [b"/a"]
    assert tally.skipped == 1


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-04T10:20:30Z",
        "2026-03-04 10:20:30",
        "2026-03-04T15:50:30.000+05:30",
        "2026/03/04 10:20:30",
        "04/Mar/2026:05:20:30 -0500",
        1772619630,
        1772619630.0,
        1772619630000,
        "1772619630000000",
        1772619630000000000,
    ],
)
def test_times_are_read_in_every_usual_form(read, time):
    assert read(json.dumps({"url": "/", "time": time}))[0]["time"] == MOMENT


@pytest.mark.parametrize("time", ["03/04/2026 10:20", "2026-13-01T00:00:00Z", "2026-02-30", "noon"])
def test_a_time_that_is_unclear_is_reported_and_not_guessed(read, tally, time):
    assert read(json.dumps({"url": "/", "time": time}))[0]["time"] is None
    assert tally.notes() == ["Could not read the time of 1 request: use ISO 8601."]


@pytest.mark.parametrize(
    ("log_format", "line"),
    [
        ("$time_iso8601|$remote_addr|$request|$status", "{time}|{client}|GET /a?b=| HTTP/1.1|200"),
        ("$remote_addr $msec $uri$is_args$args $status", "{client} 1772619630.000 /a?b=| 200"),
        (
            "$remote_addr [$time_iso8601] $scheme://$host$request_uri $upstream_addr $status",
            "{client} [{time}] https://example.com/a?b=| 10.0.0.1:80, 10.0.0.2:80 200",
        ),
        (
            "log_format main '$remote_addr\\t$time_iso8601\\t'\n  '\"$request\" $status';",
            '{client}\t{time}\t"GET /a?b=| HTTP/1.1" 200',
        ),
        (
            '{"who":"$remote_addr","at":"$time_iso8601","u":"$request_uri","s":$status}',
            '{{"who":"{client}","at":"{time}","u":"/a?b=|","s":200}}',
        ),
    ],
)
def test_a_custom_nginx_format_is_read(read, log_format, line):
    line = line.format(client="192.0.2.10", time=MOMENT.isoformat())
    [request] = read(line, log_format=log_format)
    fields = [request[field] for field in ("url", "client", "time", "status")]
    assert fields == [b"/a?b=|", "192.0.2.10", MOMENT, 200]


def test_a_format_without_escaping_keeps_its_backslashes(urls):
    log_format = "log_format raw escape=none '$remote_addr \"$request\"';"
    assert urls('192.0.2.1 "GET /..\\temp HTTP/1.1"', log_format=log_format) == [b"/..\\temp"]


@pytest.mark.parametrize(
    ("log_format", "complaint"),
    [("$remote_addr $status", r"needs \$request"), ("ngnix", "use combined, vhost")],
)
def test_an_unusable_format_is_refused(read, log_format, complaint):
    with pytest.raises(UserError, match=complaint):
        read(LINE, log_format=log_format)


@pytest.mark.parametrize(
    ("peer", "header", "client"),
    [
        ("192.0.2.200", "192.0.2.99, 192.0.2.10", "192.0.2.10"),
        ("192.0.2.200", "192.0.2.99, 192.0.2.10, 10.1.1.1", "192.0.2.10"),
        ("::ffff:192.0.2.200", "[2001:db8::7]:443", "2001:db8::7"),
        ("192.0.2.200", "x" * 1000 + ", 192.0.2.10", "192.0.2.10"),
        ("192.0.2.200", "192.0.2.99, unknown", "192.0.2.200"),
        ("192.0.2.200", "-", "192.0.2.200"),
        ("192.0.2.66", "192.0.2.99", "192.0.2.66"),
    ],
)
def test_a_forwarded_address_counts_only_from_a_trusted_proxy(read, peer, header, client):
    line = f'{combined("/", client=peer).strip()} "{header}"'
    assert read(line, trusted_proxies=["192.0.2.200", "10.0.0.0/8"])[0]["client"] == client
    assert read(line)[0]["client"] == peer


@pytest.mark.parametrize("port", ["", ":8080"])
def test_a_password_in_a_logged_origin_stays_out_of_the_host(read, port):
    line = (
        "192.0.2.1:5 [04/Mar/2026:10:20:30.123] web app/one 0/0/0/1/1 200 9 - - ---- 1/1/0/0/0 0/0"
        f' "GET http://ann:demoSecret91@shop.example{port}/a HTTP/1.1"'
    )
    (request,) = read(line)
    assert (request["host"], request["url"]) == ("shop.example", b"/a")
