import json
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pytest

from tests.support.logs import combined
from urlsift.service.core.errors import UserError
from urlsift.service.logs.formats import Reading
from urlsift.service.logs.reader import records_in

CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("log-lines.jsonl").read_bytes().splitlines()
]
FORMAT_NAMES = {
    "vhost_combined": "vhost",
    "aws_alb": "alb",
    "Nginx Proxy Manager": "npm",
    "Kubernetes": "combined",
    **dict.fromkeys(["Istio", "AWS WAF", "Azure Application Gateway"], "json"),
}
SAVED = {
    "as written": lambda text: text,
    "crlf": lambda text: text.replace("\r", "").replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "title": lambda text: "Access log, 4 March\n" + text,
    "utf-16": lambda text: text.encode("utf-16"),
}
MOMENT = datetime(2026, 3, 4, 10, 20, 30, tzinfo=UTC)
LINE = combined("/a").strip()


def cases(*, skipped):
    chosen = [case for case in CASES if (case["expected"] == "skip") == skipped]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


@cases(skipped=False)
def test_lines_that_broke_other_parsers_are_read_however_they_were_saved(read, case):
    name = "json" if "json" in case["format"] else FORMAT_NAMES.get(case["format"], case["format"])
    expected = case["expected"] | {
        "url": case["expected"]["url"].encode(),
        "time": datetime.fromisoformat(case["expected"]["time"]),
    }
    for (how, save), log_format in product(SAVED.items(), [None, name]):
        [request] = read(save(case["input"] + "\n"), log_format=log_format)
        assert {field: request[field] for field in expected} == expected, (how, log_format)


@cases(skipped=True)
def test_a_line_with_no_url_is_counted_and_shown(urls, tally, case):
    assert urls(case["input"] + "\n" + LINE) == [b"/a"]
    assert tally.problems() == [f"Skipped 1 line with no URL, such as: {case['input']}"]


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
        "web-1  | 2026-03-04T10:20:31.123456789Z " + LINE,
        "[pod/web-5d8/nginx] " + LINE,
        "2026-03-04T11:20:31+01:00 " + LINE,
        "2026-03-04T11:20:31+0100 web-1.example.com nginx[7]: " + LINE,
        '<190>1 2026-03-04T10:20:31Z web-1 nginx - - [meta a="b c"] ' + LINE,
        "access.log.1:" + LINE,
        "/var/log/httpd/access_log-20260304.gz:2001:" + LINE,
        json.dumps({"MESSAGE": LINE, "_HOSTNAME": "web-1", "__REALTIME_TIMESTAMP": "1" * 16}),
        json.dumps({"textPayload": LINE, "timestamp": "2030-01-01T00:00:00Z"}),
        json.dumps({"logEvents": [{"id": "1", "timestamp": 1893456000000, "message": LINE}]}),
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
        "2026-03-04 10:20:30,000",
        "2026-03-04 11:20:30 +0100 CET",
        "2026-03-04 05:20:30 EST",
        "Wed, 04 Mar 2026 10:20:30 GMT",
        "Wed Mar  4 10:20:30 2026",
        "Mar 4, 2026 @ 10:20:30.000",
        "04.03.2026 10:20:30 AM",
        1772619630,
        1772619630.0,
        1772619630000,
        "1772619630000000",
        1772619630000000000,
    ],
)
def test_times_are_read_in_every_usual_form(read, time):
    assert read(json.dumps({"url": "/", "time": time}))[0]["time"] == MOMENT


@pytest.mark.parametrize(
    "time",
    ["03/04/2026 10:20", "2026-13-01T00:00:00Z", "2026-02-30", "2026-03-04 10:20 IST", "noon"],
)
def test_a_time_that_is_unclear_is_reported_and_not_guessed(read, tally, time):
    assert read(json.dumps({"url": "/", "time": time}))[0]["time"] is None
    assert tally.problems() == ["Could not read the time of 1 request: use ISO 8601."]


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
    assert read(line)[0]["client"] == peer.removeprefix("::ffff:")


@pytest.mark.parametrize("port", ["", ":8080"])
def test_a_password_in_a_logged_origin_stays_out_of_the_host(read, port):
    line = (
        "192.0.2.1:5 [04/Mar/2026:10:20:30.123] web app/one 0/0/0/1/1 200 9 - - ---- 1/1/0/0/0 0/0"
        f' "GET http://ann:demoSecret91@shop.example{port}/a HTTP/1.1"'
    )
    (request,) = read(line)
    assert (request["host"], request["url"]) == ("shop.example", b"/a")


@pytest.mark.parametrize(
    "line",
    [
        combined("/", client="unix:").strip() + ' "192.0.2.7"',
        combined("/", client="10.0.0.9").strip() + ' 0.003 "shop.example" "192.0.2.7"',
        combined("/", client="10.0.0.9").strip() + ' "-" "192.0.2.99, 192.0.2.7"',
        combined("/", client="10.0.0.9").strip() + ' rt=0.003 xff="192.0.2.7, 10.0.0.3"',
        combined("/", client="192.0.2.7, 10.0.0.9"),
        json.dumps({"url": "/", "client": "192.0.2.99, 192.0.2.7, 10.0.0.9"}),
        json.dumps({"url": "/", "x_forwarded_for": "192.0.2.99, 192.0.2.7, 10.0.0.9"}),
        json.dumps({"url": "/", "ip": "10.0.0.9", "headers": {"X-Forwarded-For": ["192.0.2.7"]}}),
    ],
)
def test_the_visitor_is_found_wherever_the_log_has_the_forwarded_address(read, line):
    assert read(line, trusted_proxies=["10.0.0.0/8"])[0]["client"] == "192.0.2.7"


def test_an_unescaped_backslash_stays_a_backslash(urls):
    sent = [rb"/..\..\boot.ini", rb"/..\boot.ini"]
    assert urls("".join(combined(url.decode()) for url in sent)) == sent
    traefik = combined(r"/\\temp\x41").strip() + ' 1 "web@file" "http://10.0.0.5:80" 2ms'
    assert urls(traefik) == [rb"/\\temp\x41"]


def test_the_parts_of_a_kubernetes_line_are_joined_across_streams_and_blocks(tally):
    line, stamp = combined("/a?b=1 or 2").strip(), "2026-03-04T10:20:31.1Z"
    parts = ["stdout P " + line[:60], "stderr F reloading", "stdout P " + line[60:66]]
    chunks = [f"{stamp} stdout F {LINE}\n", "".join(f"{stamp} {part}\n" for part in parts[:1])]
    chunks += ["".join(f"{stamp} {part}\n" for part in [*parts[1:], "stdout F " + line[66:]])]
    records = records_in(map(str.encode, chunks), None)
    batches = [found.read(block.text, Reading(tally)) for found, block in records]
    assert [url for b in batches for url in b["url"].to_pylist()] == [b"/a", b"/a?b=1 or 2"]
    assert tally.skipped == 1


START_UP = [
    "/docker-entrypoint.sh: /docker-entrypoint.d/ is not empty, will attempt to configure\n",
    "/docker-entrypoint.sh: Configuration complete; ready for start up\n",
]


@pytest.mark.parametrize("start", [START_UP, ["/usr/bin/app is starting\n"]])
def test_a_servers_first_messages_do_not_make_its_log_a_list_of_urls(tally, start):
    records = records_in(map(str.encode, [*start, combined("/a"), combined("/b")]), None)
    requests = [r for found, b in records for r in found.read(b.text, Reading(tally)).to_pylist()]
    assert [(r["url"], r["status"]) for r in requests[-2:]] == [(b"/a", 200), (b"/b", 200)]
    assert len(requests) == 2 + (start is not START_UP)


def test_a_containers_messages_are_no_requests_and_its_errors_count_once(urls, tally):
    error = (
        '2026/03/04 10:20:30 [error] 7#7: *1 open() "/srv/a" failed (2: No such file), client:'
        ' 192.0.2.10, server: _, request: "GET /a HTTP/1.1", host: "shop.example"\n'
    )
    lines = [*START_UP * 3, error, combined("/a")]
    assert (
        urls("".join(lines))
        == urls("".join(json.dumps({"log": x}) + "\n" for x in lines))
        == [b"/a"]
    )
    assert (tally.skipped, tally.repeats) == (12, 2)


def test_a_line_that_the_log_has_cut_is_reported(read, tally):
    read(combined("/a") + combined("/b?c=" + "x" * 2000)[:1024])
    assert tally.problems()[0].startswith("The log has cut 1 line short")
